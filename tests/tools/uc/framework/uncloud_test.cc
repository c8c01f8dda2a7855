// Every command, flag and setting that a user of uncloud brings along.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/tools/uc/cli_fixture.h"
#include "tools/uc/framework/arguments.h"

namespace uc::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Lines = std::vector<std::string>;

struct Habit {
  // The flags go in place of the @.
  std::string line;
  // Each as "-f|--file VALUE"; `''` is the empty value.
  Lines flags;
};

Lines With(Lines flags, const Lines& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

// The following commands work with and without the word `service`.
std::vector<Habit> ServiceHabits() {
  return {
      {"run @ app:1", {}},
      {"run @ app:1 serve --port 80",
       {"-n|--name web",
        "-p|--publish app.example.com:80/https",
        "-e|--env A=1",
        "-e|--env A",
        "-v|--volume data:/data:ro",
        "-v|--volume data:/data:volume-nocopy",
        "-m|--machine m1",
        "-u|--user 1000:1000",
        "--mode replicated",
        "--mode global",
        "--replicas 3",
        "--pull always",
        "--pull missing",
        "--pull never",
        "--cpu 0.5",
        "--memory 512m",
        "--shm-size 64m",
        "--ulimit nofile=1024",
        "--ulimit nofile=1024:2048",
        "--entrypoint sh",
        "--entrypoint ''",
        "--privileged",
        "--caddyfile Caddyfile"}},
      {"ls @", {}},
      {"ps @", {"-s|--sort service", "-s|--sort machine", "-s|--sort health"}},
      {"inspect web @", {}},
      {"scale web 3 @", {"-y|--yes"}},
      {"rm web db @", {"-y|--yes"}},
      {"start web db @", {}},
      {"stop web db @",
       {"-s|--signal SIGINT", "-s|--signal 9", "-t|--timeout 30", "-t|--timeout 0",
        "-t|--timeout -1"}},
      {"logs @", {"--file compose.yaml"}},
      {"logs web db/3f2a @",
       {"-f|--follow", "-n|--tail 20", "-n|--tail all", "--since 2h30m", "--since 2025-11-24",
        "--since 2025-11-24T15:04:05", "--since 2025-11-24T15:04:05Z", "--since 1763953966",
        "--until 10m", "--until 2025-11-24T15:04:05+02:00", "--utc", "-m|--machine m1"}},
      {"exec @ web", {}},
      {"exec @ web ls -l", {"-T|--no-tty", "-d|--detach", "--container 3f2a"}},
  };
}

std::vector<Habit> OtherHabits() {
  const Lines new_machine = {"-n|--name m1",
                             "-i|--ssh-key key",
                             "--public-ip auto",
                             "--public-ip none",
                             "--public-ip 203.0.113.10",
                             "--no-install",
                             "--no-caddy",
                             "--wg-endpoint 203.0.113.10:51820",
                             "--wg-port 51821",
                             "--wg-mtu 1380",
                             "-y|--yes"};
  const std::string machines = "-m|--machine m1";
  return {
      {"deploy @", {}},
      {"deploy web db @",
       {"-f|--file compose.yaml", "-p|--profile debug", "-y|--yes", "--recreate", "--skip-health",
        "--no-build", "--no-cache", "--build-arg A=1", "--build-pull"}},
      {"build @", {}},
      {"build web db @",
       {"-f|--file compose.yaml", "-p|--profile debug", "--build-arg A=1", "--no-cache", "--pull",
        "--check", "--deps", "--push", "--push-registry"}},
      {"build --push @", {machines}},
      {"proxy web 8080 @", {}},
      {"proxy web 9000:8080 @", {}},
      {"machine init root@203.0.113.10:2222 @",
       With(new_machine, {"-c|--context prod", "--network 10.210.0.0/16", "--no-dns"})},
      {"machine add 203.0.113.11 @", new_machine},
      {"machine ls @", {"-o json"}},
      {"machine rename m1 m2 @", {}},
      {"machine rm m1 @", {"--no-reset", "-y|--yes"}},
      {"machine update m1 @",
       {"--name m2", "--public-ip 203.0.113.10", "--wg-endpoint 203.0.113.10:51820"}},
      {"machine rtt @", {}},
      {"machine logs @", {machines}},
      {"ctx @", {}},
      {"ctx ls @", {}},
      {"ctx show @", {}},
      {"ctx use @", {}},
      {"ctx use prod @", {}},
      {"ctx connection @", {}},
      {"image ls @", {machines}},
      {"images @", {machines}},
      {"image push app:1 @", {machines, "--platform linux/amd64"}},
      {"volume create data @",
       {machines, "-d|--driver local", "-o|--opt type=tmpfs", "-l|--label a=b"}},
      {"volume inspect data @", {machines}},
      {"volume ls @", {machines, "-q|--quiet"}},
      {"volume rm data @", {machines, "-f|--force", "-y|--yes"}},
      {"caddy config @", {"-m|--machine one"}},
      {"caddy deploy @", {machines, "--caddyfile Caddyfile"}},
      {"caddy logs @", {machines}},
      {"dns reserve @", {}},
      {"dns release @", {}},
      {"dns show @", {}},
      {"wg show @", {}},
      {"version @", {"-o json"}},
  };
}

std::vector<Habit> AllHabits() {
  std::vector<Habit> habits = OtherHabits();
  for (const Habit& habit : ServiceHabits()) {
    habits.push_back(habit);
    habits.push_back({"service " + habit.line, habit.flags});
  }
  return habits;
}

// Returns each way to type the flag.
Lines Spellings(const std::string& flag) {
  const Lines parts = absl::StrSplit(flag, ' ');
  Lines spellings;
  for (const absl::string_view name : absl::StrSplit(parts[0], '|')) {
    spellings.push_back(absl::StrCat(name, flag.substr(parts[0].size())));
    if (parts.size() == 2 && name.size() > 2)
      spellings.push_back(absl::StrCat(name, "=", parts[1] == "''" ? "" : parts[1]));
  }
  if (flag == "-m|--machine m1") spellings.insert(spellings.end(), {"-m m1,m2", "-m m1 -m m2"});
  return spellings;
}

// Returns the parser's error for the line, or an empty string if the line is accepted.
std::string Objection(const Habit& habit, const std::string& flags) {
  Lines words = absl::StrSplit(absl::StrReplaceAll(habit.line, {{" @", " " + flags}}), ' ',
                               absl::SkipEmpty());
  std::ranges::replace(words, std::string("''"), std::string());
  std::istringstream in;
  std::ostringstream said;
  const bool taken = std::holds_alternative<Invocation>(
      ParseArguments(words, {.in = in, .out = said, .err = said}));
  return taken ? "" : "refused: " + said.str();
}

TEST(Uncloud, EveryCommandTakesEachOfItsFlags) {
  for (const Habit& habit : AllHabits()) {
    EXPECT_EQ(Objection(habit, ""), "") << habit.line;
    for (const std::string& flag : habit.flags) {
      for (const std::string& spelling : Spellings(flag))
        EXPECT_EQ(Objection(habit, spelling), "") << habit.line << ": " << spelling;
    }
  }
}

TEST(Uncloud, EveryCommandTakesTheSettingsAndNoUnknownFlag) {
  for (const Habit& habit : AllHabits()) {
    EXPECT_EQ(Objection(habit, "--connect root@203.0.113.10 -c prod --uncloud-config file"), "")
        << habit.line;
    EXPECT_THAT(Objection(habit, "--no-such-flag"), HasSubstr("unknown flag --no-such-flag"))
        << habit.line;
  }
  EXPECT_THAT(Objection({"volume prune @"}, ""), StartsWith("refused"));
}

// Two clusters, each with a service of its own name, and a config file that has both.
class UncloudSettings : public Cli {
 protected:
  UncloudSettings() {
    EXPECT_OK(other_cluster_->Publish("app:1"));
    EXPECT_EQ(Uc("run -y --project-name shop -n first app:1"), 0) << err_;
    environment_["UC_CONNECT"] = other_.connection().ToString();
    EXPECT_EQ(Uc("run -y --project-name shop -n second app:1"), 0) << err_;
    daemon_.Always("ControlServices", Reply::Of({}));
    // Only the other cluster gives this error, so it shows which cluster a command has reached.
    for (const char* call :
         {"GetHistory", "InspectService", "ControlServices", "PlaceOneOff", "ListProjectVolumes"}) {
      other_.Always(call, Reply::Error(absl::DataLossError("the other")));
    }
    environment_.erase("UC_CONNECT");
    folder_.Write(".config/uc/config.yaml", ConfigFile("first"));
    folder_.Write("other.yaml", ConfigFile("second"));
  }

  std::string ConfigFile(const std::string& current) const {
    return absl::StrCat("current_context: ", current, "\ncontexts:\n",
                        "  first: {connections: [{unix: ", folder_.path(),
                        "/none}, {unix: ", daemon_.connection().unix_socket, "}]}\n",
                        "  second: {connections: [{unix: ", other_.connection().unix_socket,
                        "}]}\n  remote:\n    connections:\n",
                        "      - {ssh: root@203.0.113.10, ssh_key_file: key, machine_id: abc}\n",
                        "      - {ssh_go: root@203.0.113.11}\n");
  }

  std::string Reached(const std::string& flags, const Environment& variables = {}) {
    const Environment before = environment_;
    for (const auto& [name, value] : variables) environment_[name] = value;
    const std::string service = Json("ls -o json " + flags).at(0).at("service");
    environment_ = before;
    return service;
  }

  std::unique_ptr<testing::Cluster> other_cluster_ = testing::Cluster::Start().value();
  ScriptedDaemon other_{folder_.path() + "/m2.sock", other_cluster_->connection()};
};

TEST_F(UncloudSettings, ChooseTheCluster) {
  const std::string first = daemon_.connection().ToString();
  const std::string second = other_.connection().ToString();
  const std::string file = folder_.path() + "/other.yaml";
  EXPECT_EQ(Reached(""), "first");
  for (const std::string& flags :
       Lines{"--connect " + second, "-c second", "--context second", "--config " + file,
             "--uncloud-config " + file, "--context first --connect " + second}) {
    EXPECT_EQ(Reached(flags), "second") << flags;
  }
  for (const std::string prefix : {"UC_", "UNCLOUD_"}) {
    EXPECT_EQ(Reached("", {{prefix + "CONNECT", second}}), "second") << prefix;
    EXPECT_EQ(Reached("", {{prefix + "CONTEXT", "second"}}), "second") << prefix;
    EXPECT_EQ(Reached("", {{prefix + "CONFIG", file}}), "second") << prefix;
  }
  EXPECT_EQ(Reached("", {{"UC_CONNECT", first}, {"UNCLOUD_CONNECT", second}}), "first");
  folder_.Write("xdg/uc/config.yaml", ConfigFile("second"));
  EXPECT_EQ(Reached("", {{"XDG_CONFIG_HOME", folder_.path() + "/xdg"}}), "second");
}

TEST_F(UncloudSettings, TakeEachFormOfConnectionButTcp) {
  for (const std::string target : {"root@203.0.113.10", "ssh://root@203.0.113.10:2222"}) {
    EXPECT_THAT(Json("ctx show -o json --connect " + target).dump(), HasSubstr("203.0.113.10"));
  }
  const nlohmann::json saved = Json("ctx show -o json -c remote").at("connections");
  ASSERT_EQ(saved.size(), 2);
  EXPECT_EQ(saved[0].at("machine_id"), "abc");
  EXPECT_THAT(saved[0].at("ssh_key_file").get<std::string>(), HasSubstr("key"));
  EXPECT_THAT(saved[1].at("address").get<std::string>(), HasSubstr("203.0.113.11"));
  EXPECT_EQ(Uc("ctx show --connect tcp://203.0.113.10:51000"), 1);
  EXPECT_THAT(err_, HasSubstr("authentication"));
}

TEST_F(UncloudSettings, ConfirmInAdvance) {
  EXPECT_EQ(Uc("run app:1"), 1);
  for (const std::string name : {"UC_AUTO_CONFIRM", "UNCLOUD_AUTO_CONFIRM"}) {
    environment_[name] = "true";
    EXPECT_EQ(Uc("run app:1"), 0) << name << err_;
    environment_.erase(name);
  }
}

TEST_F(UncloudSettings, TheFilesContextComesAfterTheFlagsAndCountsForItsOwnServices) {
  folder_.Write("compose.yaml", "name: shop\nx-context: second\nservices: {second: {image: a}}\n");
  const auto reaches_other = [&](const std::string& line) {
    Uc(line);
    return absl::StrContains(err_, "the other");
  };
  for (const std::string line :
       {"scale second 2", "scale second.shop 2", "service update second -e A=1", "inspect second",
        "stop second", "job run second true", "down", "down shop"}) {
    EXPECT_TRUE(reaches_other(line)) << line << ": " << err_;
    EXPECT_FALSE(reaches_other("-c first " + line)) << line;
  }
  for (const std::string line : {"scale first 2", "scale second.blog 2", "down blog"})
    EXPECT_FALSE(reaches_other(line)) << line;
  EXPECT_EQ(Uc("rm --dry-run second"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("Plan for shop on second"));
}

TEST_F(UncloudSettings, TheFilesContextCountsForItsProjectAndItsInactiveServices) {
  folder_.Write("compose.yaml",
                "name: shop\nx-context: second\n"
                "services: {second: {image: a}, debug: {image: a, profiles: [debug]}}\n");
  EXPECT_EQ(Uc("history debug"), 1);
  EXPECT_THAT(err_, HasSubstr("the other"));
  EXPECT_EQ(Json("ls --project-name shop -o json").at(0).at("service"), "second");
  EXPECT_EQ(Json("ls -o json").at(0).at("service"), "first");
}

TEST_F(UncloudSettings, FilesThatCannotBeReadAreNotPassedOverInSilence) {
  folder_.Write("compose.yaml", "name: shop\nx-context: second\nservices: [\n");
  EXPECT_EQ(Uc("stop first"), 0);
  EXPECT_THAT(err_, HasSubstr("cannot be read, so this goes to first"));
  for (const std::string line : {"stop first -c first", "ls"}) {
    EXPECT_EQ(Uc(line), 0);
    EXPECT_THAT(err_, ::testing::Not(HasSubstr("Compose"))) << line;
  }
}

}  // namespace
}  // namespace uc::cli
