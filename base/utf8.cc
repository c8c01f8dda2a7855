#include "base/utf8.h"

#include <utf8.h>

namespace uc {

std::optional<char32_t> ConsumeCodePoint(absl::string_view& text) {
  constexpr size_t kMaxCodePointBytes = 4;
  // Nearly all text is ASCII, which needs no validation.
  if (static_cast<unsigned char>(text.front()) >= 0x80 &&
      ValidUtf8Prefix(text.substr(0, kMaxCodePointBytes)).empty()) {
    text.remove_prefix(1);
    return std::nullopt;
  }
  const char* next = text.data();
  const char32_t code_point = utf8::unchecked::next(next);
  text.remove_prefix(next - text.data());
  return code_point;
}

void AppendCodePoint(char32_t code_point, std::string& text) { utf8::append(code_point, text); }

absl::string_view ValidUtf8Prefix(absl::string_view text) {
  return text.substr(0, utf8::find_invalid(text.begin(), text.end()) - text.begin());
}

bool IsValidUtf8(absl::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

}  // namespace uc
