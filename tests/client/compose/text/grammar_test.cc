// The layers under the loader: text, variables, files of variables and scalars.

#include <random>

#include "client/compose/text/dotenv.h"
#include "client/compose/text/interpolation.h"
#include "client/compose/text/scalars.h"
#include "tests/base/fakes/testing.h"

namespace uc::compose {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::uc::testing::StatusIs;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

template <typename T>
using Cases = std::vector<std::pair<std::string, T>>;

const Variables kShell = {{"SET", "yes"}, {"EMPTY", ""}, {"DOLLAR", "$SET"}};

absl::StatusOr<std::string> Interpolate(const std::string& text) {
  Diagnostics diagnostics;
  const auto result =
      Interpolator({&kShell}, diagnostics).Expand(text, {&diagnostics.AddSource("f", "")});
  UC_RETURN_IF_ERROR(diagnostics.Errors());
  return result.value();
}

absl::StatusOr<Variables> Dotenv(const std::string& text,
                                 DotenvFormat format = DotenvFormat::kCompose) {
  Diagnostics diagnostics;
  Variables variables;
  ReadDotenv(diagnostics.AddSource(".env", text), format, {&kShell}, variables, diagnostics);
  UC_RETURN_IF_ERROR(diagnostics.Errors());
  return variables;
}

std::string RandomText(std::mt19937& random, absl::string_view alphabet) {
  std::string text(random() % 24, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST(Interpolation, FollowsComposesGrammar) {
  for (const auto& [text, expected] : Cases<std::string>{
           {"$SET/${SET}x $SETx", "yes/yesx "},
           {"$$SET $$$SET $ $1 $", "$SET $yes $ $1 $"},
           {"${DOLLAR}", "$SET"},
           {"${SET:-d} ${EMPTY:-d} ${NO:-d}", "yes d d"},
           {"${SET-d} ${EMPTY-d} ${NO-d}", "yes  d"},
           {"${SET:+o} ${EMPTY:+o} ${NO:+o}", "o  "},
           {"${SET+o} ${EMPTY+o} ${NO+o}", "o o "},
           {"${SET:?m}${EMPTY?m}", "yes"},
           {"${NO:-${NO:-${SET}}}!", "yes!"},
           {"${SET:-${NO:?unused}}", "yes"},
           {"{a:${NO:-1}} ${SET:-{b}} ${NO:-{c}}", "{a:1} yes {c}"},
           {"${NO:-a{b}c", "a{bc"},
       }) {
    EXPECT_EQ(Interpolate(text).value_or("refused"), expected) << text;
  }
}

TEST(Interpolation, RefusesWhatIsMalformedOrMissing) {
  std::string deep;
  for (int i = 0; i < 40; ++i) deep = "${NO:-" + deep + "}";
  for (const auto& [text, message] : Cases<std::string>{
           {"${SET", "invalid interpolation"},
           {"${}", "invalid interpolation"},
           {"${1}", "invalid interpolation"},
           {"${SET:}", "invalid interpolation"},
           {"${SET/a/b}", "invalid interpolation"},
           {"${NO?set it}", "the required variable NO is not set: set it"},
           {"${EMPTY:?}", "the required variable EMPTY is empty"},
           {deep, "limit of 32"},
       }) {
    EXPECT_THAT(Interpolate(text), StatusIs(kInvalid, message)) << text;
  }
}

TEST(Dotenv, FollowsComposesGrammar) {
  for (const auto& [text, expected] : Cases<Variables>{
           {"# note\n\n export A = b c  # note\nB: d", {{"A", "b c"}, {"B", "d"}}},
           {"A=b#c\nB=\nC==\nexported=1", {{"A", "b#c"}, {"B", ""}, {"C", "="}, {"exported", "1"}}},
           {"A= # value", {{"A", "# value"}}},
           {R"(A="a\n\"\\ \$SET \q \0101 # b" # note)", {{"A", "a\n\"\\ $SET \\q A # b"}}},
           {R"(A='$SET \n it\'s \\')", {{"A", R"($SET \n it's \\)"}}},
           {"A=\"one\ntwo\"\nB=3", {{"A", "one\ntwo"}, {"B", "3"}}},
           {"A=1\nA=${A}2\nB=\"$A\"", {{"A", "12"}, {"B", "12"}}},
           {"SET=file\nA=$SET", {{"SET", "file"}, {"A", "yes"}}},
           {"SET\nNO", {{"SET", "yes"}}},
           {"# caf\xE9\nA=1", {{"A", "1"}}},
       }) {
    EXPECT_EQ(Dotenv(text).value_or(Variables{{"refused", ""}}), expected) << text;
  }
  EXPECT_EQ(Dotenv("A= \"$SET\" # b", DotenvFormat::kRaw).value().at("A"), " \"$SET\" # b");
}

TEST(Dotenv, ErrorsGiveThePlaceAndNoValue) {
  for (const auto& [text, message] : Cases<std::string>{
           {"A=1\nB=\"hunter2", ".env:2:3: this quote is never closed"},
           {"A='hunter2'x", ".env:1:12: text follows the quote"},
           {"MY KEY=hunter2", ".env:1:4: expected NAME=value"},
           {"A=hunter2${", ".env:1:3: invalid interpolation"},
           {"A=hunter2\xE9", ".env:1:1: this is not UTF-8"},
       }) {
    EXPECT_THAT(Dotenv(text), StatusIs(kInvalid, message));
    EXPECT_THAT(Dotenv(text).status().ToString(), Not(HasSubstr("hunter2")));
  }
}

TEST(Dotenv, RefusesValuesThatKeepDoubling) {
  std::string text = "A=x\n";
  for (int i = 0; i < 64; ++i) text += "A=$A$A\n";
  EXPECT_THAT(Dotenv(text), StatusIs(kInvalid, "limit of 16 MiB"));
}

TEST(Dotenv, AnyEscapedValueComesBack) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::string value = RandomText(random, "an0$\\\"'{}# =\n");
    std::string text = "A=\"";
    for (const char c : value) text += absl::StrContains("\\\"$", c) ? "\\"s + c : ""s + c;
    ASSERT_EQ(Dotenv(text + "\"").value_or(Variables{}), (Variables{{"A", value}})) << text;
  }
}

TEST(Dotenv, AnyTextIsReadOrRefusedWithItsPlace) {
  std::mt19937 random(2);
  for (int i = 0; i < 3000; ++i) {
    const auto result = Dotenv("A=" + RandomText(random, "A0=:-?${}\\\"' #\n\xC2"));
    ASSERT_TRUE(result.ok() || absl::StartsWith(result.status().message(), ".env:"));
  }
}

TEST(Scalars, Durations) {
  for (const auto& [text, expected] :
       Cases<std::optional<absl::Duration>>{{"0", absl::ZeroDuration()},
                                            {"1m30s", absl::Seconds(90)},
                                            {"1.5h", absl::Minutes(90)},
                                            {"5ms", absl::Milliseconds(5)},
                                            {"1w1d", absl::Hours(192)},
                                            {"30", {}},
                                            {"", {}},
                                            {"-1s", {}},
                                            {"1 s", {}},
                                            {"inf", {}},
                                            {"99999999w", {}}}) {
    EXPECT_EQ(ParseDuration(text), expected) << text;
  }
}

TEST(Scalars, Sizes) {
  for (const auto& [text, expected] : Cases<std::optional<int64_t>>{{"100", 100},
                                                                    {"7b", 7},
                                                                    {"2K", 2048},
                                                                    {"1.5gb", 3LL << 29},
                                                                    {"1 MiB", 1 << 20},
                                                                    {"-1", {}},
                                                                    {"1,5g", {}},
                                                                    {"m", {}},
                                                                    {"99999999p", {}}}) {
    EXPECT_EQ(ParseBytes(text), expected) << text;
  }
}

TEST(Scalars, CommandsSplitWithNoShell) {
  EXPECT_THAT(SplitCommand(R"( a "b c"'d\n' "" e\ f $(g h) 'i;j' )")->words,
              ElementsAre("a", "b cd\\n", "", "e f", "$(g h)", "i;j"));
  EXPECT_THAT(SplitCommand("a 2>log && b")->words, ElementsAre("a"));
  EXPECT_TRUE(SplitCommand("a | b")->truncated);
  EXPECT_FALSE(SplitCommand("a 'b"));
  EXPECT_FALSE(SplitCommand("a \\"));
}

TEST(Scalars, PlainOnesAreSpeltAsComposePassesThemOn) {
  for (const auto& [text, expected] :
       Cases<std::string>{{"1.10", "1.1"},
                          {"022", "18"},
                          {"089", "89"},
                          {"1.0", "1"},
                          {"1e3", "1000"},
                          {"-0x1F", "-31"},
                          {"0o17", "15"},
                          {"1_000", "1000"},
                          {"+1", "1"},
                          {".5", "0.5"},
                          {"True", "true"},
                          {"1000000.0", "1e+06"},
                          {"0.00001", "1e-05"},
                          {"2024-01-01", "2024-01-01 00:00:00 +0000 UTC"},
                          {"2024-1-2t10:00:00+02:00", "2024-01-02 10:00:00 +0200 +0200"}}) {
    EXPECT_EQ(ParsePlainScalar(text).text, expected);
  }
  for (const char* text : {"0", "-5", "1.5", "8080", "true", "NO", "on", "1.2.3", "12:30", "_1",
                           "-0", "18446744073709551615", "1e999", "2024-02-30", "", "-", "0x"}) {
    EXPECT_EQ(ParsePlainScalar(text).text, text);
  }
}

TEST(Scalars, DurationsReadBackAsTheyArePrinted) {
  EXPECT_EQ(FormatGoDuration(absl::Seconds(3900)), "1h5m0s");
  EXPECT_EQ(FormatGoDuration(absl::Nanoseconds(1500)), "1.5µs");
  std::mt19937_64 random(4);
  for (int i = 0; i < 2000; ++i) {
    const absl::Duration duration = absl::Nanoseconds(random() >> (1 + i % 63));
    ASSERT_EQ(ParseDuration(FormatGoDuration(duration)), duration);
  }
}

}  // namespace
}  // namespace uc::compose
