// Whole-file operations. Every error names the path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// Returns the file's content. Returns NotFound if there is no such file, and ResourceExhausted as
// soon as more than `max_bytes` have been read.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = 64 << 20);

// Replaces `path` so that a reader, even after a crash, sees either the old content or the new.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view content,
                                 mode_t mode = 0600);

// Creates `path` with `mode`, and any missing parents with 0755. An existing folder is left alone.
absl::Status MakeFolders(const std::string& path, mode_t mode = 0700);

// Removes a file or a tree. A missing path is not an error.
absl::Status RemoveAll(const std::string& path);

bool PathExists(const std::string& path);

}  // namespace uc
