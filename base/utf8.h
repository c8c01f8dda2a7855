// Decodes and validates UTF-8 text.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"

namespace uc {

// Takes one code point off the front of `text`, which must not be empty. If `text` does not start
// with valid UTF-8, takes a single byte and returns nothing.
std::optional<char32_t> ConsumeCodePoint(absl::string_view& text);

bool IsValidUtf8(absl::string_view text);

}  // namespace uc
