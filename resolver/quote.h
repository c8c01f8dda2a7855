// Quotes a user's input in error messages.
#pragma once

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace uc {

// Returns `text` in quotes, escaped to fit on one line, and truncated if it is long.
inline std::string QuoteInput(absl::string_view text) {
  constexpr size_t kMaxBytes = 200;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, kMaxBytes)),
                      text.size() > kMaxBytes ? "...\"" : "\"");
}

}  // namespace uc
