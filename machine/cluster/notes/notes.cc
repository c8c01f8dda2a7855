#include "machine/cluster/notes/notes.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/store/packed_rows.h"
#include "proto/convert.h"

namespace uc::notes {
namespace {

constexpr size_t kMaxKeyBytes = 200;
constexpr size_t kMaxValueBytes = 64 << 10;
constexpr absl::Duration kMaxLifetime = absl::Hours(24 * 366);
// The notes are limited because every machine holds all of them in memory.
constexpr size_t kMaxNotes = 2000;
constexpr size_t kMaxTotalBytes = 4 << 20;
constexpr size_t kMaxSweptAtOnce = 50;

absl::Status ValidateKey(const std::string& key) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-/", c);
  };
  if (!key.empty() && key.size() <= kMaxKeyBytes && std::all_of(key.begin(), key.end(), allowed))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a note's key has 1 to ", kMaxKeyBytes,
                                                 " letters, digits and characters of \"._-/\""));
}

// Returns nullopt if the note is missing, malformed or expired.
std::optional<v1::Note> Unpack(const google::protobuf::BytesValue* stored, absl::Time now) {
  v1::Note note;
  if (stored == nullptr || !note.ParseFromString(stored->value())) return std::nullopt;
  if (note.has_expires_at() && FromProto(note.expires_at()) <= now) return std::nullopt;
  return note;
}

absl::Status VersionConflictError(const std::string& key) {
  return absl::AbortedError(absl::StrCat("the note ", key, " has changed since it was read"));
}

}  // namespace

absl::StatusOr<v1::Note> PutNote(const store::Mirror& mirror, const v1::PutNoteRequest& request,
                                 absl::Time now) {
  const std::string& key = request.key();
  UC_RETURN_IF_ERROR(ValidateKey(key));
  if (request.value().size() > kMaxValueBytes)
    return absl::InvalidArgumentError("a note holds at most 64 KiB");
  v1::Note note;
  note.set_key(key);
  note.set_value(request.value());
  if (request.has_lifetime()) {
    const absl::Duration lifetime = FromProto(request.lifetime());
    if (lifetime <= absl::ZeroDuration() || lifetime > kMaxLifetime)
      return absl::InvalidArgumentError("a note's lifetime is above zero, and at most a year");
    *note.mutable_expires_at() = ToProto(now + lifetime);
  }
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    const uint64_t version = Unpack(view.notes.Find(key), now).value_or(v1::Note()).version();
    if (request.has_if_version() && request.if_version() != version)
      return VersionConflictError(key);
    size_t count = 1;
    size_t bytes = note.value().size();
    for (const auto& [other_key, row] : view.notes.rows) {
      if (other_key == key) continue;
      if (const std::optional<v1::Note> other = Unpack(&row.value, now)) {
        ++count;
        bytes += other->value().size();
      } else if (write.deletes.size() < kMaxSweptAtOnce) {
        write.deletes.push_back({store::keys::kNotes + other_key});
      }
    }
    if (count > kMaxNotes || bytes > kMaxTotalBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a cluster keeps at most ", kMaxNotes, " notes, of 4 MiB in all"));
    }
    // The store's revision alone is not enough as a version, because a recovery resets the
    // revision.
    note.set_version(std::max<uint64_t>(version, view.revision) + 1);
    write.puts.push_back(store::PutPacked(mirror.codec(), store::keys::kNotes + key, note));
    return absl::OkStatus();
  }));
  return note;
}

absl::StatusOr<v1::ListNotesResponse> ListNotes(const store::Mirror& mirror,
                                                const v1::ListNotesRequest& request,
                                                absl::Time now) {
  UC_RETURN_IF_ERROR(mirror.Sync());
  return mirror.Read([&](const store::ClusterView& view) {
    v1::ListNotesResponse response;
    for (const auto& [key, row] : view.notes.Under(request.prefix())) {
      if (const std::optional<v1::Note> note = Unpack(&row.value, now))
        *response.add_notes() = *note;
    }
    return response;
  });
}

absl::StatusOr<v1::DeleteNoteResponse> DeleteNote(const store::Mirror& mirror,
                                                  const v1::DeleteNoteRequest& request,
                                                  absl::Time now) {
  const std::string& key = request.key();
  UC_RETURN_IF_ERROR(ValidateKey(key));
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    const std::optional<v1::Note> note = Unpack(view.notes.Find(key), now);
    if (!note) return absl::OkStatus();
    if (request.has_if_version() && request.if_version() != note->version())
      return VersionConflictError(key);
    write.deletes.push_back({store::keys::kNotes + key});
    return absl::OkStatus();
  }));
  return v1::DeleteNoteResponse();
}

}  // namespace uc::notes
