// Tests the commands that list, patch and roll back revisions, and the SDK calls that they make.
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/revisions.h"
#include "google/protobuf/text_format.h"
#include "tests/tools/uc/cli_fixture.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using testing::Events;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using testing::StatusIs;

constexpr char kUpdateStarted[] = "started { revision: 7 }";
constexpr char kUndoing[] = "leg { first_step: 3 undo: true }";
constexpr char kUnrouting[] = "progress { step: 1 state: STATE_RUNNING }";
constexpr char kUnrouted[] = "progress { step: 1 state: STATE_DONE }";
constexpr char kSame[] = "changed_at: 5 current {}";

std::string Ending(const std::string& result, const std::string& more = "") {
  return absl::StrCat("outcome { result: RESULT_", result, " revision: 7 ", more, "}");
}

class Updates : public Cli {
 protected:
  Updates() {
    EXPECT_EQ(Uc("run -y -n web -p 80/http app:1"), 0) << err_;
    EXPECT_EQ(Deployed().author().command(), "run");
    daemon_.revision = 6;
    daemon_.deploys.clear();
    Histories({kSame});
  }

  void Histories(const std::vector<std::string>& texts) {
    daemon_.histories.clear();
    for (const std::string& text : texts) {
      v1::History history;
      ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
          "project: 'default' service: 'web' revision: 6 " + text, &history));
      daemon_.histories.emplace_back(history);
    }
  }

  absl::StatusOr<ChangeReport> Update(const ChangeOptions& options) {
    Client client(
        {.connections = {daemon_.connection()}, .reconnect_window = absl::ZeroDuration()});
    v1::ServicePatch patch;
    patch.set_service("web");
    return Revisions(client).Update("", patch, options);
  }
};

TEST_F(Updates, FlagsBecomeThePatch) {
  environment_["HERE"] = "local";
  const auto set = [](const std::string& edits, const std::string& key, const std::string& value) {
    return absl::StrCat(edits, " { set { key: \"", key, "\" value: \"", value, "\" } }");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"--env A=1=2,3", set("environment", "A", "1=2,3")},
      {"-e A=1 -e A=2", set("environment", "A", "2")},
      {"--env HERE", set("environment", "HERE", "local")},
      {"--env A=", "environment { remove: \"A\" }"},
      {"--env=A=", "environment { remove: \"A\" }"},
      {"--env A=1 --env A=", "environment { remove: \"A\" }"},
      {"--env-empty A", set("environment", "A", "")},
      {"--secret A=key", set("secret_environment", "A", "key")},
      {"--secret A=", "secret_environment { remove: \"A\" }"},
      {"--log-opt tag=x", set("log_options", "tag", "x")},
      {"--log-opt tag=", "log_options { remove: \"tag\" }"},
      {"--log-opt-empty tag", set("log_options", "tag", "")},
      {"--log-secret token=key", set("log_secret_options", "token", "key")},
      {"--log-secret token=", "log_secret_options { remove: \"token\" }"},
      {"--log-driver syslog", "log_driver: \"syslog\""},
      {"--log-driver=", "log_driver: \"\""},
      {"--user 1:2", "user: \"1:2\""},
      {"--replicas 0", "replicas: 0"},
      {"--from-revision 3", "from_revision: 3"},
      {"--image db:1", "image: \"db:1@" + testing::Digest('2') + "\""},
  };
  for (const auto& [flags, expected] : cases) {
    ASSERT_EQ(Uc("service update web -y " + flags), 0) << flags << err_;
    const v1::ServicePatch& patch = Deployed().patches(0);
    EXPECT_THAT(patch.ShortDebugString(), HasSubstr(expected)) << flags;
    EXPECT_EQ(patch.base_revision(), 6);
    EXPECT_EQ(patch.has_replicas(), flags == "--replicas 0");
    EXPECT_FALSE(Deployed().recreate());
  }
  ASSERT_EQ(Uc("service update web -y --force"), 0);
  EXPECT_TRUE(Deployed().recreate());
  EXPECT_EQ(Deployed().author().command(), "update");
  EXPECT_THAT(Deployed().author().user(), HasSubstr("@"));
  for (const std::string command : {"scale", "service scale"}) {
    ASSERT_EQ(Uc(command + " web 1 -y"), 0) << err_;
    EXPECT_EQ(Deployed().patches(0).replicas(), 1);
    EXPECT_EQ(Deployed().author().command(), "scale");
  }
  ASSERT_EQ(Uc("rollback web --to 3 -y"), 0) << err_;
  EXPECT_EQ(Deployed().reversion().ShortDebugString(),
            "to_revision: 3 services: \"web\" base_revision: 6");
}

