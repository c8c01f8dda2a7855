// The help, suggestions, completion, the manual pages, and tables.
#include "tools/uc/framework/help.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "tests/tools/uc/cli_fixture.h"
#include "tools/uc/framework/arguments.h"
#include "tools/uc/framework/completion.h"
#include "tools/uc/output/table.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Returns the words of an example after "uc", up to the first redirection, pipe or comment.
std::vector<std::string> ArgumentsIn(const std::string& example) {
  std::vector<std::string> words = {""};
  char quote = 0;
  for (const char c : example.substr(example.find("uc ") + 3)) {
    if (quote == 0 && absl::StrContains("<>|#)", c)) break;
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && c == ' ') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

size_t WidestLine(absl::string_view text) {
  size_t widest = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    widest = std::max(widest, Width(line));
  }
  return widest;
}

TEST(Help, EveryCommandHasAnExampleThatParses) {
  const CommandInfo root = DescribeCommands();
  for (const CommandInfo* command : AllCommands(root)) {
    if (command->commands.empty()) {
      EXPECT_THAT(command->examples, Not(IsEmpty())) << command->path;
    }
    for (const std::string& example : command->examples) {
      std::stringstream stream;
      const auto parsed =
          ParseArguments(ArgumentsIn(example), {.in = stream, .out = stream, .err = stream});
      EXPECT_TRUE(std::holds_alternative<Invocation>(parsed)) << example << ": " << stream.str();
    }
  }
}

TEST(Help, FitsEightyColumnsAndNamesEveryFlag) {
  const CommandInfo root = DescribeCommands();
  for (const CommandInfo* command : AllCommands(root)) {
    const std::string help = FormatHelp(*command, 80);
    EXPECT_LE(WidestLine(help.substr(0, help.find("\nExamples:"))), 80) << help;
    for (const Parameter& flag : command->flags) EXPECT_THAT(help, HasSubstr(flag.names.front()));
  }
}

TEST_F(Cli, ATypoGetsASuggestion) {
  for (const auto& [line, meant] : std::vector<std::pair<std::string, std::string>>{
           {"depoly", "uc deploy"},
           {"up", "uc deploy"},
           {"drain m1", "uc machine drain"},
           {"machine list", "uc machine ls"},
           {"machines ls", "uc machine"},
           {"vol ls", "uc volume"},
           {"deploy --recraete", "--recreate"},
           {"deploy --dryrun", "--dry-run"},
           {"deploy --project=shop", "--project-name"}}) {
    EXPECT_EQ(Uc(line), 2) << line;
    EXPECT_THAT(err_, HasSubstr("did you mean `" + meant + "`?"));
  }
  EXPECT_EQ(Uc("frobnicate"), 2);
  EXPECT_THAT(err_, Not(HasSubstr("did you mean")));
}

TEST_F(Cli, TheManualHasASoundPageForEachCommand) {
  ASSERT_EQ(Uc("manual man1"), 0) << err_;
  const CommandInfo root = DescribeCommands();
  std::vector<std::string> lint = {"mandoc", "-Tlint", "-Wwarning"};
  for (const CommandInfo* command : AllCommands(root)) {
    lint.push_back(folder_.path() + "/man1/" + ManualName(*command) + ".1");
  }
  const absl::StatusOr<RunResult> checked = RunProgram(lint);
  ASSERT_TRUE(checked.ok()) << checked.status();
  // A date would make two builds differ.
  for (const absl::string_view line :
       absl::StrSplit(checked->out + checked->err, '\n', absl::SkipEmpty())) {
    EXPECT_THAT(std::string(line), HasSubstr("missing date"));
  }
  EXPECT_THAT(ReadFile(folder_.path() + "/man1/uc-machine-init.1").value_or(""),
              HasSubstr("\\-\\-wg\\-endpoint"));
}

