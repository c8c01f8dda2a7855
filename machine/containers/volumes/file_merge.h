// Applies the local edits of a project's files to a folder that containers write to.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/shipped_files.h"

namespace uc {

// One version of a part of a volume. Paths are relative to the volume.
struct FileVersion {
  struct Entry {
    // The same for two entries of one type and content.
    std::string hash;
    // With the type.
    mode_t mode = 0;
    uid_t uid = 0;
    gid_t gid = 0;
    // A link's is its target.
    std::string content;
  };

  // Empty if it has no such entry.
  std::string HashOf(const std::string& path) const;

  // The version says nothing of paths outside this one.
  std::string scope;
  std::map<std::string, Entry> entries;
};

// Without `with_content`, the entries have only their hashes.
absl::StatusOr<FileVersion> ReadVersion(const ShippedFiles& shipped, bool with_content);

// What lies at `subpath` of a volume's folder, as a version of a volume that stands for that path.
// It has only the entries that `wanted` accepts, by path and hash. ResourceExhausted if those are
// more than a deploy could ship.
absl::StatusOr<FileVersion> ReadFolderVersion(
    const std::string& folder, const std::string& subpath,
    const std::function<bool(const std::string&, const std::string&)>& wanted);

struct FileMerge {
  FileVersion wanted;
  // What the edits are counted from.
  FileVersion base;
  // Other versions that have been shipped. A file that is as one of them has it was not changed by
  // a container. `current` are those of committed services, and `pending` those of rollouts that
  // were not committed, whose edits are taken back.
  std::vector<FileVersion> current;
  std::vector<FileVersion> pending;
  std::vector<FileVersion> past;
};

struct FileChange {
  // See PreviewEditsResponse for the last two.
  enum Kind { kWrite, kRemove, kConflict, kEmptied };

  Kind kind;
  std::string path;
  bool folder = false;
};

// What it takes to bring the edits into `folder`, in order of path. Changes nothing.
absl::StatusOr<std::vector<FileChange>> PlanMerge(const std::string& folder,
                                                  const FileMerge& merge);

// Makes each of those paths as `wanted` has it. A file is rewritten in place and keeps its owner
// and mode, because a container may have it mounted. No link in the folder is followed.
absl::Status ApplyMerge(const std::string& folder, const FileVersion& wanted,
                        const std::vector<FileChange>& changes);

// The full path of a file or folder inside `folder`. NotFound if there is none. FailedPrecondition
// if the way there has a link, which once mounted could lead anywhere on the machine.
absl::StatusOr<std::string> PathInside(const std::string& folder, const std::string& path);

// Makes an empty file or folder there, unless something is there already.
absl::Status MakeInside(const std::string& folder, const std::string& path, bool file);

}  // namespace uc
