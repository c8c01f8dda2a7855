// Formats byte counts for people to read.
#pragma once

#include <cstdint>
#include <string>

namespace uc {

// Formats a size in powers of 1000, such as "12 B" or "3.4 MB".
std::string FormatBytes(uint64_t bytes);

}  // namespace uc
