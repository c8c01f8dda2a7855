// The tar operations that copying an image needs: finding each file in an archive, and streaming a
// new archive made of such files. Nothing is unpacked, and nothing large is held in memory.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/archive/libarchive.h"
#include "base/fd.h"

namespace uc {

// A range of bytes in a file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Creates an empty file in `folder` and unlinks it at once, so that the file is not left behind
// however the process ends.
absl::StatusOr<Fd> OpenUnnamedFile(const std::string& folder);

// Returns the extent of each file in the archive, by path. A link has the extent of its target.
absl::StatusOr<std::map<std::string, Extent>> IndexTar(const Fd& tar);

// Returns DataLoss if the file ends before the extent does.
absl::StatusOr<std::string> ReadExtent(const Fd& file, Extent extent);

// Builds a tar from strings and extents of other files, and hands it out piece by piece. An extent
// is read only when its piece is asked for. A name has at most 100 bytes. Not thread-safe.
class TarStream {
 public:
  void Add(const std::string& name, std::string content);
  void Add(const std::string& name, std::shared_ptr<const Fd> file, Extent extent);
  void AddSymlink(const std::string& name, std::string target);
  // Adds the end-of-archive marker. Without the marker, another tar may be appended to this one.
  void End();

  // The total size of the tar, including what has already been read.
  uint64_t size() const { return size_; }

  // Returns the next piece of the tar, or an empty string at the end.
  absl::StatusOr<std::string> Next();

 private:
  // An entry's content is the extent of `file` that is still unread, or `text` if `file` is null.
  struct Entry {
    std::string name;
    std::string text;
    std::shared_ptr<const Fd> file;
    Extent extent;
    // Not empty for a symbolic link.
    std::string target;
    bool has_header = false;
  };

  void Enqueue(Entry entry);
  // Writes the next part of the first entry, and removes the entry once it is complete.
  absl::Status WritePiece();
  absl::Status Check(int64_t result) const;

  std::unique_ptr<MemoryTarWriter> writer_ = std::make_unique<MemoryTarWriter>();
  std::deque<Entry> entries_;
  bool marker_is_due_ = false;
  uint64_t size_ = 0;
};

}  // namespace uc
