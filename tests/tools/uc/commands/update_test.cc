// Tests the commands that list, patch and roll back revisions, and the SDK calls that they make.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/revisions.h"
#include "tests/tools/uc/cli_fixture.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using testing::StatusIs;

constexpr char kUpdateStarted[] = "started { revision: 7 }";
constexpr char kUndoing[] = "leg { first_step: 99 undo: true }";
constexpr char kSame[] = "changed_at: 1 current {}";

std::string Ending(const std::string& result, const std::string& more = "") {
  return absl::StrCat("outcome { result: RESULT_", result, " revision: 7 ", more, "}");
}

class Updates : public Cli {
 protected:
  Updates() {
    EXPECT_EQ(Uc("run -y -n web -p 80/http app:1"), 0) << err_;
    EXPECT_EQ(Deployed().author().command(), "run");
    daemon_.Reset("Deploy");
  }

  // Scripts what the history of web says at each look. The last text stays.
  void Histories(const std::vector<std::string>& texts) {
    daemon_.Reset("GetHistory");
    for (const std::string& text : texts) {
      const Reply reply = Reply::Of({"project: 'default' service: 'web' revision: 1 " + text});
      daemon_.Once("GetHistory", reply);
      daemon_.Always("GetHistory", reply);
    }
  }

  // Replaces the containers of web.
  absl::StatusOr<ChangeReport> Update(ChangeOptions options, uint32_t replicas = 1) {
    Client client(
        {.connections = {daemon_.connection()}, .reconnect_window = absl::ZeroDuration()});
    v1::ServicePatch patch;
    patch.set_service("web");
    patch.set_replicas(replicas);
    options.force = true;
    return Revisions(client).Update("", patch, options);
  }

  // Returns the event that gives this state to the step of Update that unroutes the old replica.
  std::string Unrouting(const std::string& state) {
    const auto steps = Update({.dry_run = true}).value().plan.steps();
    const auto step = std::find_if(steps.begin(), steps.end(), [](const v1::Step& one) {
      return one.kind() == v1::Step::KIND_UNROUTE;
    });
    return absl::StrCat("progress { step: ", step - steps.begin(), " state: STATE_", state, " }");
  }
};

TEST_F(Updates, FlagsBecomeThePatch) {
  environment_["HERE"] = "local";
  input_ = "hunter2";
  ASSERT_EQ(Uc("secret set key"), 0) << err_;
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
      {"--from-revision 1", "from_revision: 1"},
      {"--image db:1", "image: \"db:1@" + db_digest_ + "\""},
  };
  for (const auto& [flags, expected] : cases) {
    ASSERT_EQ(Uc("service update web --dry-run " + flags), 0) << flags << err_;
    const v1::ServicePatch& patch = Planned().patches(0);
    EXPECT_THAT(patch.ShortDebugString(), HasSubstr(expected)) << flags;
    EXPECT_EQ(patch.base_revision(), 1);
    EXPECT_EQ(patch.has_replicas(), flags == "--replicas 0");
    EXPECT_FALSE(Planned().recreate());
  }
  ASSERT_EQ(Uc("service update web -y --force"), 0);
  EXPECT_TRUE(Deployed().recreate());
  EXPECT_EQ(Deployed().author().command(), "update");
  EXPECT_THAT(Deployed().author().user(), HasSubstr("@"));
  for (const auto& [command, count] : {std::pair("scale", 2), std::pair("service scale", 3)}) {
    ASSERT_EQ(Uc(absl::StrCat(command, " web -y ", count)), 0) << err_;
    EXPECT_EQ(Deployed().patches(0).replicas(), count);
    EXPECT_EQ(Deployed().author().command(), "scale");
  }
  ASSERT_EQ(Uc("rollback web --to 3 -y"), 0) << err_;
  EXPECT_EQ(Deployed().reversion().ShortDebugString(),
            "to_revision: 3 services: \"web\" base_revision: 4");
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
  EXPECT_EQ(daemon_.Count("Deploy"), 0);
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
    daemon_.Reset("Deploy");
    if (!script.empty()) daemon_.Once("Deploy", Reply::Of(script));
    EXPECT_EQ(Uc("service update web -y -o json --user x"), code) << result << err_;
    EXPECT_EQ(nlohmann::json::parse(out_)["result"], result);
    EXPECT_EQ(daemon_.Count("Deploy"), script.empty() ? 0 : 1) << result;
  }
  daemon_.Reset("GetHistory");
  EXPECT_EQ(Uc("scale api 2 -y"), 6);
  EXPECT_THAT(err_, HasSubstr("there is no service"));
}

TEST_F(Updates, AStalePlanIsMadeAgainOnlyIfTheServiceIsAsItWas) {
  daemon_.Once("Deploy", Reply::Error(absl::AbortedError("the cluster has changed")));
  Histories({kSame, kSame, "changed_at: 7 current {}"});
  EXPECT_EQ(Uc("service update web -y --user x"), 7);
  EXPECT_EQ(daemon_.Count("Deploy"), 1);

  daemon_.Once("Deploy", Reply::Error(absl::AbortedError("the cluster has changed")));
  daemon_.Reset("GetHistory");
  EXPECT_EQ(Uc("service update web -y --user x"), 0) << err_;
  EXPECT_EQ(daemon_.Count("Deploy"), 3);
  EXPECT_EQ(Deployed().patches(0).base_revision(), 1);
}

