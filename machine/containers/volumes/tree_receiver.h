// The target's end of a copy that is made in passes. tree_sender.h is the other end.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/containers/volumes/file_metadata.h"
#include "machine/containers/volumes/tree.h"
#include "machine/containers/volumes/tree_digest.h"

namespace uc::volumes {

// Builds a copy from a TreeSender's passes, and verifies it after each. Nothing is written outside
// the two folders that it is given. After an error, the receiver and its copy are of no further
// use. Not thread-safe.
class TreeReceiver {
 public:
  struct Pass {
    // The digest of the copy, as it was read back.
    std::string digest;
    int64_t read_bytes = 0;
  };

  // The receiver creates both folders, which must be on one file system. `folder` is the copy.
  // During a pass, `spare_folder` holds the files that have lost their names and may get new ones.
  TreeReceiver(std::string folder, std::string spare_folder)
      : folder_(std::move(folder)), spare_folder_(std::move(spare_folder)) {}

  // Applies one pass, flushes it to the disk, and reads back what it has changed. The pass may add
  // no more than `room.max_entries` and `room.max_disk_bytes`.
  absl::StatusOr<Pass> Receive(const ByteSource& source, const UnpackRules& room,
                               const Cancellation& cancellation);

 private:
  // A file or folder of the copy.
  struct File {
    // The sender's number for the file, or zero for a folder.
    uint64_t id = 0;
    mode_t type = 0;
    // The keys of `names_` that lead to the file. With none, the file is in the spare folder.
    std::vector<const std::string*> names;
    // A folder's metadata, which must be set again whenever a name in it changes.
    std::unique_ptr<v1::FileMetadata> folder_metadata;
    // Whether this pass has changed the file, and which of its blocks.
    bool changed = true;
    std::vector<int64_t> changed_blocks;
    // What was last read back.
    FileStamp stamp;
    BlockHashes blocks;
    ShortHash hash = {};
  };

  // The file of the last Put, whose metadata is set once its writes are over.
  struct OpenFile {
    std::string path;
    std::shared_ptr<File> file;
    v1::FileMetadata metadata;
    Fd fd;
  };

  absl::Status Apply(const v1::TreeChange& change);
  absl::Status Put(const v1::TreeChange::Put& put);
  absl::Status CheckPut(const v1::TreeChange::Put& put) const;
  // Makes the entry on the disk, as a new file or as another name of one that the copy has.
  absl::Status AddName(const v1::TreeChange::Put& put);
  absl::Status Write(const v1::TreeChange::Write& write);
  absl::Status CloseFile();
  // Remove takes away a name and every name under it, and RemoveOne a name with none under it.
  absl::Status Remove(const std::string& path);
  absl::Status RemoveOne(const std::string& path);
  absl::Status FinishPass();
  absl::Status TakeRoom(int64_t entries, int64_t bytes);

  absl::StatusOr<Pass> Verify(const Cancellation& cancellation);
  // Brings the file's hashes up to date with the disk, and returns how many bytes it read.
  static absl::StatusOr<int64_t> ReadBack(const OpenedEntry& opened, File& file,
                                          const Cancellation& cancellation);

  std::string DiskPath(const std::string& path) const { return folder_ + path.substr(1); }
  std::string SparePath(const File& file) const;

  const std::string folder_;
  const std::string spare_folder_;
  std::map<std::string, std::shared_ptr<File>> names_;
  // Everything but folders, by id.
  std::map<uint64_t, std::shared_ptr<File>> files_;

  // The state of the current pass.
  UnpackRules room_;
  OpenFile open_;
  std::set<std::string> changed_folders_;
};

}  // namespace uc::volumes