TEST(Completion, OffersWhatMayComeNext) {
  const CommandInfo root = DescribeCommands();
  const NameLookup lookup = [](NameKind kind, const TypedFlags& typed) -> std::vector<std::string> {
    if (kind == NameKind::kMachine) return {"m1", "m2", "$(reboot)", "-rf", "a b"};
    if (kind == NameKind::kService) return {"web" + typed.settings.context};
    return {kind == NameKind::kComposeService ? "composed" : "other"};
  };
  for (const auto& [line, expected] :
       std::vector<std::pair<std::string, std::string>>{{"depl", "deploy"},
                                                        {"help machine ren", "rename"},
                                                        {"__", ""},
                                                        {"deploy --rec", "--recreate"},
                                                        {"deploy -y ", "composed"},
                                                        {"deploy -f ", ":files"},
                                                        {"rm web ", "web"},
                                                        {"-c 2 scale ", "web2"},
                                                        {"scale --context=3 ", "web3"},
                                                        {"scale web ", ""},
                                                        {"machine drain --reason why ", "m1 m2"},
                                                        {"volume ls -m m1,", "m1,m1 m1,m2"},
                                                        {"volume ls --machine=m2", "--machine=m2"},
                                                        {"volume move data ", "m1 m2"},
                                                        {"ps --sort ", "health machine service"},
                                                        {"machine init --public-ip ", "auto none"},
                                                        {"completion ", "bash fish zsh"},
                                                        {"run nginx --na", ""},
                                                        {"nonsense ", ""}}) {
    const Completions found = Complete(root, absl::StrSplit(line, ' '), lookup);
    std::vector<std::string> words(found.files ? 1 : 0, ":files");
    for (const auto& candidate : found.candidates) words.push_back(candidate.word);
    EXPECT_EQ(absl::StrJoin(words, " "), expected) << line;
  }
}

TEST_F(Cli, CompletionAsksTheClusterAndIsQuietWithoutOne) {
  EXPECT_EQ(RunWords({"__complete", "--", "machine", "drain", ""}), 0);
  EXPECT_EQ(out_, "m1\nm2\nm3\n");
  EXPECT_EQ(RunWords({"__complete", "--", "--connect=unix:///none", "rm", ""}), 0);
  EXPECT_EQ(out_ + err_, "");
  EXPECT_EQ(RunWords({"__complete", "--", "ps", "--format="}), 0);
  EXPECT_EQ(out_, "--format=json\n--format=text\n");
}

TEST(Table, CutsLongCellsAndThenNamesWhatItLeavesOut) {
  const std::vector<std::vector<std::string>> rows = {
      {"NAME", "MODE", "NOTE", "IMAGE", "URL"},
      {"web", "global", "", std::string(50, 'i'), "http://web"}};
  const auto lines = [&](size_t columns) -> std::vector<std::string> {
    return absl::StrSplit(FormatTable(rows, {.columns = columns}, {"MODE", "IMAGE"}), '\n',
                          absl::SkipEmpty());
  };
  EXPECT_THAT(lines(0), Contains(HasSubstr(std::string(50, 'i'))));
  EXPECT_THAT(lines(70), ElementsAre(HasSubstr("NOTE"), HasSubstr("i…  http://web")));
  EXPECT_THAT(lines(60), ElementsAre(Not(HasSubstr("NOTE")), HasSubstr("global")));
  EXPECT_THAT(lines(30), ElementsAre("NAME  URL", "web   http://web", "No room for MODE, IMAGE; a",
                                     "pipe gets every column."));
}

TEST(Table, NeverPassesTheTerminalsEdgeOrDrivesIt) {
  const std::vector<std::string> pieces = {"a",  "word ", "日本", "\x1b]0;x\x07",
                                           "\r", "\xff",  "\n"};
  std::mt19937 random(8);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::vector<std::string>> rows(1 + random() % 4,
                                               std::vector<std::string>(1 + random() % 8));
    for (auto& row : rows) {
      for (std::string& cell : row) {
        for (size_t n = random() % 12; n > 0; --n) cell += pieces[random() % pieces.size()];
      }
    }
    const size_t columns = 1 + random() % 150;
    const std::string table = FormatTable(rows, {.columns = columns});
    EXPECT_LE(WidestLine(table), columns) << table;
    EXPECT_EQ(table.find_first_of("\x1b\x07\r\xff"), std::string::npos) << table;
  }
}

}  // namespace
}  // namespace uc::cli
