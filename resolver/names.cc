#include "resolver/names.h"

#include "absl/strings/ascii.h"

namespace uc {

bool IsDnsLabel(absl::string_view text) { return !text.empty() && ToDnsLabel(text) == text; }

std::string ToDnsLabel(absl::string_view text) {
  constexpr size_t kMaxLength = 63;
  std::string label;
  for (const char c : text) {
    if (label.size() == kMaxLength) break;
    if (absl::ascii_isalnum(c)) {
      label.push_back(absl::ascii_tolower(c));
    } else if (!label.empty() && (c == '-' || label.back() != '-')) {
      label.push_back('-');
    }
  }
  while (!label.empty() && label.back() == '-') label.pop_back();
  return label;
}

}  // namespace uc
