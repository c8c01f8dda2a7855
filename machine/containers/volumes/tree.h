// A folder as a tar stream: with numeric owners, modes, times, links, holes, extended attributes
// and ACLs, but without sockets and security labels, which mean nothing elsewhere.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"

namespace uc {

using ByteSink = std::function<absl::Status(absl::string_view)>;
// Returns the next piece; an empty one is the end.
using ByteSource = std::function<absl::StatusOr<std::string>()>;

struct UnpackRules {
  // At most.
  int64_t bytes = INT64_MAX;
  int64_t entries = INT64_MAX;
  // Of the disk, where each entry is taken to need a block besides its content.
  int64_t room_bytes = INT64_MAX;
  bool keep_times = true;
};

// For what a deployment carries. Its times are all zero, and a web server that went by them would
// call a changed file unchanged.
inline constexpr UnpackRules kProjectFilesRules = {
    .bytes = 256 << 20, .entries = 100'000, .keep_times = false};

// The folder may change meanwhile. Each file is then as it was at some moment, unless it is written
// to while it is read.
absl::Status PackTree(const std::string& folder, const ByteSink& sink);

// Makes `folder`, whose parent must exist, from a tar that may be gzipped. Nothing is written
// outside it. A tar that lacks its end is an error. After an error, a part may be there.
absl::Status UnpackTree(const ByteSource& source, const std::string& folder, UnpackRules rules);

// Covers all that a tar carries, so two folders have one digest only if one is a true copy.
absl::StatusOr<std::string> DigestTree(const std::string& folder, const Cancellation& cancellation);

// Returns once all that has been written to the folder's file system is on the disk.
absl::Status SyncTree(const std::string& folder);

// Renames, for good. `to` may be an empty folder; AlreadyExists if it has content.
absl::Status RenameTree(const std::string& from, const std::string& to);

// The path of the one file in a folder that was made from ProjectFiles with `single_file`. An
// error if that is no plain file: a link, once mounted, could lead anywhere on the machine.
absl::StatusOr<std::string> SingleFileIn(const std::string& folder);

ByteSource SourceOf(std::string bytes);

}  // namespace uc