TEST_F(Updates, DrainingStartedReturnsAtTheFirstUnroutingOrAtTheEnd) {
  const std::string line = "service update web -y -o json --force --wait-until draining-started";
  daemon_.Once("Deploy", Reply::Of({kUpdateStarted, kUndoing, Ending("ROLLED_BACK")}));
  EXPECT_EQ(Uc(line), 3);
  daemon_.Once("Deploy", Reply::Of({kUpdateStarted, Ending("COMMITTED")}));
  EXPECT_EQ(Json(line)["outcome"]["result"], "committed");
  daemon_.Once("Deploy", Reply::Hang({kUpdateStarted, Unrouting("RUNNING"), Unrouting("DONE")}));
  const nlohmann::json report = Json(line);
  EXPECT_EQ(report["result"], "updated");
  EXPECT_TRUE(report["outcome"].is_null());
}

TEST_F(Updates, DrainingStartedWaitsForTheRoutesButNotForRequestsInFlight) {
  ChangeOptions options = {.wait_until = WaitUntil::kDrainingStarted,
                           .route_patience = absl::Hours(1)};
  daemon_.Once("Deploy",
               Reply::Of({kUpdateStarted, Unrouting("RUNNING"), kUndoing, Ending("ROLLED_BACK")}));
  EXPECT_EQ(Update(options).value().result, ChangeResult::kRolledBack);
  options.route_patience = absl::Milliseconds(1);
  daemon_.Once("Deploy", Reply::Hang({kUpdateStarted, Unrouting("RUNNING")}));
  EXPECT_EQ(Update(options).value().result, ChangeResult::kUpdated);
}

TEST_F(Updates, ATimeoutBeforeTheStartIsSeenRepeatsTheSameRequest) {
  daemon_.Once("Deploy", Reply::Error(absl::DeadlineExceededError("slow")));
  // A revision that the first request may have committed does not count as a change made elsewhere.
  Histories({kSame, kSame, "changed_at: 7 current {}"});
  EXPECT_EQ(Uc("service update web -y --user x"), 0) << err_;
  const auto sent = daemon_.Requests<v1::DeployRequest>("Deploy");
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[0].idempotency_key(), sent[1].idempotency_key());
}

TEST_F(Updates, DrainingStartedNeedsAnIngress) {
  ASSERT_EQ(Uc("run -y -n api -p 8080:80@host app:1"), 0) << err_;
  daemon_.Reset("Deploy");
  EXPECT_EQ(Uc("service update api -y --user x --wait-until draining-started"), 1);
  EXPECT_THAT(err_, HasSubstr("api.default has no ingress"));
  EXPECT_EQ(daemon_.Count("Deploy"), 0);
}

TEST_F(Updates, PrimaryRolledWaitsForTheOldReplicasAndTheFullCount) {
  const std::string ready = R"(
    replicas { replica { service: "web" phase: PHASE_ROUTED } status { state: STATE_RUNNING } })";
  daemon_.Once("ListReplicas", Reply::Of({ready + R"(
    replicas { replica { service: "web" phase: PHASE_LEAVING } status { state: STATE_STOPPING } })"}));
  daemon_.Once("ListReplicas", Reply::Of({ready}));
  std::vector<std::string> delays;
  ChangeOptions options = {.count_patience = absl::ZeroDuration()};
  options.on_delay = [&](const std::string& message) { delays.push_back(message); };
  ASSERT_OK_AND_ASSIGN(const ChangeReport report, Update(options, /*replicas=*/2));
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
  const absl::Status slow = absl::DeadlineExceededError("slow");
  for (int i = 0; i < 3; ++i) daemon_.Once("GetHistory", Reply::Error(slow));
  EXPECT_EQ(Update(options).value().result, ChangeResult::kUpdated);
  EXPECT_THAT(delays, ElementsAre(HasSubstr("slow; trying again in 1ms"), HasSubstr("in 3ms"),
                                  HasSubstr("in 5ms")));

  // A rollout that has started is followed again, and never started again.
  daemon_.Reset("Deploy");
  daemon_.Once("Deploy", Reply::Error(slow, {kUpdateStarted}));
  daemon_.Once("AttachRollout", Reply::Of({kUpdateStarted, Ending("ROLLED_BACK")}));
  EXPECT_EQ(Update(options).value().result, ChangeResult::kRolledBack);
  EXPECT_EQ(daemon_.Count("AttachRollout"), 1);
  EXPECT_EQ(daemon_.Count("Deploy"), 1);

  daemon_.Always("GetHistory", Reply::Error(slow));
  EXPECT_THAT(Update(options), StatusIs(absl::StatusCode::kDeadlineExceeded, "slow"));
  delays.clear();
  daemon_.Once("GetHistory", Reply::Error(absl::PermissionDeniedError("no")));
  EXPECT_THAT(Update(options), StatusIs(absl::StatusCode::kPermissionDenied, "no"));
  EXPECT_THAT(delays, IsEmpty());
}

TEST_F(Updates, HistoryIsATableOrJson) {
  daemon_.Always("GetHistory", Reply::Of({R"(
    project: 'default' service: 'web' revision: 6
    revisions { revision: 5 committed_at { seconds: 60 }
                author { user: 'u@h' command: 'deploy' git_commit: '0123456789abcdef' git_dirty: true }
                services { service: 'web' changed: true image: 'app:1' mode: MODE_REPLICATED replicas: 2 } }
    revisions { revision: 6 author { command: 'rollback' } reverts_to: 4 removed: 'web' })"}));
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
