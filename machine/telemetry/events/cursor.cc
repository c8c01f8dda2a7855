#include "machine/telemetry/events/cursor.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"

namespace uc::events {
namespace {

constexpr absl::string_view kVersion = "c1";
constexpr size_t kCheckDigits = 4;
constexpr size_t kMaxBytes = 64 << 10;

// Appends check digits, so that a cursor that was cut short or mistyped does not parse as another.
std::string WithCheckDigits(absl::string_view text) {
  return absl::StrCat(text, Sha256Hex(text).substr(0, kCheckDigits));
}

}  // namespace

uint64_t ShortHash(const std::string& text, int digits) {
  return std::max<uint64_t>(std::stoull(Sha256Hex(text).substr(0, digits), nullptr, 16), 1);
}

uint64_t Cursor::SourceOf(const std::string& machine_id) { return ShortHash(machine_id, 10); }

absl::StatusOr<Cursor> Cursor::Parse(const std::string& text, const std::string& cluster_id) {
  absl::Status damaged =
      absl::InvalidArgumentError("that is not a whole cursor; give the `cursor` of an event");
  if (text.size() < kVersion.size() + kCheckDigits || text.size() > kMaxBytes) return damaged;
  const absl::string_view rest(text.data(), text.size() - kCheckDigits);
  if (text != WithCheckDigits(rest)) return damaged;
  if (!absl::StartsWith(rest, kVersion)) {
    return absl::InvalidArgumentError(
        "the cursor is from a newer daemon than this machine's; run: uc machine upgrade");
  }
  std::string bytes;
  v1::CursorBody body;
  if (!absl::WebSafeBase64Unescape(rest.substr(kVersion.size()), &bytes) ||
      !body.ParseFromString(bytes) || body.journals_size() != body.sources_size() ||
      body.sequences_size() != body.sources_size())
    return damaged;
  if (body.cluster() != ShortHash(cluster_id, 8))
    return absl::InvalidArgumentError("the cursor is from another cluster");

  Cursor cursor = {.since = absl::FromUnixMicros(body.since()), .absences = body.absences()};
  for (int i = 0; i < body.sources_size(); ++i) {
    v1::JournalPosition& position = cursor.positions[body.sources(i)];
    position.set_journal(body.journals(i));
    position.set_sequence(body.sequences(i));
  }
  return cursor;
}

std::string Cursor::ToString(const std::string& cluster_id) const {
  v1::CursorBody body;
  body.set_cluster(ShortHash(cluster_id, 8));
  body.set_since(absl::ToUnixMicros(since));
  body.set_absences(absences);
  for (const auto& [source, position] : positions) {
    body.add_sources(source);
    body.add_journals(position.journal());
    body.add_sequences(position.sequence());
  }
  return WithCheckDigits(
      absl::StrCat(kVersion, absl::WebSafeBase64Escape(body.SerializeAsString())));
}

}  // namespace uc::events
