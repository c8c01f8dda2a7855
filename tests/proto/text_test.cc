#include "proto/text.h"

#include <map>

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ValidUtf8, ReplacesEachByteThatIsNotUtf8) {
  const std::map<std::string, std::string> cases = {{"", ""},
                                                    {"né €😀", "né €😀"},
                                                    {"a\xffz", "a?z"},
                                                    {"cut \xe2\x82", "cut ??"},
                                                    {"\xc0\xaf", "??"},
                                                    {"\xed\xa0\x80", "???"},
                                                    {"\xf4\x90\x80\x80", "????"},
                                                    {"\xe2€", "?€"}};
  for (const auto& [text, valid] : cases) EXPECT_EQ(ValidUtf8(text), valid);
}

}  // namespace
}  // namespace uc::testing
