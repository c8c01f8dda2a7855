// The source's end of a copy that is made in passes. tree_receiver.h is the other end.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/containers/volumes/file_metadata.h"
#include "machine/containers/volumes/tree.h"
#include "machine/containers/volumes/tree_digest.h"

namespace uc::volumes {

// Returns whether any later change to a file will show in its ctime. That is not so while the ctime
// is recent, or on a file system that does not record writes through a mapping. `fd` is on the
// file's file system.
bool HasReliableCtime(int fd, const struct stat& info);

// Sends a folder, which may be in use, as a series of passes. The sender remembers what the copy
// holds. So a later pass reads only the files whose stamps differ, and sends only the blocks of
// them that differ. After an error, the sender is of no further use. Not thread-safe.
class TreeSender {
 public:
  using TrustCtime = std::function<bool(int fd, const struct stat&)>;

  struct Pass {
    // The digest that the copy must have after the pass.
    std::string digest;
    int64_t read_bytes = 0;
  };

  explicit TreeSender(std::string folder, TrustCtime trust_ctime = HasReliableCtime)
      : folder_(std::move(folder)), trust_ctime_(std::move(trust_ctime)) {}

  // Makes one pass. Each piece that `sink` gets is a serialized v1::TreeChanges. If nothing writes
  // to the folder during the pass, the copy is then the same as the folder.
  absl::StatusOr<Pass> Send(const ByteSink& sink, const Cancellation& cancellation);

  // Returns DataLoss if anything has changed since the last pass saw it. It reads no file.
  absl::Status CheckUnchanged() const;

 private:
  class Batch;

  // A file or folder as the copy has it.
  struct File {
    // Zero for a folder, which is known only by its path.
    uint64_t id = 0;
    bool regular = false;
    int names = 0;
    // The original's stamp just before it was last read, and the pass that read it.
    FileStamp stamp;
    uint32_t read_in_pass = 0;
    // Whether an equal stamp in a later pass proves that the file has not changed.
    bool stamp_trusted = false;
    ShortHash metadata = {};
    BlockHashes blocks;
    ShortHash hash = {};
  };

  struct Name {
    std::shared_ptr<File> file;
    uint32_t seen_in_pass = 0;
  };

  absl::StatusOr<Fd> Visit(const FolderEntry& entry, Batch& batch);
  // Returns the copy's file for the entry that `info` describes, or null.
  std::shared_ptr<File> Find(const std::string& path, const struct stat& info) const;
  absl::Status SendFile(const std::string& path, const OpenedEntry& opened, Batch& batch);
  // Sends the blocks that differ from the copy's. It calls `announce` before each of them.
  static absl::Status SendBlocks(const OpenedEntry& opened, File& file,
                                 const std::function<void()>& announce, Batch& batch);
  // Records that this pass has seen the file at `path`. Returns true if the copy lacks that name.
  bool Bind(const std::string& path, const std::shared_ptr<File>& file);
  // Forgets the name, and every name under it.
  void Unbind(const std::string& path);
  absl::Status SendRemovals(Batch& batch);

  const std::string folder_;
  const TrustCtime trust_ctime_;
  uint32_t pass_ = 0;
  uint64_t last_id_ = 0;
  std::map<std::string, Name> names_;
  // Everything but folders, by the original's device and inode. A file that has taken over an inode
  // is sent as a change of the earlier one.
  std::map<std::pair<dev_t, ino_t>, std::shared_ptr<File>> inodes_;
};

}  // namespace uc::volumes
