// What the fuzzer calls: a function for each of our parsers. See docs/testing.md.
#pragma once

#include <string>
#include <vector>

namespace uc::fuzz {

struct Target {
  std::string name;
  // Aborts if the parser breaks a promise on that input.
  void (*run)(const std::string& input);
  // Under tests/: the parser's own tests, whose strings are the first inputs.
  std::string seed_folder;
};

const std::vector<Target>& Targets();

}  // namespace uc::fuzz
