// Reading UTF-8 text a character at a time.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"

namespace uc {

// Takes one character off the front of `text`, which must not be empty. Where there is no valid
// one, takes a single byte and returns nothing.
std::optional<char32_t> ConsumeRune(absl::string_view& text);

bool HasOnlyRunes(absl::string_view text);

}  // namespace uc
