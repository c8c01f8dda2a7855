// Tests patches, reversions and history, through the real deployer.
#include <future>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/notification.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/revisions/history.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "machine/deploy/rollout/deployer.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Code = absl::StatusCode;
using Outcome = v1::Outcome;

template <typename Message>
Message Merged(const std::string& text, Message message = {}) {
  UC_CHECK(google::protobuf::TextFormat::MergeFromString(text, &message));
  return message;
}

std::string Image(int version) { return MakeSpec({.version = version}).container().image(); }

// Returns a deployment of the services, with the text-format fields in `more` merged into the
// first.
v1::Deployment Shop(const std::vector<Sketch>& services, const std::string& more = "") {
  v1::Deployment deployment = MakeDeployment(services);
  *deployment.mutable_services(0) = Merged(more, deployment.services(0));
  return deployment;
}

v1::Deployment Patch(const std::string& patch, const std::string& more = "") {
  return Merged<v1::Deployment>(
      absl::StrCat("project: 'shop' patches { service: 'web' ", patch, " } ", more));
}

v1::Deployment Revert(const std::string& reversion = "") {
  return Merged<v1::Deployment>(absl::StrCat("project: 'shop' reversion { ", reversion, " }"));
}

class Revisions : public ::testing::Test {
 protected:
  Revisions() { UC_CHECK(session_.TryLock(".opened").ok()); }

  absl::StatusOr<Outcome> Deploy(const v1::Deployment& deployment) {
    UC_ASSIGN_OR_RETURN(const v1::Plan plan, deployer_.MakePlan(deployment));
    v1::DeployRequest request;
    *request.mutable_deployment() = deployment;
    request.set_plan_hash(plan.hash());
    request.set_idempotency_key(absl::StrCat(++keys_));
    Outcome outcome;
    const auto send = [&](const v1::DeployEvent& event) {
      outcome = event.outcome();
      if (event.has_waiting()) waiting_.Notify();
    };
    UC_RETURN_IF_ERROR(deployer_.Deploy(request, {send, [] { return false; }}));
    return outcome;
  }

  void Commit(const v1::Deployment& deployment) {
    ASSERT_OK_AND_ASSIGN(const Outcome outcome, Deploy(deployment));
    ASSERT_EQ(outcome.result(), Outcome::RESULT_COMMITTED) << outcome.DebugString();
  }

  std::string Notices(const v1::Deployment& deployment) {
    const v1::Plan plan = deployer_.MakePlan(deployment).value();
    std::string text;
    for (const v1::Notice& notice : plan.notices())
      absl::StrAppend(&text, notice.service(), ": ", notice.message(), "\n");
    return text;
  }

  v1::ServiceSpec Spec(const std::string& service = "web") {
    const store::ClusterView view = cluster_.View();
    const v1::ServiceSpec* spec =
        revisions::SpecIn(view, "shop", view.projects.Get("shop"), service);
    return spec == nullptr ? v1::ServiceSpec() : *spec;
  }

  absl::StatusOr<v1::History> History(const std::string& request = "") {
    return revisions::GetHistory(cluster_.View(), Merged<v1::HistoryRequest>(request));
  }

  std::vector<uint64_t> Numbers(const std::string& request = "") {
    const v1::History history = History(request).value();
    std::vector<uint64_t> numbers;
    for (const v1::Revision& one : history.revisions()) numbers.push_back(one.revision());
    return numbers;
  }

  void SetSecret(const std::string& name, const std::string& value) {
    v1::SecretRecord record;
    record.set_value(value);
    cluster_.Put(store::keys::kSecrets + name, record);
  }

  void Keep(uint32_t revisions) {
    v1::ClusterSettings settings = cluster_.View().settings.Get("");
    settings.mutable_policy()->set_revisions_kept(revisions);
    cluster_.Put(store::keys::kSettings, settings);
  }

  void Break(const std::string& replica) {
    peers_.ScriptStart(replica, Merged<v1::CommandResult>("failure: 'exited with code 1'"));
  }

