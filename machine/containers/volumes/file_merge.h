// Applies the local edits of a project's files to a folder that containers write to.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/containers/volumes/tree.h"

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
    // The target of a link, or the content of a file unless that is in the version's archive.
    std::string content;
    // A file's size, and the place of its content in the version's archive.
    uint64_t size = 0;
    uint64_t offset = 0;
  };

  // Returns the hash of the entry at `path`, or an empty string if there is none.
  std::string HashOf(const std::string& path) const;

  // The path that this version covers. The version says nothing about paths outside it.
  std::string scope;
  std::map<std::string, Entry> entries;
  // Opens the version's archive. It is set only if the archive is a blob.
  std::function<absl::StatusOr<BlobReader>()> open_archive;
};

struct VersionOptions {
  // Without this, the version can be compared, but not applied.
  bool with_content = false;
  // If set, the version gets only the entries at these paths.
  const std::set<std::string>* only = nullptr;
};

// Reads shipped files into a version. Of files that are blobs, it reads only the listing, and
// returns NotFound if that is lost.
absl::StatusOr<FileVersion> ReadVersion(const store::ShippedFiles& shipped,
                                        const OpenBlob& open_blob, const VersionOptions& options);

// Reads what lies at `subpath` of a volume's folder, as a version of a volume that stands for that
// path. The version has only the entries whose path and hash `wanted` accepts. Returns
// ResourceExhausted if they are too many, or too large, to hold in memory.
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

// Takes the changes that PlanMerge gives with no `current` and no `past` versions, and returns the
// only paths at which such versions could alter the result.
std::set<std::string> PathsInDoubt(const FileMerge& merge, const std::vector<FileChange>& changes);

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
