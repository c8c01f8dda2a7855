#include "base/shared_map.h"

#include <map>
#include <random>

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using PlainMap = std::map<unsigned, unsigned>;

PlainMap EntriesOf(const SharedMap<unsigned, unsigned>& map) {
  PlainMap entries;
  for (const auto& [key, value] : map) {
    EXPECT_TRUE(entries.empty() || entries.rbegin()->first < key);
    EXPECT_EQ(map.at(key), value);
    entries[key] = value;
  }
  return entries;
}

TEST(SharedMapTest, ActsAsAMapWhoseCopiesStayAsTheyWere) {
  std::mt19937 random(1);
  SharedMap<unsigned, unsigned> map;
  PlainMap plain;
  for (unsigned round = 0; round < 200; ++round) {
    const SharedMap<unsigned, unsigned> before = map;
    const PlainMap plain_before = plain;
    for (unsigned left = random() % 60; left > 0; --left) {
      const unsigned key = random() % 500;
      if (random() % 100 < round / 2 + 10) {
        map.erase(key);
        plain.erase(key);
      } else {
        map[key] = plain[key] = random() % 3;
      }
      ASSERT_EQ(map.contains(key + 1), plain.contains(key + 1));
    }
    ASSERT_EQ(EntriesOf(map), plain);
    ASSERT_EQ(EntriesOf(before), plain_before);
    ASSERT_EQ(map == before, plain == plain_before);

    PlainMap patched = plain_before;
    map.VisitChangesSince(before, [&](unsigned key, const unsigned* was, const unsigned* is) {
      EXPECT_EQ(was, before.Find(key));
      EXPECT_TRUE(was == nullptr || is == nullptr || *was != *is);
      patched.erase(key);
      if (is != nullptr) patched[key] = *is;
    });
    ASSERT_EQ(patched, plain);
  }
}

TEST(SharedMapTest, AChangeCopiesOnlyItsNeighbours) {
  SharedMap<unsigned, unsigned> map;
  for (unsigned key = 0; key < 10'000; ++key) map[key] = key;
  const SharedMap<unsigned, unsigned> before = map;
  map[5000] = 0;
  int copied = 0;
  for (const auto& [key, value] : map) copied += &value == before.Find(key) ? 0 : 1;
  EXPECT_GT(copied, 0);
  EXPECT_LT(copied, 100);
}

}  // namespace
}  // namespace uc::testing