  FakeCluster cluster_{2};
  FakePeers peers_;
  std::atomic<int> keys_ = 0;
  absl::Notification waiting_;
  store::Session session_{*cluster_.mirror, "id-m1"};
  rollout::Deployer deployer_{*cluster_.mirror, session_, peers_};
};

std::string Set(const std::string& edits, const std::string& key, const std::string& value) {
  return absl::StrCat(edits, " { set { key: '", key, "' value: '", value, "' } } ");
}

std::string Entry(const std::string& map, const std::string& key, const std::string& value) {
  return absl::StrCat(map, " { key: '", key, "' value: '", value, "' } ");
}

// Returns the settings that a patch can change, as text.
std::string Settings(const v1::ServiceSpec& spec) {
  const v1::ContainerSpec& container = spec.container();
  std::map<std::string, std::string> all = {{"driver", container.logging().driver()},
                                            {"user", container.user()},
                                            {"replicas", absl::StrCat(spec.replicas())}};
  for (const auto& [key, value] : container.environment()) all["env." + key] = value;
  for (const auto& [key, name] : container.secret_environment()) all["env." + key] += "<" + name;
  for (const auto& [key, value] : container.logging().options()) all["log." + key] = value;
  for (const auto& [key, name] : container.logging().secret_options())
    all["log." + key] += "<" + name;
  return absl::StrJoin(all, " ", absl::PairFormatter("="));
}

TEST_F(Revisions, APatchChangesWhatItNamesAndNothingElse) {
  SetSecret("s", "old");
  Commit(Shop(
      {{"web", 2}},
      absl::StrCat("container { user: 'app' working_dir: '/srv' ", Entry("environment", "A", "1"),
                   Entry("secret_environment", "S", "s"), "logging { driver: 'local' ",
                   Entry("options", "o", "1"), Entry("secret_options", "t", "s"), "} }")));
  SetSecret("s", "new");
  const v1::ServiceSpec first = Spec();
  const std::string before = Settings(first);
  ASSERT_EQ(before, "driver=local env.A=1 env.S=old<s log.o=1 log.t=old<s replicas=2 user=app");
  Keep(100);

  const struct {
    std::string patch, was, is;
  } cases[] = {
      {Set("environment", "A", "2"), "env.A=1", "env.A=2"},
      {Set("environment", "A", ""), "env.A=1", "env.A="},
      {Set("environment", "B", "x=y"), "env.A=1", "env.A=1 env.B=x=y"},
      {"environment { remove: 'A' }", "env.A=1 ", ""},
      {"environment { remove: 'S' }", "env.S=old<s ", ""},
      {"secret_environment { remove: 'S' }", "env.S=old<s ", ""},
      {Set("environment", "S", "plain"), "env.S=old<s", "env.S=plain"},
      {Set("secret_environment", "A", "s") + "environment { remove: 'A' }", "env.A=1",
       "env.A=new<s"},
      {Set("secret_environment", "S", "s"), "env.S=old<s", "env.S=new<s"},
      {Set("log_options", "o", "2"), "log.o=1", "log.o=2"},
      {"log_options { remove: 'o' }", "log.o=1 ", ""},
      {Set("log_secret_options", "o", "s"), "log.o=1", "log.o=new<s"},
      {"log_secret_options { remove: 't' }", "log.t=old<s ", ""},
      {"log_driver: 'syslog'", "driver=local", "driver=syslog"},
      {"log_driver: ''", "driver=local", "driver="},
      {"user: '1000:1000'", "user=app", "user=1000:1000"},
      {"user: ''", "user=app", "user="},
      {"replicas: 3", "replicas=2", "replicas=3"},
      {"replicas: 0", "replicas=2", "replicas=0"},
  };
  for (const auto& [patch, was, is] : cases) {
    SCOPED_TRACE(patch);
    ASSERT_OK(Deploy(Revert("to_revision: 1 old_secrets: true")));
    Commit(Patch(patch, "recreate: true"));
    EXPECT_EQ(Settings(Spec()), std::string(before).replace(before.find(was), was.size(), is));
    EXPECT_EQ(Spec().container().working_dir(), "/srv");
    EXPECT_EQ(Spec().container().image(), first.container().image());
  }
  Commit(Patch(absl::StrCat("image: '", Image(2), "' platforms: 'linux/arm64'")));
  EXPECT_EQ(Spec().container().image(), Image(2));
  EXPECT_THAT(Spec().placement().platforms(), ElementsAre("linux/arm64"));
  EXPECT_EQ(Spec().replicas(), 0);
  Commit(Patch("from_revision: 1"));
  EXPECT_EQ(Settings(Spec()), absl::StrReplaceAll(before, {{"old<", "new<"}}));
}

