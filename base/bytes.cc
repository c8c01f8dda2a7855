#include "base/bytes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace uc {

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGT";
  // An amount of 999.95 or more would be printed as 1000.0, so it takes the next unit.
  for (; amount >= 999.95 && unit[1] != '\0'; ++unit) amount /= 1000;
  return absl::StrFormat("%.1f %cB", amount, *unit);
}

}  // namespace uc
