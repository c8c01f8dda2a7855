// The hashes by which the two ends of a copy find changes, and prove that they hold the same. Only
// this component and its tests may include this header.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "machine/containers/volumes/tree_walk.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::volumes {

// A file is hashed, and sent again, in blocks of this size.
inline constexpr int64_t kCopyBlockBytes = 64 << 10;

// The first half of a SHA-256.
using ShortHash = std::array<uint64_t, 2>;

// The hashes of a file's blocks, by index. A block that is all hole has no entry, and any other
// block of zeros has the hash zero.
using BlockHashes = absl::btree_map<int64_t, ShortHash>;

// The part of lstat's result that differs after any change to a file. No program can set a ctime.
struct FileStamp {
  static FileStamp Of(const struct stat& info);
  bool operator==(const FileStamp&) const = default;

  uint64_t inode = 0;
  int64_t size = 0;
  int64_t ctime_seconds = 0;
  int64_t ctime_nanos = 0;
};

// One block of a file. It is valid only during the visit.
struct FileBlock {
  int64_t index = 0;
  // The block's bytes, with zeros for its holes.
  absl::string_view bytes;
  // The parts of the file that lie in this block and are not holes.
  absl::Span<const ByteRange> ranges;
  ShortHash hash = {};
};

// Visits each block that overlaps one of the ranges, which must be in order and end by `size`.
// Bytes outside the ranges, or past the end of a file that has shrunk, count as zeros.
absl::Status ReadBlocks(const Fd& file, int64_t size, const std::vector<ByteRange>& ranges,
                        const std::function<absl::Status(const FileBlock&)>& visit);

// Returns a hash of all the metadata but the time of the last access.
ShortHash HashMetadata(const v1::FileMetadata& metadata);

// Returns a hash of a whole file, in which a hole is the same as zeros.
ShortHash HashFile(const ShortHash& metadata, const BlockHashes& blocks);

// Computes the digest of a folder from its entries, which may come in any order. Two folders have
// the same digest only if one is a true copy of the other.
class TreeDigest {
 public:
  // `file` is from HashFile. The names of one file share a `link_group`, which is zero for a file
  // with one name.
  void Add(const std::string& path, const ShortHash& file, uint64_t link_group);
  std::string Finish() const;

 private:
  ShortHash entries_ = {};
  std::map<uint64_t, ShortHash> link_groups_;
};

}  // namespace uc::volumes