TEST_F(Revisions, RefusesWhatCannotBeDoneAndChangesNothing) {
  Commit(Shop({{"agent", kGlobal}}));
  Commit(Shop({{"web"}}));
  const struct {
    v1::Deployment deployment;
    Code code;
    std::string message;
  } cases[] = {
      {Patch("service: 'api'"), Code::kNotFound, "has no service"},
      {Patch("service: 'agent' replicas: 2"), Code::kInvalidArgument, "global mode"},
      {Patch("replicas: 1001"), Code::kInvalidArgument, "replicas"},
      {Patch("image: 'app:2'"), Code::kInvalidArgument, "no digest"},
      {Patch(Set("environment", "A=B", "1")), Code::kInvalidArgument, "name cannot"},
      {Patch(Set("secret_environment", "A", "s")), Code::kNotFound, "has no secret s"},
      {Patch(Set("environment", "A", "1") + Set("secret_environment", "A", "s")),
       Code::kInvalidArgument, "both a value and a secret"},
      {Patch("from_revision: 9"), Code::kNotFound, "it keeps 1, 2"},
      {Patch("from_revision: 1"), Code::kNotFound, "revision 1 of shop has no service"},
      {Patch("base_revision: 1"), Code::kFailedPrecondition, "changed by revision 2"},
      {Patch("base_revision: 9"), Code::kNotFound, "no revision 9"},
      {Patch("", "patches { service: 'web' }"), Code::kInvalidArgument, "patched twice"},
      {Patch("", "remove: 'agent'"), Code::kInvalidArgument, "all that a deployment does"},
      {Revert("to_revision: 9"), Code::kNotFound, "it keeps 1, 2"},
      {Revert("base_revision: 1"), Code::kFailedPrecondition, "changed by revision 2"},
      {Revert("services: 'web'"), Code::kFailedPrecondition, "nothing to go back to"},
      {Revert("services: 'web' to_revision: 1"), Code::kNotFound, "has no service"},
  };
  for (const auto& [deployment, code, message] : cases)
    EXPECT_THAT(Deploy(deployment), StatusIs(code, message)) << deployment.DebugString();
  EXPECT_THAT(Numbers(), ElementsAre(1, 2));
}

TEST_F(Revisions, APatchThatChangesNothingMakesNoRevisionUnlessForced) {
  Commit(Shop({{"web"}}, "container { " + Entry("environment", "A", "1") + "}"));
  for (const std::string& patch :
       {std::string(), Set("environment", "A", "1"), std::string("environment { remove: 'B' }"),
        std::string("replicas: 1 user: '' log_driver: ''"), "image: '" + Image(1) + "'"}) {
    ASSERT_OK_AND_ASSIGN(const v1::Plan plan, deployer_.MakePlan(Patch(patch)));
    EXPECT_THAT(plan.steps(), IsEmpty()) << patch;
    EXPECT_EQ(plan.services(0).action(), v1::ServiceChange::ACTION_UNCHANGED);
    EXPECT_EQ(plan.services(0).base_revision(), 1);
  }
  Commit(Patch("", "recreate: true"));
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r2"));
  Commit(Patch("replicas: 2"));
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r2", "shop.web.2.r3"));
}

TEST_F(Revisions, AChangeToAnotherServiceIsNoConflict) {
  Commit(Shop({{"web"}, {"db"}}));
  Commit(Shop({{"db", 1, 2}}));
  Commit(Patch("replicas: 2 base_revision: 1"));
  EXPECT_EQ(Spec("db").container().image(), Image(2));
}

