#include "proto/convert.h"
#include "tests/tools/uc/cli_fixture.h"
#include "tools/uc/output/log_view.h"

namespace uc::cli {
namespace {

class LogLines : public ::testing::Test {
 protected:
  static v1::LogLine Line(uint32_t slot, const std::string& text, bool partial = false) {
    v1::LogLine line;
    *line.mutable_time() = ToProto(absl::FromUnixMillis(1'772'366'400'250));
    line.set_replica("shop.web." + std::to_string(slot));
    line.set_service("web");
    line.set_slot(slot);
    line.set_revision(7);
    line.set_machine("m1");
    line.set_text(text);
    line.set_partial(partial);
    return line;
  }

  std::istringstream in_;
  std::ostringstream out_;
  std::ostringstream err_;
  Console console_ = {.in = in_, .out = out_, .err = err_};
};

TEST_F(LogLines, APipeGetsTheBytesOnTheirOwnStreamAndLongLinesWhole) {
  LogView view(console_, {.utc = true});
  view.Expect(Line(10, ""));
  view.Print(Line(1, "one\x1b]0;", true));
  view.Print(Line(1, "\xff"));
  view.Print(Line(1, "cut", true));
  v1::LogLine error = Line(10, "oops");
  error.set_error(true);
  view.Print(error);
  EXPECT_EQ(out_.str(),
            "2026-03-01T12:00:00.250Z m1 web/1 r7  | one\x1b]0;\xff\n"
            "2026-03-01T12:00:00.250Z m1 web/1 r7  | cut\n");
  EXPECT_EQ(err_.str(), "2026-03-01T12:00:00.250Z m1 web/10 r7 | oops\n");
}

TEST_F(LogLines, ATerminalGetsColoursAndNothingElseThatDrivesIt) {
  console_.out_is_terminal = true;
  LogView view(console_, {.out = {.color = true}});
  view.Print(Line(1, "\x1b[31mred\t\x1b[2J\r"));
  view.Print(Line(2, ""));
  EXPECT_THAT(out_.str(),
              ::testing::HasSubstr("\x1b[36mm1 web/1 r7 |\x1b[0m \x1b[31mred\t\\x1b[2J\x1b[0m\n"));
  EXPECT_THAT(out_.str(), ::testing::HasSubstr("\x1b[33mm1 web/2 r7 |"));
}

TEST_F(LogLines, JsonKeepsBytesThatAreNoText) {
  LogView(console_, {.json = true}).Print(Line(1, "a\xff"));
  const nlohmann::json line = nlohmann::json::parse(out_.str());
  EXPECT_EQ(line["time"], "2026-03-01T12:00:00.250000000Z");
  EXPECT_EQ(line["line"], "a\uFFFD");
  EXPECT_EQ(line["base64"], "Yf8=");
}

TEST_F(Cli, StreamCommandsNameWhatIsWrong) {
  ASSERT_EQ(Uc("run -y -n web app:1"), 0) << err_;
  for (const auto& [line, code, text] : std::vector<std::tuple<std::string, int, std::string>>{
           {"logs web --tail few", 2, "neither `all` nor a number"},
           {"logs web --since yesterday", 2, "--since"},
           {"logs web --until c1x", 2, "is not a time"},
           {"logs web --since 1h --until 2h", 1, "--until is before --since"},
           {"logs web --revision 0", 2, "--revision"},
           {"logs", 1, "name a service, or a project"},
           {"logs wep", 1, "did you mean \"web\""},
           {"logs web --project-name other", 1, "no service \"web\""},
           {"exec", 2, "SERVICE"},
           {"exec web -T ls", 2, "-T comes after the service"},
           {"exec -it --container 9 web ls", 1, "no container \"9\""},
           {"service exec --container 1 web/1 ls", 1, "names a container already"},
           {"exec -d web", 1, "--detach needs a command"},
           {"proxy web 0", 2, "ports from 1 to 65535"},
           {"proxy web 70000:80", 2, "ports from 1 to 65535"},
           {"proxy web :80", 2, "ports from 1 to 65535"},
           {"proxy web here:0:80", 1, "\"here\" is not an IP address"},
           {"cp a b", 1, "one side must be SERVICE:PATH"},
           {"cp web:/a web:/b", 1, "one side must be SERVICE:PATH"},
           {"cp web: .", 2, "the path is empty"},
           {"cp ./no:thing web:/", 1, "no:thing"}}) {
    EXPECT_EQ(Uc(line), code) << line;
    EXPECT_THAT(err_, ::testing::HasSubstr(text)) << line;
  }
}

}  // namespace
}  // namespace uc::cli
