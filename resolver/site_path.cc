#include "resolver/site_path.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/quote.h"

namespace uc {
namespace {

// RFC 3986 gives these characters the same meaning whether they are escaped or not.
bool IsUnreserved(char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._~", c); }

absl::StatusOr<std::string> ParsePathSegment(absl::string_view text) {
  std::string segment;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (IsUnreserved(c) || absl::StrContains("@+=", c)) {
      segment += c;
      continue;
    }
    if (c == '*') return checks::Invalid("it takes no *, and covers everything below it anyway");
    const absl::string_view hex = text.substr(at + 1, 2);
    if (c != '%' || hex.size() != 2 || !absl::ascii_isxdigit(hex[0]) ||
        !absl::ascii_isxdigit(hex[1])) {
      return checks::Invalid("use letters, digits and - . _ ~ / @ + =, and %XX for any other byte");
    }
    const std::string byte = absl::HexStringToBytes(hex);
    segment += IsUnreserved(byte.front()) ? byte : "%" + absl::AsciiStrToUpper(hex);
    at += hex.size();
  }
  if (segment.empty() || segment == "." || segment == "..")
    return checks::Invalid("no part between slashes may be empty, `.` or `..`");
  return segment;
}

}  // namespace

absl::StatusOr<std::string> ParseSitePath(absl::string_view text) {
  const std::string subject = absl::StrCat("the path ", QuoteInput(text));
  if (!absl::ConsumeSuffix(&text, "/*")) absl::ConsumeSuffix(&text, "/");
  std::string path;
  if (text.empty()) return path;
  if (!absl::ConsumePrefix(&text, "/")) return checks::Invalid(subject, " must start with a slash");
  for (const absl::string_view part : absl::StrSplit(text, '/')) {
    UC_ASSIGN_OR_RETURN(const std::string segment, Annotate(ParsePathSegment(part), subject));
    absl::StrAppend(&path, "/", segment);
  }
  if (path.size() <= kMaxSitePathLength) return path;
  return checks::Invalid("the path is longer than the limit of ", kMaxSitePathLength,
                         " characters");
}

bool PathCovers(absl::string_view outer, absl::string_view inner) {
  return absl::ConsumePrefix(&inner, outer) && (inner.empty() || inner.front() == '/');
}

}  // namespace uc