TEST_F(Revisions, APatchThatWaitsForAnotherRolloutIsRefusedIfThatCommits) {
  Commit(Shop({{"web"}}));
  peers_.HoldNextStart();
  auto first = std::async(std::launch::async,
                          [&] { return Deploy(Patch("user: 'first' base_revision: 1")); });
  peers_.AwaitHeld();
  auto second = std::async(std::launch::async,
                           [&] { return Deploy(Patch("user: 'second' base_revision: 1")); });
  waiting_.WaitForNotification();
  peers_.Release();
  EXPECT_EQ(first.get().value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_THAT(second.get(), StatusIs(Code::kFailedPrecondition, "changed by revision 2"));
  EXPECT_EQ(Spec().container().user(), "first");
}

TEST_F(Revisions, ARollbackKeepsThePresentValuesOfSecretsUnlessAskedOrGone) {
  SetSecret("s", "old");
  SetSecret("f", "file");
  Commit(Shop({{"web"}}, absl::StrCat("container { ", Entry("secret_environment", "S", "s"),
                                      "files { name: 'f' target: '/f' external: true } "
                                      "files { name: 'c' target: '/c' content: 'config' } }")));
  const v1::ServiceSpec first = Spec();
  Commit(Shop({{"web", 2, 2}}));
  SetSecret("s", "new");
  cluster_.Delete(store::keys::kSecrets + "f");
  EXPECT_THAT(Notices(Revert()), HasSubstr("web: it gets the old value of a secret"));
  EXPECT_THAT(Notices(Revert()), HasSubstr("keeps its present value"));
  Commit(Revert());
  EXPECT_EQ(Spec().container().environment().at("S"), "new");
  EXPECT_EQ(Spec().container().files(0).content(), "file");
  EXPECT_EQ(History().value().revisions(2).reverts_to(), 1);

  Commit(Revert("to_revision: 1 old_secrets: true"));
  EXPECT_THAT(plan::Diff(first, Spec()), IsEmpty());
  EXPECT_THAT(Deploy(Revert()), StatusIs(Code::kFailedPrecondition, "add --old-secrets"));
  // A service that differs in nothing else is not restarted just to get a secret's present value.
  EXPECT_EQ(Deploy(Revert("to_revision: 3")).value().result(), Outcome::RESULT_UNCHANGED);
}

TEST_F(Revisions, ARollbackOfTheProjectRemovesAndRestoresServicesAndLeavesTheSameAlone) {
  Commit(Shop({{"web"}, {"db"}, {"old"}}));
  Commit(MakeDeployment({{"web", 1, 2}, {"new"}}, {"old"}));
  EXPECT_THAT(Notices(Revert()), HasSubstr("new: revision 1 does not have it, so it is removed"));
  Commit(Revert());
  EXPECT_THAT(peers_.running(), ElementsAre("shop.db.1.r1", "shop.old.1.r3", "shop.web.1.r3"));
  EXPECT_THAT(Notices(Shop({{"new"}})), HasSubstr("a rollback has removed it"));

  EXPECT_THAT(Notices(Revert()), HasSubstr("was a rollback to 1, and this goes forward again"));
  Commit(Revert());
  EXPECT_THAT(peers_.running(), ElementsAre("shop.db.1.r1", "shop.new.1.r4", "shop.web.1.r4"));
  Commit(Revert("services: 'old'"));
  EXPECT_EQ(Spec("old").container().image(), Image(1));
  EXPECT_EQ(Spec("web").container().image(), Image(2));
}

TEST_F(Revisions, ThePreviousRevisionIsTheLatestThatDiffers) {
  Commit(Shop({{"web"}, {"db"}}));
  Commit(Shop({{"web", 1, 2}}));
  Commit(Shop({{"db", 1, 2}}));
  Break("shop.web.1.r4");
  EXPECT_EQ(Deploy(Shop({{"web", 1, 3}})).value().result(), Outcome::RESULT_ROLLED_BACK);
  Commit(Patch("", "recreate: true"));
  EXPECT_THAT(Numbers(), ElementsAre(1, 2, 3, 5));
  EXPECT_THAT(Numbers("service: 'db'"), ElementsAre(1, 3));
  EXPECT_EQ(deployer_.MakePlan(Revert()).value().reverts_to(), 2);
  EXPECT_EQ(deployer_.MakePlan(Revert("services: 'web'")).value().reverts_to(), 1);
  EXPECT_THAT(Deploy(Revert("to_revision: 4")), StatusIs(Code::kNotFound, "keeps 1, 2, 3, 5"));
  EXPECT_EQ(Deploy(Revert("to_revision: 3")).value().result(), Outcome::RESULT_UNCHANGED);
}

TEST_F(Revisions, AfterAPauseARollbackGoesToWhatIsCommitted) {
  Commit(Shop({{"web"}}));
  Commit(Shop({{"web", 1, 2}}));
  Break("shop.web.1.r3");
  EXPECT_EQ(
      Deploy(Shop({{"web", 1, 3}, {"new"}}, "update { failure_action: FAILURE_ACTION_PAUSE }"))
          .value()
          .result(),
      Outcome::RESULT_PAUSED);
  EXPECT_EQ(History("service: 'web'").value().paused(), 3);
  Commit(Revert());
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r2"));
  EXPECT_EQ(History().value().paused(), 0);
}

TEST_F(Revisions, ARollbackRunsNoJobOrHookAndWarnsOfData) {
  const std::string more =
      "pre_deploy { command { values: 'migrate' } } "
      "container { mounts { type: TYPE_VOLUME source: 'data' target: '/data' } }";
  for (const int version : {1, 2}) {
    v1::Deployment deployment = Shop({{"web", 1, version}, {"job", kGlobal, version}}, more);
    deployment.mutable_services(1)->set_mode(v1::ServiceSpec::MODE_JOB);
    Commit(deployment);
  }
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, deployer_.MakePlan(Revert()));
  for (const v1::Step& step : plan.steps()) EXPECT_NE(step.kind(), v1::Step::KIND_RUN_JOB);
  const std::string on_data =
      "web: this starts an old image on data that a later one has written (data)";
  EXPECT_THAT(Notices(Revert()),
              ::testing::AllOf(HasSubstr("job: a rollback does not run this job"),
                               HasSubstr("web: a rollback does not run its x-pre_deploy"),
                               HasSubstr(on_data)));
  EXPECT_THAT(Notices(Patch("from_revision: 1")), HasSubstr(on_data));
  Commit(Revert());
  EXPECT_EQ(Spec("job").container().image(), Image(1));
}

