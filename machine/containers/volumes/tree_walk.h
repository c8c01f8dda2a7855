// Reads a folder that containers may be changing. Only this component may include this header.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/fd.h"

struct archive_entry;

namespace uc::volumes {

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
