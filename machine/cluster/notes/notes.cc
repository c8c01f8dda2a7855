#include "machine/cluster/notes/notes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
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

bool IsExpired(const v1::Note& note, absl::Time now) {
  return note.has_expires_at() && FromProto(note.expires_at()) <= now;
}

// Returns zero if the note is missing or expired.
uint64_t VersionOf(const store::ClusterView& view, const std::string& key, absl::Time now) {
  const v1::Note& note = view.notes.Get(key);
  return IsExpired(note, now) ? 0 : note.version();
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
    const uint64_t version = VersionOf(view, key, now);
    if (request.has_if_version() && request.if_version() != version)
      return VersionConflictError(key);
    size_t count = 1;
    size_t bytes = note.value().size();
    for (const auto& [other_key, row] : view.notes.rows) {
      if (other_key == key) continue;
      if (!IsExpired(row.value, now)) {
        ++count;
        bytes += row.value.value().size();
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
    write.puts.push_back(mirror.codec().Put(store::keys::kNotes + key, note));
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
      if (!IsExpired(row.value, now)) *response.add_notes() = row.value;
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
    const uint64_t version = VersionOf(view, key, now);
    if (version == 0) return absl::OkStatus();
    if (request.has_if_version() && request.if_version() != version)
      return VersionConflictError(key);
    write.deletes.push_back({store::keys::kNotes + key});
    return absl::OkStatus();
  }));
  return v1::DeleteNoteResponse();
}

}  // namespace uc::notes