TEST_F(Revisions, ADeploySaysWhichAmendmentsItOverwrites) {
  Commit(Shop({{"web"}}));
  Commit(Patch(Set("environment", "A", "1"), "author { command: 'update' user: 'u@h' }"));
  Commit(Patch("replicas: 2", "author { command: 'scale' }"));
  Commit(Merged("restore: 'web' recreate: true", MakeDeployment({})));
  EXPECT_EQ(Notices(Shop({{"web", 1, 2}})),
            "web: this overwrites what revision 3 (scale) changed: replicas\n"
            "web: this overwrites what revision 2 (update, by u@h) changed: environment.A\n");
  const std::string adopted = "container { " + Entry("environment", "A", "1") + "}";
  EXPECT_EQ(Notices(Shop({{"web", 2, 2}}, adopted)), "");
  Keep(1);
  EXPECT_THAT(Notices(Shop({{"web", 1}}, adopted)), HasSubstr("may overwrite an earlier scale"));
  Keep(10);
  Commit(Shop({{"web", 2, 2}}));
  EXPECT_EQ(Notices(Shop({{"web"}})), "");
  Commit(Revert("to_revision: 1"));
  EXPECT_THAT(Notices(Shop({{"web", 1, 2}})), HasSubstr("revision 6 changed: image"));
}

