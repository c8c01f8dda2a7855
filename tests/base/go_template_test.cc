#include "base/go_template.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

absl::StatusOr<TemplateValue> EvaluateSample(const TemplateExpression& words) {
  if (words[0].Is(".Yes") || words[0].Is(".No")) return TemplateValue::Bool(words[0].Is(".Yes"));
  if (words[0].Is("list")) return TemplateValue::List(words.back().text);
  if (words[0].Is("now")) return TemplateValue{.text = "noon", .from_clock = true};
  return absl::InvalidArgumentError("unknown");
}

absl::StatusOr<TemplateValue> RenderSample(const std::string& text) {
  return RenderTemplate(text, {.evaluate = EvaluateSample, .name_lines = true});
}

TEST(GoTemplate, FollowsGosSyntax) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"a {{- $.Yes -}} \n b{{/* }} */}}", "atrueb"},
           {R"({{"if"}}{{`}}\`}})", R"(if}}\)"},
           {"{{if .No}}a{{else if not .No}}b{{else if .Yes}}c{{else}}d{{end}}", "b"},
           {"{{if .No}}{{if .Yes}}a{{else}}b{{end}}{{end}}", ""},
           {"{{range $a := list 1}}{{range (list 2)}}{{$a}}{{.}}{{end}}{{else}}x{{end}}", "12"}}) {
    EXPECT_EQ(RenderSample(text).value_or(TemplateValue{"refused"}).text, expected) << text;
  }
}

TEST(GoTemplate, NamesTheLineOfAnErrorInAnyBranch) {
  std::string deep;
  for (int i = 0; i < 17; ++i) deep += "{{if .Yes}}";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"{{if .No}}\n{{.Typo}}{{end}}", "line 2: unknown"},
           {"{{range $a := list 1}}{{end}}{{$a}}", "unknown"},
           {"{{list 1}}", "a list needs a {{range}}"},
           {"{{range .Yes}}", "needs a list"},
           {"{{if}}", "has no value"},
           {"{{if .Yes}}{{end .Yes}}", "unexpected words"},
           {R"({{"a\n"}})", "cannot have escapes"},
           {deep, "more than 16 deep"}}) {
    EXPECT_THAT(RenderSample(text), StatusIs(absl::StatusCode::kInvalidArgument, message)) << text;
  }
}

TEST(GoTemplate, OutputIsFromTheClockOnlyIfSuchAValueIsWritten) {
  EXPECT_TRUE(RenderSample("{{now}}!")->from_clock);
  EXPECT_FALSE(RenderSample("{{if .No}}{{now}}{{end}}")->from_clock);
}

}  // namespace
}  // namespace uc::testing
