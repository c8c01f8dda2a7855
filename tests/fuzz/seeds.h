// Collects the inputs that fuzzing starts from.
#pragma once

#include <set>
#include <string>

#include "tests/fuzz/targets.h"

namespace uc::fuzz {

// Returns the string literals of the parser's own tests, and the files in tests/fuzz/found/NAME,
// each of which once broke the parser.
std::set<std::string> SeedsOf(const Target& target);

}  // namespace uc::fuzz
