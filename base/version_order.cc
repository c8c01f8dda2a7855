#include "base/version_order.h"

#include <array>
#include <charconv>

namespace uc {
namespace {

std::array<int, 4> NumbersOfVersion(absl::string_view version) {
  std::array<int, 4> numbers = {};
  const char* next = version.data();
  const char* const end = next + version.size();
  for (int& number : numbers) {
    next = std::from_chars(next, end, number).ptr;
    if (next == end || *next++ != '.') break;
  }
  return numbers;
}

}  // namespace

bool IsOlderVersion(absl::string_view version, absl::string_view other) {
  return NumbersOfVersion(version) < NumbersOfVersion(other);
}

}  // namespace uc
