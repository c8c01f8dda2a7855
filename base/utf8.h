// Decodes, encodes and validates UTF-8 text.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace uc {

// Takes one code point off the front of `text`, which must not be empty. If `text` does not start
// with valid UTF-8, takes a single byte and returns nothing.
std::optional<char32_t> ConsumeCodePoint(absl::string_view& text);

// Appends the UTF-8 form of `code_point`, which must be valid.
void AppendCodePoint(char32_t code_point, std::string& text);

// Returns the longest prefix of `text` that is valid UTF-8.
absl::string_view ValidUtf8Prefix(absl::string_view text);

// Returns whether all of `text` is valid UTF-8.
bool IsValidUtf8(absl::string_view text);

}  // namespace uc