TEST_F(Updates, BadInputChangesNothingAndRepeatsNoValue) {
  const std::tuple<std::string, int, std::string> cases[] = {
      {"service update web -y --env hunter2", 1, "--env: give KEY=VALUE"},
      {"service update web -y --env =hunter2", 1, "--env: give KEY=VALUE"},
      {"service update web -y --env A=hunter2\xff", 1, "not valid UTF-8"},
      {"service update web -y --env A=hunter2 --env-empty A", 1, "is given a value"},
      {"service update web -y --secret A=hunter2!", 1, "give the name of a secret"},
      {"service update web -y --log-opt hunter2", 1, "--log-opt: give KEY=VALUE"},
      {"service update web -y --image UPPER", 1, "--image"},
      {"service update web -y --image missing:1", 1, "missing:1"},
      {"service update web -y --pull", 1, "needs --image"},
      {"service update web --user x", 1, "pass -y"},
      {"service update web -y --wait-until soon", 2, "is not one of"},
      {"service update web -y --from-revision 0", 2, "from 1"},
      {"scale web -y", 2, "REPLICAS"},
      {"scale web many -y", 2, "whole number"},
      {"diff", 2, "FROM"},
      {"rollback --to last", 2, "from 1"},
  };
  for (const auto& [line, code, message] : cases) {
    EXPECT_EQ(Uc(line), code) << line;
    EXPECT_THAT(err_, HasSubstr(message)) << line;
    EXPECT_THAT(err_, Not(HasSubstr("hunter2"))) << line;
  }
  EXPECT_THAT(daemon_.deploys, IsEmpty());
}

TEST_F(Updates, EachOutcomeHasItsNameAndExitCode) {
  const std::string changed = "changed_at: 7 current {}";
  const struct {
    std::string result;
    int code;
    std::vector<std::string> histories;
    std::vector<std::string> script;
  } cases[] = {
      {"updated", 0, {kSame}, {kUpdateStarted, Ending("COMMITTED")}},
      {"no_such_service", 6, {""}, {}},
      {"no_such_service", 6, {kSame, "changed_at: 7"}, {}},
      {"changed_elsewhere", 7, {kSame, changed}, {}},
      {"changed_elsewhere", 7, {kSame, absl::StrCat(kSame, " paused: 7")}, {}},
      {"updated", 0, {absl::StrCat(kSame, " paused: 7")}, {kUpdateStarted, Ending("COMMITTED")}},
      {"deleted_after_update",
       8,
       {kSame, kSame, "changed_at: 8"},
       {kUpdateStarted, Ending("COMMITTED")}},
      {"image_unavailable", 1, {kSame}, {kUpdateStarted, Ending("ABANDONED")}},
      {"rolled_back", 3, {kSame}, {kUpdateStarted, kUndoing, Ending("ROLLED_BACK")}},
      {"rollback_failed", 4, {kSame}, {kUpdateStarted, kUndoing, Ending("PAUSED")}},
      {"rollback_failed", 4, {kSame}, {kUpdateStarted, Ending("PAUSED", "held: 'web'")}},
      {"paused", 4, {kSame}, {kUpdateStarted, Ending("PAUSED")}},
  };
  for (const auto& [result, code, histories, script] : cases) {
    Histories(histories);
    daemon_.deploys.clear();
    if (!script.empty()) daemon_.scripts = {Events(script)};
    EXPECT_EQ(Uc("service update web -y -o json --user x"), code) << result << err_;
    EXPECT_EQ(nlohmann::json::parse(out_)["result"], result);
    EXPECT_EQ(daemon_.deploys.size(), script.empty() ? 0 : 1) << result;
  }
  daemon_.histories = {absl::NotFoundError("there is no service")};
  EXPECT_EQ(Uc("scale api 2 -y"), 6);
  EXPECT_THAT(err_, HasSubstr("there is no service"));
}

