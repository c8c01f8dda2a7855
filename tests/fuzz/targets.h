// The fuzz targets, one for each of uc's parsers. See docs/development/testing.md.
#pragma once

#include <string>
#include <vector>

namespace uc::fuzz {

struct Target {
  std::string name;
  // Runs the parser on `input`, and aborts if a property that must always hold does not.
  void (*run)(const std::string& input);
  // The folder under tests/ that holds the parser's own tests, whose strings are the seeds.
  std::string seed_folder;
};

const std::vector<Target>& Targets();

}  // namespace uc::fuzz
