#include "tests/fuzz/seeds.h"

#include <gtest/gtest.h>

namespace uc::fuzz {
namespace {

// A target aborts if one of its properties does not hold, so the test needs no assertion for that.
TEST(Fuzz, EveryTargetsPropertiesHoldOnItsSeeds) {
  for (const Target& target : Targets()) {
    const std::set<std::string> seeds = SeedsOf(target);
    EXPECT_GT(seeds.size(), 20) << target.name;
    for (const std::string& seed : seeds) target.run(seed);
  }
}

}  // namespace
}  // namespace uc::fuzz
