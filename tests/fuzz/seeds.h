#pragma once

#include <set>
#include <string>

#include "tests/fuzz/targets.h"

namespace uc::fuzz {

// The string literals of the target's own tests, and the files in tests/fuzz/found/NAME, each of
// which once broke it.
std::set<std::string> SeedsOf(const Target& target);

}  // namespace uc::fuzz
