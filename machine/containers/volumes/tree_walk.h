// Reads a folder that containers may be changing. Only this component may include this header.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"

struct archive_entry;

namespace uc::volumes {

// A range of a file's bytes.
struct ByteRange {
  int64_t start = 0;
  int64_t end = 0;
};

// Returns the parts of the file's first `size` bytes that are not holes, in order.
std::vector<ByteRange> DataRanges(const Fd& file, int64_t size);

// Reads the range into `buffer`, and returns the count of bytes, which is less if the file ends
// first.
absl::StatusOr<int64_t> ReadRange(const Fd& file, ByteRange range, char* buffer);

// A name in a folder that is open.
struct FolderEntry {
  // Opens a file or folder for reading, and follows no link. Sets errno if the result is invalid.
  Fd Open() const;
  // Returns a path that leads to the entry through its folder's descriptor.
  std::string ProcPath() const;

  int parent = -1;
  std::string name;
  // The path from the top of the walk, which is ".".
  std::string path;
};

// Visits the folder and the names under it, in order, each folder before its content. To have the
// walk enter a folder, `visit` returns its descriptor, and otherwise an invalid one.
absl::Status WalkEntries(const std::string& folder,
                         const std::function<absl::StatusOr<Fd>(const FolderEntry&)>& visit);

// A file, folder or link, as it was when the walk reached it. It is valid only during the visit.
struct TreeNode {
  // Gives exactly as many bytes as `entry` says, each stretch as data or as a hole. So a file that
  // has grown since is cut, and a file that has shrunk ends in zeros.
  absl::Status ReadContent(const std::function<absl::Status(absl::string_view)>& on_data,
                           const std::function<absl::Status(int64_t)>& on_hole) const;

  // The node's metadata. Its path starts with ".".
  archive_entry* entry = nullptr;
  // The open descriptor, if the node is a folder or a regular file.
  Fd file;
  // The content of a small file. It is read before the size is recorded, so that the two always
  // agree.
  std::optional<std::string> content;
};

// Visits the folder and everything under it except sockets, each folder before its content. An
// entry that is removed before the walk reaches it is left out. No link is followed, even a link
// that takes a folder's place meanwhile.
absl::Status WalkTree(const std::string& folder,
                      const std::function<absl::Status(const TreeNode&)>& visit);

}  // namespace uc::volumes
