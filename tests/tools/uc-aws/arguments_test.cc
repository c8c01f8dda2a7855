#include "tools/uc-aws/arguments.h"

#include <sstream>

#include "absl/strings/str_split.h"
#include "tests/base/fakes/testing.h"

namespace uc::aws {
namespace {

std::variant<Arguments, ExitCode> Parse(const std::string& line, std::ostream& output) {
  return ParseArguments(absl::StrSplit(line, ' ', absl::SkipEmpty()), output, output);
}

TEST(ArgumentsTest, TakesFlagsOnBothSidesAndTimesWithOrWithoutAUnit) {
  std::ostringstream output;
  const auto watch = std::get<Arguments>(
      Parse("-c prod watch --cluster shop --heartbeat-interval 30 --drain-retry=2m", output));
  EXPECT_EQ(watch.settings.context + " " + watch.resources.owner.name, "prod shop");
  EXPECT_EQ(watch.timing.heartbeat_interval, absl::Seconds(30));
  EXPECT_EQ(watch.timing.heartbeat_until, absl::Seconds(172800));
  EXPECT_EQ(watch.timing.drain_retry, absl::Minutes(2));
  EXPECT_THAT(std::get<Arguments>(Parse("apply --group b --group a,c", output)).resources.groups,
              ::testing::ElementsAre("a,c", "b"));
}

TEST(ArgumentsTest, NamesTheFlagThatIsWrong) {
  for (const auto& [line, named] : std::vector<std::pair<std::string, std::string>>{
           {"", "subcommand"},
           {"aply", "aply"},
           {"destroy --group web", "--group"},
           {"apply --group a b", "unexpected b"},
           {"apply --cluster= --rebalance", "--cluster="},
           {"apply --cluster a*", "--cluster"},
           {"plan --cluster-id 12", "--cluster-id"},
           {"plan --region EU", "--region"},
           {"watch --heartbeat-interval 0", "--heartbeat-interval"},
           {"watch --heartbeat-until 172801", "--heartbeat-until"},
           {"watch --heartbeat-until soon", "--heartbeat-until"}}) {
    std::ostringstream output;
    const auto parsed = Parse(line, output);
    EXPECT_TRUE(parsed.index() == 1 && std::get<ExitCode>(parsed) == kUsage) << line;
    EXPECT_THAT(output.str(), ::testing::HasSubstr(named)) << line;
  }
}

TEST(ArgumentsTest, AnEmptyValueDoesNotSelectTheDefault) {
  for (const std::string flag :
       {"--connect", "--context", "--config", "--profile", "--queue-url"}) {
    std::ostringstream output;
    const auto parsed = ParseArguments({"watch", flag, ""}, output, output);
    EXPECT_TRUE(parsed.index() == 1 && std::get<ExitCode>(parsed) == kUsage) << flag;
    EXPECT_THAT(output.str(), ::testing::HasSubstr(flag + ": the value is empty"));
  }
}

}  // namespace
}  // namespace uc::aws
