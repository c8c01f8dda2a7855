#include "base/utf8.h"

#include <array>
#include <bit>

namespace uc {

std::optional<char32_t> ConsumeCodePoint(absl::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length < 2 || length > 4 || text.size() < length - 1) return std::nullopt;

  char32_t code_point = lead & (0x7FU >> length);
  for (const char next : text.substr(0, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80) return std::nullopt;
    code_point = (code_point << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  if (code_point < kSmallest[length] || code_point > 0x10FFFF || surrogate) return std::nullopt;
  text.remove_prefix(length - 1);
  return code_point;
}

bool IsValidUtf8(absl::string_view text) {
  while (!text.empty()) {
    if (!ConsumeCodePoint(text)) return false;
  }
  return true;
}

}  // namespace uc
