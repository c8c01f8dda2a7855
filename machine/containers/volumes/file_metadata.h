// Reads and sets what a copy keeps of a file besides its content. Only this component may include
// this header.
#pragma once

#include <sys/stat.h>

#include <string>

#include "absl/status/statusor.h"
#include "machine/containers/volumes/tree_walk.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::volumes {

// An entry of a folder, with its metadata.
struct OpenedEntry {
  // Valid for a folder or a regular file.
  Fd fd;
  struct stat info = {};
  v1::FileMetadata metadata;
};

// Opens the entry and reads its metadata. `info` is the result of a recent lstat. Returns NotFound
// if the entry has been removed since, or replaced by one of another type.
absl::StatusOr<OpenedEntry> OpenEntry(const FolderEntry& entry, const struct stat& info);

// Gives the entry at `path` the owner, attributes, mode and times, and takes other attributes away.
// The entry must have the type that `metadata` says.
absl::Status SetMetadata(const std::string& path, const v1::FileMetadata& metadata);

}  // namespace uc::volumes
