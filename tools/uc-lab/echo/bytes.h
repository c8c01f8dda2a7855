// Converts between integers and big-endian bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace uc::echo {

inline uint64_t FromBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

inline std::string ToBigEndian(uint64_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

}  // namespace uc::echo