TEST_F(Updates, AStalePlanIsMadeAgainOnlyIfTheServiceIsAsItWas) {
  daemon_.deploy_faults = {{absl::AbortedError("the cluster has changed")}};
  Histories({kSame, kSame, "changed_at: 7 current {}"});
  EXPECT_EQ(Uc("service update web -y --user x"), 7);
  EXPECT_EQ(daemon_.deploys.size(), 1);

  daemon_.deploy_faults = {{absl::AbortedError("the cluster has changed")}};
  Histories({kSame});
  EXPECT_EQ(Uc("service update web -y --user x"), 0) << err_;
  EXPECT_EQ(daemon_.deploys.size(), 3);
  EXPECT_EQ(Deployed().patches(0).base_revision(), 6);
}

TEST_F(Updates, DrainingStartedReturnsAtTheFirstUnroutingOrAtTheEnd) {
  const std::string line = "service update web -y -o json --wait-until draining-started";
  daemon_.scripts = {Events({kUpdateStarted, kUndoing, Ending("ROLLED_BACK")})};
  EXPECT_EQ(Uc(line), 3);
  daemon_.scripts = {Events({kUpdateStarted, Ending("COMMITTED")})};
  EXPECT_EQ(Json(line)["outcome"]["result"], "committed");
  daemon_.stall = true;
  daemon_.scripts = {Events({kUpdateStarted, kUnrouting, kUnrouted})};
  const nlohmann::json report = Json(line);
  EXPECT_EQ(report["result"], "updated");
  EXPECT_TRUE(report["outcome"].is_null());
}

TEST_F(Updates, DrainingStartedWaitsForTheRoutesButNotForRequestsInFlight) {
  ChangeOptions options = {.wait_until = WaitUntil::kDrainingStarted,
                           .route_patience = absl::Hours(1)};
  daemon_.scripts = {Events({kUpdateStarted, kUnrouting, kUndoing, Ending("ROLLED_BACK")})};
  EXPECT_EQ(Update(options).value().result, ChangeResult::kRolledBack);
  options.route_patience = absl::Milliseconds(1);
  daemon_.stall = true;
  daemon_.scripts = {Events({kUpdateStarted, kUnrouting})};
  EXPECT_EQ(Update(options).value().result, ChangeResult::kUpdated);
}

TEST_F(Updates, ATimeoutBeforeTheStartIsSeenRepeatsTheSameRequest) {
  daemon_.deploy_faults = {{absl::DeadlineExceededError("slow")}};
  // A revision that the first request may have committed does not count as a change made elsewhere.
  Histories({kSame, kSame, "changed_at: 7 current {}"});
  EXPECT_EQ(Uc("service update web -y --user x"), 0) << err_;
  ASSERT_EQ(daemon_.deploys.size(), 2);
  EXPECT_EQ(daemon_.deploys[0].idempotency_key(), daemon_.deploys[1].idempotency_key());
}

TEST_F(Updates, DrainingStartedNeedsAnIngress) {
  daemon_.projects["default"]["web"].mutable_ports(0)->set_mode(v1::PortSpec::MODE_HOST);
  EXPECT_EQ(Uc("service update web -y --user x --wait-until draining-started"), 1);
  EXPECT_THAT(err_, HasSubstr("web.default has no ingress"));
  EXPECT_THAT(daemon_.deploys, IsEmpty());
}

