#include "client/config.h"

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/threads.h"
#include "client/contexts.h"
#include "client/settings.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using testing::ScratchFolder;
using testing::StatusIs;
using Pairs = std::vector<std::pair<std::string, std::string>>;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

constexpr char kTwoContexts[] = R"(current_context: home
contexts:
  home:
    connections:
      - ssh: root@a:2222
        ssh_key_file: ~/.ssh/key
        machine_id: "01"
      - ssh_go: b
  work:
    connections:
      - unix: /run/w.sock
)";

TEST(Connection, SplitsAnSshTarget) {
  for (const auto& [text, parts] : Pairs{{"host", "|host|"},
                                         {"me@example.com@my_host:22", "me@example.com|my_host|22"},
                                         {"root@[fd00::1]:22", "root|fd00::1|22"},
                                         {"[fd00::1]", "|fd00::1|"},
                                         {"fd00::1", "|fd00::1|"}}) {
    ASSERT_OK_AND_ASSIGN(const SshTarget target, SshTarget::Parse(text));
    EXPECT_EQ(absl::StrCat(target.user, "|", target.host, "|", target.port), parts);
  }
}

TEST(Connection, RefusesWhatIsNoPlainAddress) {
  for (const auto& [text, reason] : Pairs{{"tcp://a:1", "no authentication"},
                                          {"http://a", "unix://PATH"},
                                          {"unix://", "path is missing"},
                                          {"-v", "not a host"},
                                          {"root@-v", "not a host"},
                                          {"-v@host", "not a user"},
                                          {"a b", "not a host"},
                                          {"a:0", "not a port"},
                                          {"", "not a host"}}) {
    EXPECT_THAT(Connection::Parse(text), StatusIs(kInvalid, reason)) << text;
  }
}

TEST(Config, ReadsFilesAsPeopleSaveThem) {
  const Config expected = {
      .current_context = "home",
      .contexts = {{"home",
                    {{.ssh = "root@a:2222", .ssh_key_file = "~/.ssh/key", .machine_id = "01"},
                     {.ssh = "b"}}},
                   {"work", {{.unix_socket = "/run/w.sock"}}}}};
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string(kTwoContexts)) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const ScratchFolder folder;
  for (const std::string& text : {std::string(kTwoContexts), windows, utf16}) {
    EXPECT_EQ(LoadConfig(folder.Write("config.yaml", text)), absl::StatusOr<Config>(expected));
  }
  EXPECT_EQ(LoadConfig(folder.path() + "/none"), absl::StatusOr<Config>(Config()));
}

TEST(Config, NamesTheLineOfAFaultAndLeavesTheFileAlone) {
  const ScratchFolder folder;
  for (const auto& [text, reason] :
       Pairs{{"contexts: {}\ncolour: red\n", "config.yaml:2:1: unknown key \"colour\""},
             {"colour: red\nversion: 2\n", "config.yaml:2:10: the file has format version 2"},
             {"contexts:\n  a:\n  a:\n", "config.yaml:3:3: the key \"a\" is given twice"},
             {"contexts:\n  a:\n    connections:\n      - tcp: h:1\n", "no authentication"},
             {"contexts:\n  a:\n    connections: [{ssh: a, unix: /b}]\n", "exactly one"},
             {"contexts: [a]", "config.yaml:1:11: expected keys with values"},
             {"contexts: ]", "config.yaml:1:11: invalid YAML"}}) {
    const std::string path = folder.Write("config.yaml", text);
    EXPECT_THAT(UpdateConfig(path, [](Config&) { return absl::OkStatus(); }),
                StatusIs(kInvalid, reason));
    EXPECT_EQ(*ReadFile(path), text);
  }
}

TEST(Config, TheReleasedFileIsReadAndWrittenBackWhole) {
  const absl::StatusOr<Config> expected = Config{
      .current_context = "default",
      .contexts = {
          {"default",
           {{.ssh = "root@198.18.0.11", .machine_id = "3913930459552ddf8078be25a5ffae60"}}}}};
  const ScratchFolder folder;
  const std::string path = folder.Write("config.yaml", ReadFile(UC_RELEASED_CONFIG).value());
  EXPECT_EQ(LoadConfig(path), expected);
  ASSERT_OK(UpdateConfig(path, [](Config&) { return absl::OkStatus(); }));
  EXPECT_EQ(LoadConfig(path), expected);
  EXPECT_THAT(*ReadFile(path), ::testing::StartsWith("version: 1\ncurrent_context: default\n"));
}

