// Turns the bytes of a file that a user has written into text. Every such file is read through this
// header, so no parser needs to know about encodings, byte order marks or line ends.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

inline constexpr size_t kMaxTextFileBytes = 4 << 20;

// Returns UTF-8 without a byte order mark, and with \n as every line end. The input is UTF-16 if it
// starts with that encoding's mark, and UTF-8 otherwise. Invalid UTF-8 is passed on, because only
// the parser knows whether it matters, and on which line it is.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

// Reads a file as ReadFile does, and decodes it. Every error names the path.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t max_bytes = kMaxTextFileBytes);

}  // namespace uc