TEST_F(Revisions, KeepsTenByDefaultOrAsThePolicySays) {
  for (int replicas = 1; replicas <= 12; ++replicas)
    Commit(Shop({{"web", 0}}, absl::StrCat("container { user: 'u", replicas, "' }")));
  EXPECT_THAT(Numbers(), ElementsAre(3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_THAT(Deploy(Revert("to_revision: 2")), StatusIs(Code::kNotFound, "no revision 2"));
  Commit(Revert("to_revision: 3"));
  EXPECT_EQ(Spec().container().user(), "u3");
  Keep(2);
  Commit(Patch("user: 'x'"));
  EXPECT_THAT(Numbers(), ElementsAre(13, 14));
  EXPECT_EQ(cluster_.View().specs.rows.size(), 3);
  Keep(20);
  EXPECT_THAT(Numbers(), ElementsAre(12, 13, 14));
}

TEST_F(Revisions, ARelocationIsNoRevision) {
  Keep(2);
  Commit(Shop({{"web"}}));
  Commit(Shop({{"web", 1, 2}}));
  v1::RolloutRecord moved = cluster_.View().rollouts.Get(store::keys::RevisionId("shop", 2));
  moved.mutable_relocation()->set_purpose(v1::Relocation::PURPOSE_REPAIR);
  for (uint64_t number = 3; number <= 15; ++number) {
    moved.set_revision(number);
    cluster_.Put(store::keys::kRollouts + store::keys::RevisionId("shop", number), moved);
  }
  EXPECT_THAT(Numbers(), ElementsAre(1, 2));
  Break("shop.web.1.r16");
  EXPECT_EQ(Deploy(Patch("user: 'x' base_revision: 2")).value().result(),
            Outcome::RESULT_ROLLED_BACK);
  Commit(Revert("base_revision: 2"));
  EXPECT_EQ(Spec().container().image(), Image(1));
}

TEST_F(Revisions, HistoryTellsWhoAndWhatAndFindsAServiceByItsName) {
  Commit(Merged("author { user: 'u@h' command: 'deploy' git_commit: 'abc' }",
                Shop({{"web", 2}, {"db"}})));
  Commit(MakeDeployment({}, {"db"}));
  ASSERT_OK_AND_ASSIGN(const v1::History history, History());
  EXPECT_EQ(history.revisions(0).author().git_commit(), "abc");
  EXPECT_TRUE(history.revisions(0).has_committed_at());
  EXPECT_EQ(history.revisions(0).services(1).image(), Image(1));
  EXPECT_THAT(history.revisions(1).removed(), ElementsAre("db"));
  EXPECT_FALSE(history.revisions(1).services(0).changed());
  EXPECT_FALSE(History("service: 'db'").value().has_current());

  Commit(Merged("project: 'blog'", Shop({{"web"}, {"db"}})));
  EXPECT_THAT(History(), StatusIs(Code::kInvalidArgument, "several projects"));
  EXPECT_THAT(History("service: 'web'"), StatusIs(Code::kInvalidArgument, "web.blog or web.shop"));
  EXPECT_THAT(History("service: 'api'"), StatusIs(Code::kNotFound, "no service"));
  EXPECT_THAT(History("project: 'none'"), StatusIs(Code::kNotFound, "no revision"));
  for (const auto& [request, project] :
       {std::pair("service: 'web.shop'", "shop"), std::pair("service: 'db'", "blog"),
        std::pair("service: 'web' preferred_project: 'shop'", "shop"),
        std::pair("service: 'web' project: 'blog'", "blog")}) {
    EXPECT_EQ(History(request).value().project(), project) << request;
  }
}

TEST_F(Revisions, ADiffNamesWhatDiffersAndHidesValues) {
  Commit(Shop({{"web"}, {"db"}, {"old"}},
              "container { " + Entry("environment", "A", "hunter1") + "}"));
  Commit(Merged(
      "remove: 'old'",
      Shop({{"web", 2}, {"new"}}, "container { " + Entry("environment", "A", "hunter2") + "}")));
  ASSERT_OK_AND_ASSIGN(
      const v1::RevisionDiff diff,
      revisions::DiffRevisions(cluster_.View(), Merged<v1::DiffRequest>("from: 1")));
  EXPECT_EQ(diff.to(), 2);
  ASSERT_EQ(diff.services_size(), 3);
  EXPECT_EQ(diff.services(0).action(), v1::ServiceChange::ACTION_CREATE);
  EXPECT_EQ(diff.services(1).action(), v1::ServiceChange::ACTION_REMOVE);
  EXPECT_EQ(diff.services(2).fields(0).field(), "environment.A");
  EXPECT_EQ(diff.services(2).fields(1).after(), "2");
  EXPECT_THAT(diff.DebugString() + History().value().DebugString(), Not(HasSubstr("hunter")));
  EXPECT_THAT(revisions::DiffRevisions(cluster_.View(), Merged<v1::DiffRequest>("from: 1 to: 3")),
              StatusIs(Code::kNotFound, "no revision 3"));
}

TEST_F(Revisions, PlansAndDiffsShowValuesOnRequestButNoSecret) {
  const auto shop = [](const std::string& release) {
    return Shop({{"web"}}, absl::StrReplaceAll(R"(inline_secrets { names: 'INLINE' } container {
        environment { key: 'PLAIN' value: 'plain-#' } environment { key: 'INLINE' value: 'hunter-#' }
        secret_environment { key: 'KEPT' value: 'kept' } })",
                                               {{"#", release}}));
  };
  SetSecret("kept", "hunter-a");
  Commit(shop("1"));
  SetSecret("kept", "hunter-b");
  ASSERT_OK_AND_ASSIGN(const v1::Plan hidden, deployer_.MakePlan(shop("2")));
  ASSERT_OK_AND_ASSIGN(const v1::Plan shown, deployer_.MakePlan(shop("2"), /*show_values=*/true));
  EXPECT_EQ(shown.hash(), hidden.hash());
  Commit(shop("2"));
  const auto diff = [&](const std::string& more) {
    return revisions::DiffRevisions(cluster_.View(), Merged<v1::DiffRequest>("from: 1 " + more))
        .value()
        .DebugString();
  };
  for (const std::string& text : {hidden.DebugString(), diff("")})
    EXPECT_THAT(text, ::testing::AllOf(Not(HasSubstr("plain-")), Not(HasSubstr("hunter"))));
  for (const std::string& text : {shown.DebugString(), diff("show_values: true"),
                                  deployer_.MakePlan(Revert(), true).value().DebugString()}) {
    EXPECT_THAT(text, ::testing::AllOf(HasSubstr("plain-1"), HasSubstr("plain-2"),
                                       Not(HasSubstr("hunter"))));
  }
}

