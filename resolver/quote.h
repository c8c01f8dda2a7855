#pragma once

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace uc {

// A user's text as an error message shows it: in quotes, on one line, and cut short if it is long.
inline std::string QuoteInput(absl::string_view text) {
  constexpr size_t kMaxBytes = 200;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, kMaxBytes)),
                      text.size() > kMaxBytes ? "...\"" : "\"");
}

}  // namespace uc