TEST(Config, RefusesToWriteWhatIsNotUtf8) {
  const ScratchFolder folder;
  const std::string path = folder.Write("config.yaml", kTwoContexts);
  const auto change = [](Config& config) {
    config.contexts["home"][0].ssh_key_file = "caf\xE9";
    return absl::OkStatus();
  };
  EXPECT_THAT(UpdateConfig(path, change),
              StatusIs(kInvalid, "config.yaml: YAML can hold only UTF-8"));
  EXPECT_EQ(*ReadFile(path), kTwoContexts);
}

TEST(Config, ReadsBackWhatItWrites) {
  const std::vector<std::string> pieces = {"a", "null", "~", ": ", "#", "\"", "\n", "é", "- ", "1"};
  const ScratchFolder folder;
  const std::string path = folder.path() + "/new/config.yaml";
  std::mt19937 random(1);
  const auto text = [&] {
    std::string result;
    for (size_t n = 1 + random() % 3; n > 0; --n) result += pieces[random() % pieces.size()];
    return result;
  };
  for (int i = 0; i < 60; ++i) {
    const Config wanted = {
        .current_context = text(),
        .contexts = {{text(), {{.unix_socket = text(), .machine_id = text()}}}, {"empty", {}}}};
    ASSERT_OK(UpdateConfig(path, [&](Config& config) {
      config = wanted;
      return absl::OkStatus();
    }));
    ASSERT_EQ(LoadConfig(path), absl::StatusOr<Config>(wanted)) << *ReadFile(path);
  }
}

TEST(Config, UpdatesThroughALinkAndLosesNone) {
  const ScratchFolder folder;
  const std::string link = folder.path() + "/link.yaml";
  std::filesystem::create_symlink(folder.Write("real/config.yaml", ""), link);
  TaskGroup writers;
  for (int i = 0; i < 8; ++i) {
    writers.Run([&, i](const Cancellation&) {
      EXPECT_OK(UpdateConfig(link, [&](Config& config) {
        config.contexts[absl::StrCat("c", i)];
        return absl::OkStatus();
      }));
    });
  }
  writers.Wait();
  EXPECT_EQ(LoadConfig(link)->contexts.size(), 8);
  EXPECT_TRUE(std::filesystem::is_symlink(link));
}

TEST(Config, ForgetsOnlyTheConnectionsOfAKnownMachine) {
  const ScratchFolder folder;
  const std::string path = folder.Write(
      "config.yaml", "contexts: {a: {connections: [{ssh: one}, {ssh: two, machine_id: m2}]}}");
  ASSERT_OK(ForgetConnections(path, ""));
  ASSERT_OK(ForgetConnections(path, "m2", "another context"));
  EXPECT_EQ(LoadConfig(path)->contexts["a"].size(), 2);
  ASSERT_OK(ForgetConnections(path, "m2"));
  EXPECT_EQ(LoadConfig(path)->contexts["a"], std::vector{Connection{.ssh = "one"}});
}

TEST(Settings, FollowTheOrderOfPrecedence) {
  const ScratchFolder folder;
  folder.Write(".config/uc/config.yaml", kTwoContexts);
  const auto first = [&](const Settings& flags, Environment environment, const char* x_context) {
    environment["HOME"] = folder.path();
    const auto target = ChooseTarget(WithEnvironment(flags, environment), x_context);
    return target.ok() ? target->connections[0].ToString() : std::string(target.status().message());
  };
  EXPECT_EQ(first({}, {}, ""), "root@a:2222");
  EXPECT_EQ(first({}, {}, "work"), "unix:///run/w.sock");
  EXPECT_EQ(first({}, {{"UNCLOUD_CONTEXT", "home"}}, "work"), "root@a:2222");
  EXPECT_EQ(first({.context = "home"}, {{"UC_CONTEXT", "work"}}, ""), "root@a:2222");
  EXPECT_EQ(first({.context = "home"}, {{"UC_CONNECT", "c"}, {"UNCLOUD_CONNECT", "d"}}, ""), "c");
  EXPECT_THAT(first({}, {}, "play"), ::testing::HasSubstr("the contexts are home, work"));
  EXPECT_THAT(first({}, {{"XDG_CONFIG_HOME", folder.path()}}, ""),
              ::testing::HasSubstr("uc machine init"));
}

}  // namespace
}  // namespace uc
