// Applies the local edits of a project's files to a folder that containers write to.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/shipped_files.h"

namespace uc::volumes {

// One version of the files in a part of a volume. Paths are relative to the volume.
struct FileVersion {
  struct Entry {
    // A hash that is the same for two entries of the same type and content.
    std::string hash;
    // The permissions and the file type.
    mode_t mode = 0;
    uid_t uid = 0;
    gid_t gid = 0;
    // The content of a file, or the target of a link.
    std::string content;
  };

  // Returns the hash of the entry at `path`, or an empty string if there is none.
  std::string HashOf(const std::string& path) const;

  // The path that this version covers. The version says nothing about paths outside it.
  std::string scope;
  std::map<std::string, Entry> entries;
};

// Unpacks shipped files into a version. Without `with_content`, the entries' content is left out.
absl::StatusOr<FileVersion> ReadVersion(const store::ShippedFiles& shipped, bool with_content);

// Reads what lies at `subpath` of a volume's folder, as a version of a volume that stands for that
// path. The version has only the entries whose path and hash `wanted` accepts. Returns
// ResourceExhausted if they are more than a deploy could ship.
absl::StatusOr<FileVersion> ReadFolderVersion(
    const std::string& folder, const std::string& subpath,
    const std::function<bool(const std::string&, const std::string&)>& wanted);

// The inputs of a three-way merge, apart from the folder itself.
struct FileMerge {
  FileVersion wanted;
  // The version from which the edits are counted.
  FileVersion base;
  // The other versions that have been shipped. A file that matches one of them was not changed by a
  // container. `current` holds the versions of committed services, and `pending` the versions of
  // uncommitted rollouts, whose edits are reverted.
  std::vector<FileVersion> current;
  std::vector<FileVersion> pending;
  std::vector<FileVersion> past;
};

struct FileChange {
  // See PreviewEditsResponse for the meaning of kConflict and kEmptied.
  enum Kind { kWrite, kRemove, kConflict, kEmptied };

  Kind kind;
  std::string path;
  bool folder = false;
};

// Returns the changes that bring the edits into `folder`, sorted by path. It changes nothing.
absl::StatusOr<std::vector<FileChange>> PlanMerge(const std::string& folder,
                                                  const FileMerge& merge);

// Makes each path in `changes` match `wanted`. A file is rewritten in place and keeps its owner and
// mode, because a container may have it mounted. No link in the folder is followed.
absl::Status ApplyMerge(const std::string& folder, const FileVersion& wanted,
                        const std::vector<FileChange>& changes);

// Returns the full path of a file or folder inside `folder`, or NotFound. Returns
// FailedPrecondition if the path has a link, which once mounted could lead anywhere on the machine.
absl::StatusOr<std::string> PathInside(const std::string& folder, const std::string& path);

// Creates an empty file or folder at `path` inside `folder`, unless something is there already.
absl::Status MakeInside(const std::string& folder, const std::string& path, bool file);

}  // namespace uc::volumes
