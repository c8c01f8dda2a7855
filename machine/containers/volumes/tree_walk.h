// Reads a folder that containers may be changing. Private to this folder.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/fd.h"
#include "machine/containers/volumes/tree.h"

struct archive_entry;

namespace uc {

// A file, folder or link, as it was when the walk came to it.
struct TreeNode {
  // Gives exactly as many bytes as `entry` says, each stretch as data or as a hole. So a file that
  // has grown since is cut, and one that has shrunk ends in zeros.
  absl::Status ReadContent(const ByteSink& on_data,
                           const std::function<absl::Status(int64_t)>& on_hole) const;

  // Its path starts with ".".
  archive_entry* entry = nullptr;
  // Open for a folder or a regular file.
  Fd file;
  // A small file is read before its size is noted, so that the two always agree.
  std::optional<std::string> content;
};

// Visits the folder and all under it, but for sockets, each folder before what it holds. What is
// removed before the walk comes to it is left out. No link is followed, even one that takes a
// folder's place meanwhile.
absl::Status WalkTree(const std::string& folder,
                      const std::function<absl::Status(const TreeNode&)>& visit);

}  // namespace uc
