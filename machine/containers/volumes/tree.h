// Packs a folder into a tar stream, and unpacks it. The tar keeps numeric owners, modes, times,
// links, holes, extended attributes and ACLs. It leaves out sockets and security labels, which mean
// nothing elsewhere.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "uc/v1/spec.pb.h"

namespace uc::volumes {

using ByteSink = std::function<absl::Status(absl::string_view)>;
// Returns the next piece of a stream. An empty piece is the end.
using ByteSource = std::function<absl::StatusOr<std::string>()>;

// Returns some of a blob's bytes from `offset` on, and at most `max_bytes`. Nothing means that the
// blob ends there. A reader is not thread-safe.
using BlobReader = std::function<absl::StatusOr<std::string>(uint64_t offset, uint64_t max_bytes)>;
// Returns a reader of the blob, or NotFound if no machine that is up holds the blob.
using OpenBlob = std::function<absl::StatusOr<BlobReader>(const v1::Blob&)>;

inline constexpr int64_t kDiskBlockBytes = 4096;

// The limits and options for unpacking a tar.
struct UnpackRules {
  int64_t max_bytes = INT64_MAX;
  int64_t max_entries = INT64_MAX;
  // The limit on disk space, where each entry is taken to need a block besides its content.
  int64_t max_disk_bytes = INT64_MAX;
  bool keep_times = true;
};

// The rules for the files that a deployment carries. Their times are not kept, because they are all
// zero, and a web server that went by them would call a changed file unchanged.
inline constexpr UnpackRules kProjectFilesRules = {
    .max_bytes = 256 << 20, .max_entries = 100'000, .keep_times = false};

// Returns kProjectFilesRules, with the higher limits of a blob if the archive is one.
UnpackRules RulesFor(const v1::ProjectFiles& files);

// Writes the folder to `sink` as a tar. The folder may change meanwhile. Each file is then as it
// was at some moment, unless it is written to while it is read.
absl::Status PackTree(const std::string& folder, const ByteSink& sink);

// Creates `folder`, whose parent must exist, from a tar that may be gzipped. Nothing is written
// outside the folder. A tar that lacks its end is an error. After an error, a part of the content
// may be there.
absl::Status UnpackTree(const ByteSource& source, const std::string& folder, UnpackRules rules);

// Returns once all that has been written to the folder's file system is on the disk.
absl::Status SyncTree(const std::string& folder);

// Renames a file or folder, and flushes the rename to the disk. `to` may be an empty folder; if it
// has content, the result is AlreadyExists.
absl::Status RenameTree(const std::string& from, const std::string& to);

// Swaps two folders in one step, and flushes that to the disk.
absl::Status ExchangeTrees(const std::string& one, const std::string& other);

// Returns the path of the one file in a folder that was made from ProjectFiles with `single_file`.
// Fails if that is not a plain file, because a link, once mounted, could lead anywhere on the
// machine.
absl::StatusOr<std::string> SingleFileIn(const std::string& folder);

// Returns a source that gives `bytes` as one piece.
ByteSource SourceOf(std::string bytes);

// Returns a source that gives the whole of a blob.
ByteSource SourceOfBlob(BlobReader reader);

// Returns a source that gives the archive of `files`, whether that is inline or a blob.
absl::StatusOr<ByteSource> ReadArchive(const v1::ProjectFiles& files, const OpenBlob& open_blob);

}  // namespace uc::volumes
