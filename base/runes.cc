#include "base/runes.h"

#include <array>
#include <bit>

namespace uc {

std::optional<char32_t> ConsumeRune(absl::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length < 2 || length > 4 || text.size() < length - 1) return std::nullopt;

  char32_t rune = lead & (0x7FU >> length);
  for (const char next : text.substr(0, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80) return std::nullopt;
    rune = (rune << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = rune >= 0xD800 && rune <= 0xDFFF;
  if (rune < kSmallest[length] || rune > 0x10FFFF || surrogate) return std::nullopt;
  text.remove_prefix(length - 1);
  return rune;
}

bool HasOnlyRunes(absl::string_view text) {
  while (!text.empty()) {
    if (!ConsumeRune(text)) return false;
  }
  return true;
}

}  // namespace uc
