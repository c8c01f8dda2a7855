// Whole-file operations. Every error names the path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// NotFound if there is no such file; ResourceExhausted as soon as it passes `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = 64 << 20);

// Replaces `path` so that a reader, or a crash, sees the old content or the new and nothing else.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view content,
                                 mode_t mode = 0600);

// Creates `path` with `mode`, and any missing parents with 0755. An existing folder is left alone.
absl::Status MakeFolders(const std::string& path, mode_t mode = 0700);

// Removes a file or a tree. It is no error if there is none.
absl::Status RemoveAll(const std::string& path);

bool PathExists(const std::string& path);

}  // namespace uc
