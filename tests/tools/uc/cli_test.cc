#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/crypto.h"
#include "client/config.h"
#include "tests/tools/uc/cli_fixture.h"

namespace uc::cli {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

TEST_F(Cli, BadUsageExitsWithTwo) {
  for (const auto& [line, reason] : std::vector<std::pair<std::string, std::string>>{
           {"", "a command is required"},
           {"machine", "a command is required"},
           {"depoly", "unknown command \"depoly\""},
           {"deploy --recraete", "unknown flag --recraete"},
           {"deploy --timeout 30", "--timeout: \"30\" is not a time such as 90s"},
           {"deploy --timeout 0s", "above zero"},
           {"rollout status shop/0", "not a whole number from 1"},
           {"rollout attach /3", "project"},
           {"deploy --context= web", "the value is empty"},
           {"ls extra", "unexpected argument \"extra\""},
           {"ls ps", "unexpected argument \"ps\""},
           {"ls -o yaml", "not one of text, json"},
           {"rm", "SERVICE is required"},
           {"run", "IMAGE is required"},
           {"run -w /b app:1", "unknown flag -w"},
           {"run --replicas -1 app:1", "not a whole number"},
           {"run app:1 -y", "-y comes after the image"}}) {
    EXPECT_EQ(Uc(line), 2) << line;
    EXPECT_THAT(err_, HasSubstr(reason));
    EXPECT_THAT(out_, IsEmpty());
  }
  EXPECT_EQ(Uc("help machine init"), 0);
  EXPECT_THAT(out_, HasSubstr("--wg-endpoint"));
}

TEST_F(Cli, BadInputIsOneErrorAndChangesNothing) {
  for (const auto& [line, reason] : std::vector<std::pair<std::string, std::string>>{
           {"run -y App", "invalid image reference \"App\""},
           {"run -y nothing", "m1, m2, m3: manifest unknown"},
           {"run -y -p 80/htp app:1", "--publish: invalid port"},
           {"run -y --memory 1x app:1", "--memory"},
           {"run -y --cpu -1 app:1", "--cpu"},
           {"run -y -v ./here:/a app:1", "local files need a Compose file"},
           {"run -y -v data:/a:r0 app:1", "the options are ro"},
           {"run -y -v data app:1", "an absolute PATH"},
           {"run -y --caddyfile gone app:1", "--caddyfile"},
           {"run -y --ulimit nofile app:1", "--ulimit"},
           {"run -y --mode global --replicas 2 app:1", "global mode"},
           {"rm -y web", "there is no service \"web\""},
           {"dns set my_lab.test -y", "underscore"},
           {"machine update m1 -y --label a,b=1", "cannot be a label's key"},
           {"machine update m1 -y --label a=1 --label-rm a", "both set and removed"},
           {"image push app@" + app_digest_, "without a digest"},
           {"build -m m1", "pass that too"},
           {"ls --connect tcp://a:1", "no authentication"},
           {"--connect unix://" + folder_.path() + "/none ps", "is ucd running?"}}) {
    EXPECT_EQ(Uc(line), 1) << line;
    EXPECT_THAT(err_, HasSubstr(reason));
    EXPECT_EQ(std::count(err_.begin(), err_.end(), '\n'), 1) << err_;
    EXPECT_THAT(out_, IsEmpty());
  }
  EXPECT_EQ(daemon_.Count("Deploy"), 0);
}

TEST_F(Cli, OnlyAPathMayBeOtherThanUtf8) {
  environment_["TOKEN"] = "hunter2\xff";
  for (const auto& [line, error] : std::vector<std::pair<std::string, std::string>>{
           {"machine cordon m1 --reason caf\xe9", "--reason: not valid UTF-8"},
           {"machine rename m1 \xff -y", "NAME: not valid UTF-8"},
           {"volume ls -m m1,\xff", "--machine: not valid UTF-8"},
           {"job run web echo \xff", "the command is not valid UTF-8"},
           {"job run -e TOKEN web", "--env: not valid UTF-8"},
           {"service update web -y -e TOKEN", "--env: not valid UTF-8"}}) {
    EXPECT_EQ(Uc(line), 1) << line;
    EXPECT_EQ(err_, "Error: " + error + "\n");
  }
  daemon_.Once("StreamBackup", Reply::Of({"current: true"}));
  EXPECT_EQ(Uc("cluster backup caf\xe9"), 0) << err_;
}

TEST_F(Cli, AWebhookTakesAllOfItsInputOrNone) {
  input_ = "https://hooks.example.com/" + std::string(5000, 'x');
  EXPECT_EQ(Uc("webhook add --url-file -"), 1);
  EXPECT_EQ(err_, "Error: standard input: larger than the limit of 4096 bytes\n");
  EXPECT_EQ(Uc("webhook add --url-file - --secret-file -"), 1);
  EXPECT_THAT(err_, HasSubstr("only one of"));
}

TEST_F(Cli, AFailedReadIsNotTheEndOfTheInput) {
  std::istringstream in("hunter2");
  in.setstate(std::ios::badbit);
  std::ostringstream out;
  EXPECT_EQ(Main({"secret", "set", "key"}, {.in = in, .out = out, .err = out}), 1);
  EXPECT_EQ(out.str(), "Error: standard input could not be read\n");
}

TEST_F(Cli, RunTurnsItsFlagsIntoASpec) {
  environment_["TOKEN"] = "hunter2";
  ASSERT_EQ(Uc("service run -y -n web -p 80/http -e TOKEN -e A=[b,c] -e UNSET -m m1,m2 -m m3 -u 5 "
               "--replicas 0 --pull always --cpu 0.5 --memory 1.5g --shm-size 64MiB --privileged "
               "--ulimit nofile=5:9 --entrypoint= app:1 ls -y [a,b] --x="),
            0)
      << err_;
  EXPECT_EQ(Deployed().project(), "default");
  EXPECT_TRUE(Deployed().create_only());
  const v1::ServiceSpec& spec = Deployed().services(0);
  const v1::ContainerSpec& container = spec.container();
  EXPECT_EQ(spec.replicas(), 0);
  EXPECT_EQ(spec.pull_policy(), v1::PULL_POLICY_ALWAYS);
  EXPECT_THAT(spec.placement().machines(), ElementsAre("m1", "m2", "m3"));
  EXPECT_THAT(container.command().values(), ElementsAre("ls", "-y", "[a,b]", "--x="));
  EXPECT_TRUE(container.has_entrypoint() && container.entrypoint().values().empty());
  EXPECT_EQ(Environment(container.environment().begin(), container.environment().end()),
            (Environment{{"A", "[b,c]"}, {"TOKEN", "hunter2"}}));
  EXPECT_EQ(container.user(), "5");
  EXPECT_TRUE(container.privileged());
  EXPECT_EQ(container.resources().ShortDebugString(),
            "nano_cpus: 500000000 memory_bytes: 1610612736 shm_bytes: 67108864 "
            "ulimits { key: \"nofile\" value { soft: 5 hard: 9 } }");
  EXPECT_THAT(out_, HasSubstr("web  http://web.lab.test\n"));
  EXPECT_THAT(err_, HasSubstr("\"UNSET\" is not set"));
  EXPECT_THAT(out_ + err_, Not(HasSubstr("hunter2")));
  EXPECT_THAT(out_ + err_, Not(HasSubstr("\x1b")));

  ASSERT_EQ(Uc("run -y -n api -m m1 app:1 -- -y"), 0);
  EXPECT_THAT(err_, HasSubstr("api/1: ready on m1\n"));
  EXPECT_THAT(Deployed().services(0).container().command().values(), ElementsAre("-y"));
}

TEST_F(Cli, NothingChangesWithoutAYes) {
  input_ = "y\n";
  EXPECT_EQ(Uc("run -n web app:1"), 1);
  EXPECT_THAT(out_, HasSubstr("+ image: app:1@" + app_digest_));
  EXPECT_THAT(err_, HasSubstr("no terminal"));
  EXPECT_EQ(Uc("run -y --dry-run app:1"), 0);
  EXPECT_EQ(Answering("\n", "run app:1"), 1);
  EXPECT_EQ(Answering("", "run app:1"), 1);
  environment_["UNCLOUD_AUTO_CONFIRM"] = "perhaps";
  EXPECT_EQ(Answering("y\n", "run app:1"), 1);
  EXPECT_EQ(daemon_.Count("Deploy"), 0);

  environment_["UC_AUTO_CONFIRM"] = "true";
  EXPECT_EQ(Answering("", "run app:1"), 0);
  EXPECT_EQ(daemon_.Count("Deploy"), 1);
}

TEST_F(Cli, ATerminalGetsColourUnlessItSaysNo) {
  ASSERT_EQ(Answering(" Yes\n", "run app:1"), 0);
  EXPECT_THAT(out_, HasSubstr("\x1b[32m"));
  environment_["NO_COLOR"] = "1";
  ASSERT_EQ(Answering("y\n", "run app:1"), 0);
  EXPECT_THAT(out_ + err_, Not(HasSubstr("\x1b[0m")));
  EXPECT_THAT(err_, HasSubstr("\x1b[K"));
}

TEST_F(Cli, AChangedClusterMeansANewPlanAndANewQuestion) {
  const Reply changed = Reply::Error(absl::AbortedError("the plan changed"));
  daemon_.Once("Deploy", changed);
  EXPECT_EQ(Answering("y\nn\n", "run app:1"), 1);
  EXPECT_THAT(Json("ls -o json"), IsEmpty());

  daemon_.Once("Deploy", changed);
  ASSERT_EQ(Answering("y\ny\n", "run app:1"), 0);
  EXPECT_EQ(daemon_.Requests<v1::DeployRequest>("Deploy").at(1).deployment().services(0).name(),
            Deployed().services(0).name());

  daemon_.Always("Deploy", changed);
  EXPECT_EQ(Uc("run -y app:1"), 1);
  EXPECT_THAT(err_, HasSubstr("keeps changing"));
}

TEST_F(Cli, TheExitCodeTellsHowARolloutEnded) {
  daemon_.Once("Deploy", Reply::Of({"started { revision: 1 }", R"(
    outcome { result: RESULT_PAUSED failure: "web/1 exited 1" output: "boom\033[2J\n"
              standing: "Revision 1 stands." next: "Try again." })"}));
  EXPECT_EQ(Uc("run -y app:1"), 4);
  EXPECT_THAT(err_,
              ::testing::EndsWith(
                  "Error: web/1 exited 1\n  | boom\\x1b[2J\nRevision 1 stands.\nTry again.\n"));

  ASSERT_OK(cluster_->Publish("app:broken", {.exit_code = 1}));
  EXPECT_EQ(Uc("run -y -o json app:broken"), 3);
  EXPECT_EQ(json::parse(out_)["outcome"]["result"], "rolled_back");

  daemon_.Once("Deploy", Reply::Error(absl::InternalError("broken"), {"started { revision: 2 }"}));
  EXPECT_EQ(Uc("run -y app:1"), 4);
  EXPECT_THAT(err_, HasSubstr("goes on without this client"));
}

TEST_F(Cli, ListsAsJsonAndAsTables) {
  EXPECT_EQ(Json("ps --format json"), json::array());
  EXPECT_EQ(Json("service ls -o json"), json::array());
  EXPECT_EQ(Json("run -y -o json -n a -m m2 -p 80/http app:1")["outcome"]["revision"], 1);
  ASSERT_EQ(Uc("run -y -n b -m m1 --project-name shop db:1"), 0);

  const json first = Json("ps -s machine -o json").at(0);
  for (const auto& [key, value] : json::object_t{{"project", "shop"},
                                                 {"service", "b"},
                                                 {"machine", "m1"},
                                                 {"container_id", Sha256Hex("shop.b.1.r1")},
                                                 {"image", "db:1@" + db_digest_},
                                                 {"revision", 1},
                                                 {"state", "running"},
                                                 {"exit_code", nullptr}}) {
    EXPECT_EQ(first.at(key), value) << key;
  }
  EXPECT_EQ(Json("ls -o json")[0]["urls"], json::array({"http://a.lab.test"}));
  EXPECT_EQ(Json("ls --project-name shop -o json").size(), 1);
  EXPECT_EQ(Json("machine ls -o json")[0]["state"], "up");
  EXPECT_TRUE(Json("version -o json")["version"].is_string());
  ASSERT_EQ(Uc("ps"), 0);
  EXPECT_THAT(out_, HasSubstr("\ndefault  a/1      m2       running  "));
}

TEST_F(Cli, RebalanceMakesTheMovesThatItShowedThoughThePlanGoesStale) {
  ASSERT_EQ(Uc("run -y -n web app:1"), 0) << err_;
  const std::string to = Json("ps -o json")[0]["machine"] == "m2" ? "m3" : "m2";
  daemon_.Once("ProposeRebalance", Reply::Of({R"(
    deployments { project: "default" restore: "web" relocation {
      purpose: PURPOSE_REBALANCE replicas { key: "default.web.1.r1" value: "id-)" +
                                              to + "\" } } }"}));
  daemon_.Once("Deploy", Reply::Error(absl::AbortedError("the plan changed")));
  ASSERT_EQ(Uc("rebalance -y"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("move web/1 of default to " + to));
  EXPECT_EQ(Json("ps -o json")[0]["machine"], to);
}

TEST_F(Cli, RmNeedsAnUnambiguousName) {
  for (const char* service : {"-n web --project-name a", "-n web --project-name b", "-n ls"}) {
    ASSERT_EQ(Uc(std::string("run -y ") + service + " app:1"), 0);
  }
  EXPECT_EQ(Uc("rm -y ls web"), 1);
  EXPECT_THAT(err_, HasSubstr("say web.a or web.b"));
  EXPECT_EQ(Uc("rm ls"), 1);
  EXPECT_EQ(daemon_.Count("Deploy"), 3);
  EXPECT_EQ(Uc("rm ls web.a -y"), 0);
  const json left = Json("ls -o json");
  ASSERT_EQ(left.size(), 1);
  EXPECT_EQ(left[0]["project"], "b");
}

TEST_F(Cli, SetsAndShowsTheDomain) {
  EXPECT_EQ(Uc("dns set lab.test"), 0);
  EXPECT_EQ(Uc("dns set other.test"), 1);
  EXPECT_EQ(Json("dns show -o json")["domain"], "lab.test");
  EXPECT_EQ(Uc("dns set Apps.Example.com. -y"), 0);
  EXPECT_EQ(Uc("dns show"), 0);
  EXPECT_EQ(out_, "apps.example.com\n");
  EXPECT_EQ(RunWords({"dns", "set", "", "-y"}), 0);
  EXPECT_EQ(Json("dns show -o json")["domain"], "");
}

TEST_F(Cli, FormsAClusterAndKeepsItsContext) {
  environment_.erase("UC_CONNECT");
  // The two hosts pose as the machines of another cluster in memory.
  const auto prod = testing::Cluster::Start({.machines = 2}).value();
  ScriptedDaemon first(folder_.path() + "/first.sock", prod->connection());
  ScriptedDaemon second(folder_.path() + "/second.sock");
  for (const char* call : {"Describe", "Init"})
    first.Always(call, Reply::Of({"machine { id: 'id-m1' name: 'a' }"}));
  for (const char* call : {"Describe", "Join"})
    second.Always(call, Reply::Of({"machine { id: 'id-m2' name: 'b' }"}));
  first.Always("Admit", Reply::Of());
  const std::string init = "machine init unix://first.sock -n a --no-install --no-dns -c prod";
  EXPECT_EQ(Uc(init), 1);
  EXPECT_EQ(first.Count("Init"), 0);
  ASSERT_EQ(Uc(init + " -y --network 10.9.0.0/16 --public-ip none --wg-endpoint 10.0.0.1,10.0.0.2:5"
                      " --wg-port 7 --wg-mtu 1300 --no-caddy"),
            0)
      << err_;
  EXPECT_EQ(first.Requests<v1::InitRequest>("Init").at(0).ShortDebugString(),
            R"(options { name: "a" public_ip: "none" wireguard_endpoints: "10.0.0.1" )"
            R"(wireguard_endpoints: "10.0.0.2:5" wireguard_port: 7 wireguard_mtu: 1300 )"
            R"(no_ingress: true } network: "10.9.0.0/16")");
  ASSERT_EQ(Uc("machine add unix://second.sock -n b --no-install -y"), 0) << err_;
  EXPECT_EQ(second.Requests<v1::JoinRequest>("Join").at(0).options().name(), "b");
  EXPECT_EQ(Json("ctx show -o json")["connections"][1]["machine_id"], "id-m2");

  for (const char* call : {"Describe", "Init"})
    daemon_.Always(call, Reply::Of({"machine { id: 'id-another' }"}));
  ASSERT_EQ(Uc("machine init unix://m1.sock -y"), 0) << err_;
  EXPECT_EQ(Json("machine ls -o json").size(), 3);
  EXPECT_EQ(Json("-c prod machine ls -o json").size(), 2);
  EXPECT_EQ(Json("machine -c prod ls -o json").size(), 2);
  EXPECT_EQ(Json("machine ls -o json --context=prod").size(), 2);
  EXPECT_EQ(Uc("ctx use nowhere"), 1);
  EXPECT_EQ(Json("ctx ls -o json")[0]["current"], true);
  ASSERT_EQ(Uc("ctx use prod"), 0);
  ASSERT_EQ(Uc("ctx show"), 0);
  EXPECT_EQ(out_, "prod\n");
}

class TwoMachines : public Cli {
 protected:
  TwoMachines() {
    environment_.erase("UC_CONNECT");
    second_.Always("GetCluster", Reply::Of({"machine { id: 'id-m2' }"}));
    EXPECT_EQ(Uc("ctx add unix://m1.sock -n prod"), 0) << err_;
    EXPECT_EQ(Uc("ctx add unix://m2.sock -n prod"), 0) << err_;
  }

  // Scripts what a drain of m2 foresees, and how it ends.
  void ScriptDrain(const std::string& plan, const std::string& result) {
    daemon_.Always<v1::DrainRequest>("DrainMachine", [=](const v1::DrainRequest& request) {
      Reply reply = Reply::Of({"plan { machine: 'm2' " + plan + " }"});
      if (!request.dry_run()) reply.messages.push_back("result { machine: 'm2' " + result + " }");
      return reply;
    });
  }

  // Returns the drains that were not dry runs.
  std::vector<v1::DrainRequest> Drains() {
    auto drains = daemon_.Requests<v1::DrainRequest>("DrainMachine");
    std::erase_if(drains, [](const v1::DrainRequest& drain) { return drain.dry_run(); });
    return drains;
  }

  // Scripts a backup that is out of date, of a cluster in which m1 still is.
  void ScriptBackup() {
    daemon_.Always("StreamBackup",
                   Reply::Of({"backup { store { entries { key: 'machines/id-m1' } } }"}));
    daemon_.Always("Describe", Reply::Of({"machine { id: 'id-m1' } cluster {}"}));
  }

  ScriptedDaemon second_{folder_.path() + "/m2.sock", cluster_->connection()};
};

TEST_F(TwoMachines, RmDrainsFirstAndStopsIfLessMovesThanItShowed) {
  const std::string stays = "left { project: 'one' service: 'db' slot: 1 } volumes_left: 'data' ";
  const std::string web = " { project: 'one' service: 'web' slot: 2 detail: 'to m1' }";
  const std::string plan = stays + "moved" + web;
  ScriptDrain(plan, plan);
  daemon_.Always("RemoveMachine", Reply::Of({"was_reset: true"}));
  EXPECT_EQ(Uc("machine rm m2"), 1);
  EXPECT_THAT(out_,
              HasSubstr("To move off m2:\n  ~ web/2 of one: to m1\nTo stay on m2:\n  = db/1"));
  EXPECT_THAT(out_, HasSubstr("also loses the data"));
  EXPECT_TRUE(Drains().empty());

  for (const std::string& surprise : {"failed" + web, "volumes_left: 'more' moved" + web}) {
    ScriptDrain(plan, stays + surprise);
    EXPECT_EQ(Uc("machine rm m2 -y"), 4);
    EXPECT_EQ(daemon_.Count("RemoveMachine"), 0);
  }
  ScriptDrain("failed { volumes: 'data' }", "failed { volumes: 'data' }");
  EXPECT_EQ(Uc("machine rm m2 -y --move-volumes"), 4);
  EXPECT_THAT(out_, HasSubstr("! the volume data"));
  EXPECT_EQ(daemon_.Count("RemoveMachine"), 0);

  ScriptDrain(plan, plan);
  EXPECT_EQ(Uc("machine rm m2 -y"), 0);
  EXPECT_EQ(daemon_.Requests<v1::RemoveMachineRequest>("RemoveMachine").at(0).machine(), "id-m2");
  EXPECT_EQ(Json("ctx show -o json")["connections"].size(), 1);
}

TEST_F(TwoMachines, DrainAsksAndSaysByItsExitCodeWhetherAllHasMoved) {
  const std::string plan = "left { service: 'db' volumes: 'data' } down_on_shutdown: 'db.shop'";
  ScriptDrain(plan, plan);
  EXPECT_EQ(Uc("machine drain m2"), 1);
  EXPECT_EQ(Json("machine drain m2 --dry-run -o json")["drained"], false);
  EXPECT_EQ(Uc("machine drain m2 -y --timeout 0s"), 2);
  EXPECT_TRUE(Drains().empty());

  const json result =
      Json("machine drain m2 -y -o json --timeout 90s --reason disk --leave-replicas");
  EXPECT_EQ(result["drained"], true);
  EXPECT_EQ(result["left"][0]["volumes"], json::array({"data"}));
  EXPECT_EQ(Drains().at(0).timeout().seconds(), 90);
  EXPECT_EQ(Drains().at(0).reason(), "disk");

  EXPECT_EQ(Uc("machine drain m2 -y"), 4);
  EXPECT_THAT(out_, HasSubstr("Shutting m2 down takes down: db.shop\n"));
  EXPECT_THAT(out_, HasSubstr("uc machine drain m2 --leave-replicas\n"));
  EXPECT_EQ(Uc("machine drain m2 -y --leave-replicas"), 0);

  ScriptDrain(plan, "failed { service: 'web' detail: 'no room' }");
  EXPECT_EQ(Uc("machine drain m2 -y --leave-replicas"), 4);
  EXPECT_THAT(out_, HasSubstr("no room\nm2 is cordoned, and not drained"));
}

TEST_F(TwoMachines, WithoutQuorumTheWayOutIsRecover) {
  daemon_.Always("ListMachines", Reply::Of({R"(
    machines { machine { id: "id-m1" name: "m1" membership: MEMBERSHIP_ACTIVE } up: true }
    machines { machine { id: "id-m2" name: "m2" membership: MEMBERSHIP_ACTIVE } })"}));
  daemon_.Always("Recover", Reply::Of({"source: 'm1'"}));
  const auto recoveries = [&] { return daemon_.Requests<v1::RecoverRequest>("Recover"); };
  EXPECT_EQ(Uc("machine ls"), 0);
  EXPECT_THAT(err_, HasSubstr("uc cluster recover --lost m2\n"));

  EXPECT_EQ(Uc("cluster recover --lost a b,c --lost d"), 1);
  ASSERT_EQ(recoveries().size(), 1);
  EXPECT_TRUE(recoveries()[0].dry_run());
  EXPECT_THAT(recoveries()[0].lost(), ElementsAre("a", "b", "c", "d"));
  EXPECT_EQ(Uc("cluster recover --lost m2 -y"), 0);
  EXPECT_FALSE(recoveries().back().dry_run());
  EXPECT_THAT(out_, HasSubstr("uc machine rejoin m2"));

  daemon_.Once("Recover", Reply::Of({"source: 'm1'"}));
  daemon_.Once("Recover", Reply::Error(absl::UnavailableError("going down")));
  EXPECT_EQ(Uc("cluster recover --lost m2 -y"), 4);
}

TEST_F(TwoMachines, ABackupIsPrivateAndIsCheckedBeforeAnyHost) {
  ScriptBackup();
  ASSERT_EQ(Uc("cluster backup saved"), 0);
  EXPECT_THAT(err_, HasSubstr("recent changes may be missing"));
  EXPECT_EQ(std::filesystem::status(folder_.path() + "/saved").permissions(),
            std::filesystem::perms{0600});
  EXPECT_EQ(Uc("cluster restore saved unix://m1.sock -y"), 1);
  EXPECT_THAT(err_, HasSubstr("still in the cluster of this backup"));

  ASSERT_EQ(Uc("cluster backup -"), 0);
  folder_.Write("cut", out_.substr(0, out_.size() - 1));
  EXPECT_EQ(Uc("cluster restore cut unix://none -y"), 1);
  EXPECT_THAT(err_, HasSubstr("/cut: the backup is cut short"));
  EXPECT_EQ(Answering("", "cluster backup"), 1);
  EXPECT_THAT(out_, IsEmpty());
}

TEST_F(TwoMachines, ABackupsPassphraseComesFromAFileOrAPrompt) {
  ScriptBackup();
  folder_.Write("empty", "\n");
  folder_.Write("phrase", "sesame\n");
  EXPECT_EQ(Uc("cluster backup saved --passphrase-file empty"), 1);
  EXPECT_THAT(err_, HasSubstr("--passphrase-file: the passphrase is empty"));
  ASSERT_EQ(Uc("cluster backup saved --passphrase-file phrase"), 0);
  EXPECT_EQ(Uc("cluster restore saved unix://m1.sock -y"), 1);
  EXPECT_THAT(err_, HasSubstr("give --passphrase-file FILE"));
  // Only a backup that has been opened gets as far as the host.
  EXPECT_EQ(Answering("sesame\n", "cluster restore saved unix://m1.sock -y"), 1);
  EXPECT_THAT(err_, HasSubstr("still in the cluster of this backup"));
  EXPECT_EQ(Answering("one\nanother\n", "cluster backup saved --ask-passphrase"), 1);
  EXPECT_THAT(err_, HasSubstr("differ"));
}

TEST_F(TwoMachines, PicksAContextAndAConnectionByNumber) {
  ScriptedDaemon other(folder_.path() + "/other.sock");
  other.Always("GetCluster", Reply::Of({"machine { id: 'id-other' }"}));
  other.Always("ListMachines", Reply::Of({"machines { machine { id: 'id-other' } }"}));
  EXPECT_EQ(Uc("ctx add unix://other.sock -n prod"), 1);
  ASSERT_EQ(Uc("ctx add unix://other.sock"), 0);
  EXPECT_EQ(Uc("ctx"), 1);
  EXPECT_THAT(err_, HasSubstr("name a context: default, prod"));
  EXPECT_EQ(Answering("\n", "ctx use"), 1);
  EXPECT_EQ(Answering("0\n3\n2\n", "ctx"), 0);
  EXPECT_THAT(err_, HasSubstr("* 1) default\n  2) prod\n"));
  EXPECT_EQ(Answering("2\n", "ctx connection"), 0);
  EXPECT_EQ(Json("ctx show -o json")["connections"][0]["machine_id"], "id-m2");
  EXPECT_EQ(Uc("ctx connection elsewhere"), 1);
}

class Deploy : public Cli {
 protected:
  static constexpr char kProject[] = R"(name: shop
services:
  db:
    image: db:1
  web:
    image: app:${TAG:-1}
    x-ports: [80/http]
)";

  Deploy() { folder_.Write("compose.yaml", kProject); }
};

TEST_F(Deploy, ASecondTimeAsksNothingUntilPull) {
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  EXPECT_TRUE(Deployed().whole_project());
  EXPECT_THAT(out_, HasSubstr("Committed revision 1 of shop.\n  web  http://web.lab.test\n"));

  const std::string newer = cluster_->Publish("app:1").value();
  EXPECT_EQ(Uc("deploy"), 0);
  EXPECT_THAT(out_, HasSubstr("Nothing to do."));
  EXPECT_EQ(Json("deploy -o json")["outcome"]["result"], "unchanged");

  const json plan = Json("deploy --pull --dry-run --format json");
  EXPECT_EQ(plan["services"][1]["image"], "app:1@" + newer);
  EXPECT_TRUE(plan["outcome"].is_null());
  EXPECT_EQ(daemon_.Count("Deploy"), 1);
}

TEST_F(Deploy, TakesPullAloneOrWithAPolicy) {
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  const std::string newer = cluster_->Publish("app:1").value();
  const std::tuple<std::string, bool, v1::PullPolicy> cases[] = {
      {"--pull always", true, v1::PULL_POLICY_MISSING},
      {"--pull=always web", true, v1::PULL_POLICY_MISSING},
      {"--pull always web", true, v1::PULL_POLICY_MISSING},
      {"--pull web", true, v1::PULL_POLICY_MISSING},
      {"--pull=true", true, v1::PULL_POLICY_MISSING},
      {"--pull=false", false, v1::PULL_POLICY_MISSING},
      {"--pull missing", false, v1::PULL_POLICY_MISSING},
      {"--pull policy", false, v1::PULL_POLICY_MISSING},
      {"--pull never", false, v1::PULL_POLICY_NEVER},
  };
  for (const auto& [flags, pulls, policy] : cases) {
    ASSERT_EQ(Uc("deploy --dry-run " + flags), 0) << flags << err_;
    const v1::ServiceSpec& web = *Planned().services().rbegin();
    EXPECT_EQ(web.container().image(), "app:1@" + (pulls ? newer : app_digest_)) << flags;
    EXPECT_EQ(web.pull_policy(), policy) << flags;
  }
  EXPECT_EQ(Uc("deploy --pull=allways"), 1);
  EXPECT_THAT(err_, HasSubstr("is not one of always, missing, never, policy"));

  folder_.Write("compose.yaml", std::string(kProject) + "  never: {image: 'app:1'}\n");
  ASSERT_EQ(Uc("deploy --dry-run --pull never"), 0) << err_;
  ASSERT_EQ(Planned().services_size(), 1);
  EXPECT_EQ(Planned().services(0).container().image(), "app:1@" + newer);
}

TEST_F(Deploy, JobRunSendsAServiceWhoseProfileIsOffAndChangesNoOther) {
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  const std::string tools = R"(
  cache: {image: 'db:1', profiles: [tools]}
  tool: {image: 'app:1', profiles: [tools], ports: ['81:80'], depends_on: [web]}
  needy: {image: 'app:1', profiles: [tools], depends_on: [cache]}
)";
  folder_.Write("compose.yaml", kProject + tools);
  environment_["TAG"] = "2";
  cluster_->Publish("app:2").value();
  const auto deployed = [&] {
    std::vector<std::string> lines;
    for (const json& entry : Json("ls -o json"))
      lines.push_back(
          absl::StrCat(entry["service"].get<std::string>(), " ", entry["revision"].get<int>()));
    return absl::StrJoin(lines, ", ");
  };
  // The cluster in memory runs no command, so only the deploy before it is checked.
  Uc("job run tool true");
  EXPECT_EQ(out_, "");
  EXPECT_EQ(Deployed().services(0).replicas(), 0);
  EXPECT_TRUE(Deployed().services(0).ports().empty());
  EXPECT_EQ(deployed(), "db 1, tool 2, web 1");
  EXPECT_NE(Uc("job run needy true"), 0);
  EXPECT_THAT(err_, HasSubstr("-y"));
  Uc("job run -y needy true");
  EXPECT_EQ(deployed(), "cache 3, db 1, needy 3, tool 2, web 1");
  Uc("job run cache true");
  EXPECT_EQ(daemon_.Count("Deploy"), 3);
}

TEST_F(Deploy, TakesSomeServicesFromStandardInput) {
  const std::string newer = cluster_->Publish("app:2").value();
  folder_.Write("prod.env", "TAG=2\n");
  input_ = kProject;
  ASSERT_EQ(Uc("deploy -f - web --env-file prod.env --project-name other -y"), 0) << err_;
  EXPECT_EQ(Deployed().project(), "other");
  EXPECT_EQ(Deployed().spared_size(), 1);
  ASSERT_EQ(Deployed().services_size(), 1);
  EXPECT_EQ(Deployed().services(0).container().image(), "app:2@" + newer);

  EXPECT_EQ(Uc("deploy -y wbe"), 1);
  EXPECT_THAT(err_, HasSubstr("wbe"));
}

TEST_F(Deploy, GoesToTheFilesContext) {
  environment_.erase("UC_CONNECT");
  ASSERT_OK(UpdateConfig(folder_.path() + "/.config/uc/config.yaml", [&](Config& config) {
    config = {.current_context = "other",
              .contexts = {{"other", {}}, {"prod", {daemon_.connection()}}}};
    return absl::OkStatus();
  }));
  folder_.Write("compose.yaml", std::string(kProject) + "x-context: prod\n");
  EXPECT_EQ(Uc("deploy --dry-run"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("Plan for shop on prod"));
  EXPECT_EQ(Uc("deploy --dry-run -c other"), 1);
}

}  // namespace
}  // namespace uc::cli
