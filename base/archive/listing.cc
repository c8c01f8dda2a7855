#include "base/archive/listing.h"

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc {
namespace {

// A name and a link's target have at most 4 KiB each.
constexpr size_t kMaxListedEntryBytes = 16 << 10;
constexpr absl::string_view kListingSeparator("\0", 1);

absl::Status NoListingError() { return absl::InvalidArgumentError("the listing is malformed"); }

absl::StatusOr<ListedEntry> ParseListedEntry(absl::string_view text, absl::string_view target) {
  std::array<absl::string_view, 6> fields;
  for (absl::string_view& field : fields) {
    const size_t space = text.find(' ');
    if (space == absl::string_view::npos) return NoListingError();
    field = text.substr(0, space);
    text.remove_prefix(space + 1);
  }
  ListedEntry entry = {.name = std::string(text),
                       .hash = std::string(fields[5]),
                       .link_target = std::string(target)};
  if (!absl::SimpleAtoi(fields[0], &entry.mode) || !absl::SimpleAtoi(fields[1], &entry.uid) ||
      !absl::SimpleAtoi(fields[2], &entry.gid) || !absl::SimpleAtoi(fields[3], &entry.offset) ||
      !absl::SimpleAtoi(fields[4], &entry.size)) {
    return NoListingError();
  }
  return entry;
}

}  // namespace

std::string FormatListedEntry(const ListedEntry& entry) {
  return absl::StrCat(entry.mode, " ", entry.uid, " ", entry.gid, " ", entry.offset, " ",
                      entry.size, " ", entry.hash, " ", entry.name, kListingSeparator,
                      entry.link_target, kListingSeparator);
}

absl::Status ReadListing(const std::function<absl::StatusOr<std::string>()>& source,
                         const std::function<absl::Status(const ListedEntry&)>& visit) {
  std::string unread;
  while (unread.size() <= kMaxListedEntryBytes) {
    UC_ASSIGN_OR_RETURN(const std::string piece, source());
    if (piece.empty()) return unread.empty() ? absl::OkStatus() : NoListingError();
    unread += piece;
    const absl::string_view text = unread;
    size_t start = 0;
    while (true) {
      const size_t middle = unread.find('\0', start);
      const size_t end = middle == std::string::npos ? middle : unread.find('\0', middle + 1);
      if (end == std::string::npos) break;
      UC_ASSIGN_OR_RETURN(const ListedEntry entry,
                          ParseListedEntry(text.substr(start, middle - start),
                                           text.substr(middle + 1, end - middle - 1)));
      UC_RETURN_IF_ERROR(visit(entry));
      start = end + 1;
    }
    unread.erase(0, start);
  }
  return NoListingError();
}

}  // namespace uc