TEST_F(Revisions, APatchRevealsOnlyItsOwnValuesInASpecThatListsNoSecrets) {
  Commit(Shop({{"web"}}, "container { environment { key: 'OLD' value: 'hunter' } }"));
  const v1::Deployment patch = Patch("environment { set { key: 'NEW' value: 'plain' } }");
  EXPECT_THAT(deployer_.MakePlan(patch, true).value().DebugString(), HasSubstr("plain"));
  Commit(patch);
  EXPECT_THAT(
      deployer_.MakePlan(Patch("environment { remove: 'OLD' }"), true).value().DebugString(),
      Not(HasSubstr("hunter")));
}

TEST_F(Revisions, AValueThatMovesIntoASecretIsCommittedAsOneAndReplacesNothing) {
  const std::string variable = "container { environment { key: 'A' value: 'hunter' } } ";
  Commit(Shop({{"web"}}, variable + "inline_secrets {}"));
  Commit(Shop({{"web"}}, variable + "inline_secrets { names: 'A' }"));
  EXPECT_THAT(Spec().inline_secrets().names(), ElementsAre("A"));
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r1"));
}

TEST_F(Revisions, ACommitRemembersOnlyItsOwnWarningsSoThatOneThatReturnsIsNew) {
  int version = 0;
  const auto commit = [&](const std::string& more) {
    Commit(Merged("whole_project: true " + more, Shop({{"web", 1, ++version}})));
    return cluster_.View().projects.Get("shop").warning_digests();
  };
  EXPECT_THAT(commit("warning_digests: 'a'"), ElementsAre("a"));
  EXPECT_THAT(commit("warning_digests: 'b' spared: 'db'"), ElementsAre("b"));
  EXPECT_THAT(commit("spared: 'db'"), ElementsAre());
}

}  // namespace
}  // namespace uc::testing