TEST_F(Updates, PrimaryRolledWaitsForTheOldReplicasAndTheFullCount) {
  v1::ListReplicasResponse::Entry& old = daemon_.more_replicas.emplace_back();
  old.mutable_replica()->set_service("web");
  old.mutable_replica()->set_phase(v1::Replica::PHASE_LEAVING);
  old.mutable_status()->set_state(v1::ReplicaStatus::STATE_STOPPING);
  daemon_.projects["default"]["web"].set_replicas(2);
  std::vector<std::string> delays;
  ChangeOptions options = {.count_patience = absl::ZeroDuration()};
  options.on_delay = [&](const std::string& message) {
    delays.push_back(message);
    daemon_.more_replicas.clear();
  };
  ASSERT_OK_AND_ASSIGN(const ChangeReport report, Update(options));
  EXPECT_THAT(delays, ElementsAre("waiting for the old replicas to stop"));
  EXPECT_EQ(report.result, ChangeResult::kShortOfReplicas);
  EXPECT_THAT(report.message, HasSubstr("only 1 of the 2 replicas"));
}

TEST_F(Updates, TransientErrorsAreRetriedWithTheCallersBackoff) {
  std::vector<std::string> delays;
  ChangeOptions options = {.backoff = {.attempts = 4,
                                       .first = absl::Milliseconds(1),
                                       .factor = 3,
                                       .longest = absl::Milliseconds(5)}};
  options.on_delay = [&](const std::string& message) { delays.push_back(message); };
  daemon_.histories.insert(daemon_.histories.begin(), 3, absl::DeadlineExceededError("slow"));
  EXPECT_EQ(Update(options).value().result, ChangeResult::kUpdated);
  EXPECT_THAT(delays, ElementsAre(HasSubstr("slow; trying again in 1ms"), HasSubstr("in 3ms"),
                                  HasSubstr("in 5ms")));

  // A rollout that has started is followed again, and never started again.
  daemon_.deploys.clear();
  daemon_.deploy_faults = {{absl::DeadlineExceededError("slow"), /*after_start=*/true}};
  daemon_.scripts = {Events({kUpdateStarted, Ending("ROLLED_BACK")})};
  EXPECT_EQ(Update(options).value().result, ChangeResult::kRolledBack);
  EXPECT_EQ(daemon_.attachments.size(), 1);
  EXPECT_EQ(daemon_.deploys.size(), 1);

  daemon_.histories.insert(daemon_.histories.begin(), 4, absl::DeadlineExceededError("slow"));
  EXPECT_THAT(Update(options), StatusIs(absl::StatusCode::kDeadlineExceeded, "slow"));
  delays.clear();
  daemon_.histories.push_front(absl::PermissionDeniedError("no"));
  EXPECT_THAT(Update(options), StatusIs(absl::StatusCode::kPermissionDenied, "no"));
  EXPECT_THAT(delays, IsEmpty());
}

TEST_F(Updates, HistoryIsATableOrJson) {
  Histories({R"(
    revisions { revision: 5 committed_at { seconds: 60 }
                author { user: 'u@h' command: 'deploy' git_commit: '0123456789abcdef' git_dirty: true }
                services { service: 'web' changed: true image: 'app:1' mode: MODE_REPLICATED replicas: 2 } }
    revisions { revision: 6 author { command: 'rollback' } reverts_to: 4 removed: 'web' })"});
  ASSERT_EQ(Uc("history"), 0) << err_;
  EXPECT_THAT(out_, ::testing::ContainsRegex(
                        "5 +1970-01-01T00:01:00Z +u@h +deploy +0123456789ab.dirty +web +2 +app:1\n"
                        "6 \\(current\\)[ -]+rollback to 4[ -]+web +removed"));
  const nlohmann::json list = Json("history web -o json");
  EXPECT_EQ(list[0]["git_commit"], "0123456789abcdef");
  EXPECT_EQ(list[0]["services"][0]["replicas"], 2);
  EXPECT_EQ(list[1]["current"], true);
  EXPECT_TRUE(list[1]["time"].is_null());
}

}  // namespace
}  // namespace uc::cli
