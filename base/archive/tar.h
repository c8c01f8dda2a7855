// As much of tar as moving an image takes: where each file lies in one, and a stream made of pieces
// of such files. Nothing is unpacked, and nothing large is held in memory.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace uc {

// A part of a file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A new, empty file in `folder` that has no name, so that no end of the process leaves it behind.
absl::StatusOr<Fd> OpenSpool(const std::string& folder);

// The files by their paths. A link has the extent of its target.
absl::StatusOr<std::map<std::string, Extent>> IndexTar(const Fd& tar);

absl::StatusOr<std::string> ReadExtent(const Fd& file, Extent extent);

// A tar that is read piece by piece. A name has at most 100 bytes.
class TarStream {
 public:
  void Add(const std::string& name, std::string content);
  void Add(const std::string& name, std::shared_ptr<const Fd> file, Extent extent);
  // Without this, another tar may follow it.
  void End();

  // In all, however much has been read.
  uint64_t size() const { return size_; }

  // An empty piece is the end.
  absl::StatusOr<std::string> Next();

 private:
  // Text, or else a part of a file.
  struct Piece {
    std::string text;
    std::shared_ptr<const Fd> file;
    Extent extent;
  };

  void AddText(std::string text);

  std::deque<Piece> pieces_;
  uint64_t size_ = 0;
};

}  // namespace uc
