#include "machine/deploy/rollout/deployer.h"

#include <future>

#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "machine/cluster/store/capacity.h"
#include "machine/deploy/admission/service_addresses.h"
#include "machine/deploy/rollout/history_pruner.h"
#include "machine/deploy/rollout/journal.h"
#include "machine/deploy/rollout/leader_driver.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using Code = absl::StatusCode;
using Outcome = v1::Outcome;

class DeployerTest : public ::testing::Test {
 protected:
  DeployerTest() { UC_CHECK(session_.TryLock(".opened").ok()); }

  v1::DeployRequest Request(const Sketch& service, const std::string& key,
                            const std::function<void(v1::ServiceSpec&)>& edit = {}) {
    v1::DeployRequest request;
    *request.mutable_deployment() = MakeDeployment({service});
    if (edit) edit(*request.mutable_deployment()->mutable_services(0));
    request.set_plan_hash(deployer_.MakePlan(request.deployment()).value().hash());
    request.set_idempotency_key(key);
    return request;
  }

  absl::StatusOr<Outcome> Deploy(const v1::DeployRequest& request) {
    Outcome outcome;
    const auto send = [&](const v1::DeployEvent& event) {
      outcome = event.outcome();
      if (event.has_waiting()) waiting_.Notify();
    };
    UC_RETURN_IF_ERROR(deployer_.Deploy(request, {send, [] { return false; }}));
    return outcome;
  }

  // Steers the latest rollout, and follows it to its end.
  absl::StatusOr<Outcome> SteerAndFollow(rollout::SteerAction action) {
    v1::SteerRolloutRequest request;
    request.mutable_rollout()->set_project("shop");
    UC_RETURN_IF_ERROR(deployer_.SteerRollout(action, request).status());
    Outcome outcome;
    const auto send = [&](const v1::DeployEvent& event) { outcome = event.outcome(); };
    UC_RETURN_IF_ERROR(deployer_.AttachRollout(request.rollout(), {send, [] { return false; }}));
    return outcome;
  }

  void Break(const std::string& replica) {
    v1::CommandResult failed;
    failed.set_failure("exited with code 1");
    failed.set_output("boom");
    peers_.ScriptStart(replica, failed);
  }

  // Starts a deploy, and returns once its rollout is blocked in its first start.
  std::future<absl::StatusOr<Outcome>> DeployAndHold(const v1::DeployRequest& request) {
    peers_.HoldNextStart();
    auto outcome = std::async(std::launch::async, [this, request] { return Deploy(request); });
    peers_.AwaitHeld();
    return outcome;
  }

  FakeCluster cluster_{2};
  FakePeers peers_;
  absl::Notification waiting_;
  store::Session session_{*cluster_.mirror, "id-m1"};
  rollout::Deployer deployer_{*cluster_.mirror, session_, peers_};
};

TEST_F(DeployerTest, CommitsAnUpdateAndThenHasNothingToDo) {
  EXPECT_EQ(Deploy(Request({"web", 2}, "a")).value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_EQ(Deploy(Request({"web", 2, 2}, "b")).value().revision(), 2);
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r2", "shop.web.2.r2"));
  EXPECT_EQ(cluster_.View().replicas.rows.size(), 2);
  const size_t commands = peers_.commands().size();
  EXPECT_EQ(Deploy(Request({"web", 2, 2}, "c")).value().result(), Outcome::RESULT_UNCHANGED);
  EXPECT_EQ(peers_.commands().size(), commands);
}

TEST_F(DeployerTest, AServiceHasOneAddressFromItsAdmissionUntilItIsGone) {
  const auto address = [&] { return cluster_.View().service_addresses.Get("shop/web").address(); };
  const auto is_gone = [](const store::ClusterView& view) {
    return view.service_addresses.rows.empty();
  };
  Break("shop.web.1.r1");
  ASSERT_EQ(Deploy(Request({"web"}, "a")).value().result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_TRUE(cluster_.Reaches(is_gone));
  ASSERT_OK(Deploy(Request({"web"}, "b")));
  const std::string first = address();
  EXPECT_THAT(first, ::testing::StartsWith("240."));
  ASSERT_OK(Deploy(Request({"web", 2, 2}, "c")));
  EXPECT_EQ(address(), first);

  v1::DeployRequest removal;
  *removal.mutable_deployment() = MakeDeployment({}, {"web"});
  removal.set_plan_hash(deployer_.MakePlan(removal.deployment()).value().hash());
  removal.set_idempotency_key("d");
  ASSERT_OK(Deploy(removal));
  EXPECT_TRUE(cluster_.Reaches(is_gone));
  ASSERT_OK(Deploy(Request({"web"}, "e")));
  EXPECT_EQ(address(), first);
}

TEST_F(DeployerTest, ManyServicesGetDistinctAddressesAndATakenOneIsPassedOver) {
  const store::Codec& codec = cluster_.mirror->codec();
  store::ClusterView view;
  v1::RolloutRecord record;
  const auto allocate = [&](const std::string& project) {
    record.set_project(project);
    const auto puts = admission::AllocateAddresses(view, codec, record);
    for (const auto& put : puts) EXPECT_OK(view.Apply({put.key, put.value}, codec));
    return puts.size();
  };
  for (int n = 0; n < 1500; ++n)
    (*record.mutable_target()->mutable_services())[absl::StrCat(n)] = 1;
  for (const char* project : {"shop", "blog"}) {
    for (const size_t count : {1024, 476, 0}) EXPECT_EQ(allocate(project), count);
  }
  // The address that shop/0 would choose first now belongs to another service.
  auto row = view.service_addresses.rows.extract("shop/0");
  row.key() = "other/0";
  view.service_addresses.rows.insert(std::move(row));
  EXPECT_EQ(allocate("shop"), 1);
  std::set<std::string> addresses;
  for (const auto& [id, one] : view.service_addresses.rows) addresses.insert(one.value.address());
  EXPECT_EQ(addresses.size(), 3001);
}

TEST_F(DeployerTest, RoutingsShareACallAndTheOneThatFailsIsNamed) {
  peers_.RefuseRoute("shop.web.3.r1");
  ASSERT_OK_AND_ASSIGN(const Outcome outcome, Deploy(Request({"web", 4}, "a")));
  EXPECT_THAT(outcome.failure(), ::testing::StartsWith("web/3 "));
  EXPECT_THAT(outcome.failure(), ::testing::HasSubstr("its port is taken"));
  const auto is_shared = [](const v1::MachineCommand& command) {
    return command.confirm_routes().routed_size() == 4;
  };
  EXPECT_EQ(std::ranges::count_if(peers_.commands(), is_shared), 2);
}

TEST_F(DeployerTest, AReplacementSwitchesInOneCallUnlessItsPortsChange) {
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  ASSERT_OK(Deploy(Request({"web", 1, 2}, "b")));
  ASSERT_OK(Deploy(Request({"web", 1, 3, {"a.example.com:80/http"}}, "c")));
  // Caddy is waited for only at the last change of a replica's routes.
  std::set<std::string> calls;
  for (const v1::MachineCommand& command : peers_.commands()) {
    if (!command.has_confirm_routes()) continue;
    calls.insert(absl::StrCat("+", absl::StrJoin(command.confirm_routes().routed(), ","), " -",
                              absl::StrJoin(command.confirm_routes().drain(), ","),
                              command.no_wait() ? "" : " waits"));
  }
  // The routes of a replica may be checked once more before its stop.
  calls.erase("+ -shop.web.1.r1 waits");
  EXPECT_THAT(calls, ::testing::UnorderedElementsAre("+shop.web.1.r1 - waits",
                                                     "+shop.web.1.r2 -shop.web.1.r1 waits",
                                                     "+shop.web.1.r3 -", "+ -shop.web.1.r2 waits"));
}

TEST_F(DeployerTest, AnOldReplicaIsNotStoppedIfItsSwitchFails) {
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  peers_.RefuseRoute("shop.web.1.r2");
  EXPECT_EQ(Deploy(Request({"web", 1, 2}, "b")).value().result(), Outcome::RESULT_ROLLED_BACK);
  for (const v1::MachineCommand& command : peers_.commands())
    EXPECT_NE(command.stop(), "shop.web.1.r1");
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r1"));
}

TEST_F(DeployerTest, APlanAvoidsALiveMachineThatTurnsOutNotToAnswer) {
  peers_.Kill("id-m2");
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, deployer_.MakePlan(MakeDeployment({{"web", 2}})));
  for (const v1::Step& step : plan.steps()) EXPECT_NE(step.machine(), "m2");
  EXPECT_FALSE(plan.steps().empty());
}

TEST_F(DeployerTest, ADependantWaitsUntilCaddyServesItsDependency) {
  for (const int version : {1, 2}) {
    v1::DeployRequest request;
    // A new port keeps a routing from switching together with its unrouting.
    const auto site = [&](const char* name) {
      return absl::StrCat(name, version, ".test:80/http");
    };
    *request.mutable_deployment() =
        MakeDeployment({{"db", 1, version, {site("db")}}, {"web", 1, version, {site("web")}}});
    request.mutable_deployment()->mutable_services(1)->add_depends_on()->set_service("db");
    request.set_plan_hash(deployer_.MakePlan(request.deployment()).value().hash());
    request.set_idempotency_key(std::to_string(version));
    ASSERT_OK(Deploy(request));
  }
  std::vector<std::string> without_wait;
  for (const v1::MachineCommand& command : peers_.commands()) {
    if (command.no_wait() && command.has_confirm_routes())
      without_wait.push_back(command.confirm_routes().routed(0));
  }
  EXPECT_THAT(without_wait, ElementsAre("shop.web.1.r2", "shop.web.1.r2"));
}

TEST_F(DeployerTest, APlanNamesEachFetchOnceHoweverManyThereAre) {
  std::vector<Sketch> services;
  for (int n = 0; n < 10; ++n) services.push_back({"web" + std::to_string(n), 2, n});
  v1::DeployRequest request;
  *request.mutable_deployment() = MakeDeployment(services);
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, deployer_.MakePlan(request.deployment()));
  for (const v1::Step& step : plan.steps()) {
    if (step.kind() != v1::Step::KIND_START) continue;
    ASSERT_EQ(step.after_size(), 1);
    EXPECT_EQ(plan.steps(static_cast<int>(step.after(0))).after_size(), 20);
  }
  request.set_plan_hash(plan.hash());
  request.set_idempotency_key("a");
  EXPECT_EQ(Deploy(request).value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_EQ(peers_.running().size(), 20);
}

TEST_F(DeployerTest, RefusesAnythingButThePlanThatWasShown) {
  v1::DeployRequest other_value = Request({"web"}, "a");
  (*other_value.mutable_deployment()
        ->mutable_services(0)
        ->mutable_container()
        ->mutable_environment())["A"] = "1";
  EXPECT_THAT(Deploy(other_value).status(), StatusIs(Code::kAborted, "nothing was done"));
  const v1::DeployRequest stale = Request({"web", 2}, "b");
  peers_.Kill("id-m2");
  EXPECT_THAT(Deploy(stale).status(), StatusIs(Code::kAborted, "nothing was done"));
  EXPECT_TRUE(peers_.commands().empty());
  EXPECT_TRUE(cluster_.View().rollouts.rows.empty());
}

TEST_F(DeployerTest, RepeatedKeyFollowsTheSameRollout) {
  const v1::DeployRequest request = Request({"web"}, "a");
  ASSERT_OK(Deploy(request));
  EXPECT_EQ(Deploy(request).value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_EQ(cluster_.View().rollouts.rows.size(), 1);
}

TEST_F(DeployerTest, FailedStartIsUndoneAndItsContainerKeptUntilTheNextChange) {
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  Break("shop.web.1.r2");
  ASSERT_OK_AND_ASSIGN(const Outcome outcome, Deploy(Request({"web", 1, 2}, "b")));
  EXPECT_EQ(outcome.result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_EQ(outcome.failure(), "web/1 on m1 exited with code 1");
  EXPECT_EQ(outcome.output(), "boom");
  EXPECT_EQ(outcome.standing(), "Rolled back: web is on revision 1 again.");
  EXPECT_EQ(cluster_.View().projects.Get("shop").revision(), 1);
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r1"));
  EXPECT_EQ(cluster_.View().replicas.rows.size(), 2);
  EXPECT_EQ(Deploy(Request({"web"}, "c")).value().result(), Outcome::RESULT_UNCHANGED);
  EXPECT_EQ(Deploy(Request({"web", 1, 3}, "d")).value().revision(), 3);
  EXPECT_EQ(cluster_.View().replicas.rows.size(), 1);
}

TEST_F(DeployerTest, CancelUndoesARunningRolloutAndNoOther) {
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  EXPECT_THAT(SteerAndFollow(rollout::SteerAction::kCancel).status(),
              StatusIs(Code::kFailedPrecondition, "is committed"));
  auto outcome = DeployAndHold(Request({"web", 1, 2}, "b"));
  EXPECT_EQ(SteerAndFollow(rollout::SteerAction::kCancel).value().failure(),
            "the rollout was cancelled");
  EXPECT_EQ(outcome.get().value().result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r1"));
  EXPECT_THAT(SteerAndFollow(rollout::SteerAction::kResume).status(),
              StatusIs(Code::kFailedPrecondition, "uc deploy"));
}

TEST_F(DeployerTest, PauseIsResumedUnderItsOwnRevisionOrCancelled) {
  const auto pausing = [](v1::ServiceSpec& spec) {
    spec.mutable_update()->set_failure_action(v1::RolloutConfig::FAILURE_ACTION_PAUSE);
  };
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  Break("shop.web.1.r2");
  EXPECT_EQ(Deploy(Request({"web", 1, 2}, "b", pausing)).value().result(), Outcome::RESULT_PAUSED);
  EXPECT_EQ(SteerAndFollow(rollout::SteerAction::kResume).value().result(), Outcome::RESULT_PAUSED);
  peers_.ScriptStart("shop.web.1.r2", v1::CommandResult());
  EXPECT_EQ(SteerAndFollow(rollout::SteerAction::kResume).value().result(),
            Outcome::RESULT_COMMITTED);
  EXPECT_EQ(cluster_.View().replicas.Get("shop.web.1.r2").life(), 2);

  Break("shop.web.1.r3");
  EXPECT_EQ(Deploy(Request({"web", 1, 3}, "c", pausing)).value().result(), Outcome::RESULT_PAUSED);
  ASSERT_OK_AND_ASSIGN(const Outcome undone, SteerAndFollow(rollout::SteerAction::kCancel));
  EXPECT_EQ(undone.result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_EQ(undone.output(), "boom");
  EXPECT_TRUE(cluster_.View().UncommittedServices("shop").empty());
}

TEST_F(DeployerTest, VolumeStaysOneFileWhenADeployComesWithoutThatFile) {
  const auto mounting = [](bool with_file) {
    return [with_file](v1::ServiceSpec& spec) {
      v1::Mount& mount = *spec.mutable_container()->add_mounts();
      mount.set_type(v1::Mount::TYPE_VOLUME);
      mount.set_source("app-db");
      mount.set_target("/app.db");
      if (!with_file) return;
      mount.mutable_files()->set_single_file(true);
      mount.mutable_files()->set_digest(std::string(64, 'a'));
      mount.mutable_files()->set_archive("packed");
    };
  };
  ASSERT_OK(Deploy(Request({"web"}, "a", mounting(true))));
  ASSERT_OK(Deploy(Request({"web", 1, 2}, "b", mounting(false))));
  const store::ClusterView view = cluster_.View();
  EXPECT_TRUE(view.specs.Get(store::keys::SpecId("shop", 2, "web"))
                  .container()
                  .mounts(0)
                  .files()
                  .single_file());
}

TEST_F(DeployerTest, SecondDeployWaitsAndIsThenPlannedAgain) {
  const v1::DeployRequest later = Request({"web", 1, 2}, "b");
  auto first = DeployAndHold(Request({"web"}, "a"));
  auto second = std::async(std::launch::async, [&] { return Deploy(later); });
  waiting_.WaitForNotification();
  peers_.Release();
  EXPECT_EQ(first.get().value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_THAT(second.get().status(), StatusIs(Code::kAborted, "has changed"));
}

TEST_F(DeployerTest, AnotherMachineGoesOnWhenTheLeadersLeaseEnds) {
  auto outcome = DeployAndHold(Request({"web"}, "a"));
  store::Session other_session(*cluster_.mirror, "id-m2");
  const rollout::Deployer other(*cluster_.mirror, other_session, peers_);
  EXPECT_OK(cluster_.store.RevokeLease(cluster_.View().locks.Get("shop").lease()));
  EXPECT_EQ(outcome.get().value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_THAT(peers_.running(), ElementsAre("shop.web.1.r1"));
  EXPECT_GT(peers_.commands().back().fence().lock_revision(),
            peers_.commands().front().fence().lock_revision());
}

TEST_F(DeployerTest, LeaderWithoutTheLockWritesAndSendsNothing) {
  auto outcome = DeployAndHold(Request({"web"}, "a"));
  EXPECT_OK(cluster_.mirror->Sync());
  const int64_t written = cluster_.View().progress.rows.rbegin()->second.mod_revision;
  const size_t commands = peers_.commands().size();
  rollout::ProgressBoard board;
  EXPECT_THAT(rollout::LeadRollout("shop", {"locks/shop", store::Transaction::Guard::kCreatedAt, 1},
                                   *cluster_.mirror, peers_, board, Cancellation::Never()),
              StatusIs(Code::kAborted, ""));
  EXPECT_OK(cluster_.mirror->Sync());
  EXPECT_EQ(cluster_.View().progress.rows.rbegin()->second.mod_revision, written);
  EXPECT_EQ(peers_.commands().size(), commands);
  peers_.Release();
  EXPECT_OK(outcome.get());
}

TEST_F(DeployerTest, LateCopyOfAnAdmissionWriteChangesNothing) {
  const v1::DeployRequest request = Request({"web"}, "a");
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, deployer_.MakePlan(request.deployment()));
  const std::vector<store::Transaction> prepared = rollout::PrepareAdmission(
      cluster_.View(), cluster_.mirror->codec(), request.deployment(), plan);
  for (const store::Transaction& writes : prepared) ASSERT_OK(cluster_.mirror->Commit(writes));
  EXPECT_THAT(cluster_.mirror->Commit(prepared.front()), StatusIs(Code::kAborted, ""));
  EXPECT_EQ(cluster_.View().steps.rows.size(), 1);

  auto outcome = DeployAndHold(request);
  for (const store::Transaction& writes : prepared)
    EXPECT_THAT(cluster_.mirror->Commit(writes), StatusIs(Code::kAborted, ""));
  peers_.Release();
  EXPECT_EQ(outcome.get().value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_EQ(cluster_.View().progress.rows.size(), plan.steps_size());
}

TEST_F(DeployerTest, LateCopyOfACancellationChangesNothing) {
  auto outcome = DeployAndHold(Request({"web"}, "a"));
  const store::ClusterView view = cluster_.View();
  const store::Transaction late =
      rollout::CancelWrite(view, cluster_.codec, *view.OpenRollout("shop"));
  EXPECT_EQ(SteerAndFollow(rollout::SteerAction::kCancel).value().result(),
            Outcome::RESULT_ROLLED_BACK);
  EXPECT_OK(outcome.get());
  EXPECT_THAT(cluster_.mirror->Commit(late), StatusIs(Code::kAborted, ""));
}

TEST_F(DeployerTest, KeepsTheLastRolloutsAndEverySpecInUse) {
  ASSERT_OK(Deploy(Request({"db"}, "db")));
  for (int n = 0; n < 14; ++n) ASSERT_OK(Deploy(Request({"web", 1, n % 2}, std::to_string(n))));
  const store::ClusterView view = cluster_.View();
  EXPECT_EQ(view.rollouts.rows.size(), 11);
  EXPECT_NE(view.specs.Find(store::keys::SpecId("shop", 1, "db")), nullptr);
  EXPECT_EQ(view.specs.Find(store::keys::SpecId("shop", 2, "web")), nullptr);
  EXPECT_EQ(view.steps.rows.size(), 1);
}

// Returns an edit that adds a config of 100 kB, filled with `letter`.
std::function<void(v1::ServiceSpec&)> Shipping(char letter) {
  return [letter](v1::ServiceSpec& spec) {
    v1::File& file = *spec.mutable_container()->add_files();
    file.set_name("page");
    file.set_target("/page");
    file.set_content(std::string(100'000, letter));
  };
}

void KeepOneRevision(const FakeCluster& cluster) {
  v1::ClusterSettings settings = cluster.View().settings.Get("");
  settings.mutable_policy()->set_revisions_kept(1);
  cluster.Put(store::keys::kSettings, settings);
}

TEST_F(DeployerTest, StoresAFileOnceAndUntilNoKeptSpecHasIt) {
  for (int version = 1; version <= 3; ++version)
    ASSERT_OK(Deploy(Request({"web", 1, version}, std::to_string(version), Shipping('a'))));
  EXPECT_LT(cluster_.View().stored_bytes, 150'000);
  ASSERT_OK_AND_ASSIGN(const store::ClusterView saved,
                       store::DecodeCopy(*cluster_.mirror->Export(), cluster_.codec));
  EXPECT_EQ(
      saved.specs.Get(store::keys::SpecId("shop", 1, "web")).container().files(0).content().size(),
      100'000);
  EXPECT_EQ(Deploy(Request({"web", 1, 3}, "same", Shipping('a')))->result(),
            Outcome::RESULT_UNCHANGED);

  KeepOneRevision(cluster_);
  ASSERT_OK(Deploy(Request({"web"}, "b", Shipping('b'))));
  EXPECT_EQ(cluster_.View().files.rows.size(), 2);
  // The file of a revision that is dropped now is needed again.
  ASSERT_OK(Deploy(Request({"web"}, "a", Shipping('a'))));
  ASSERT_OK(Deploy(Request({"web", 1, 2}, "c", Shipping('a'))));
  EXPECT_EQ(cluster_.View().files.rows.size(), 1);
  EXPECT_TRUE(cluster_.View().unreadable.empty());
}

TEST_F(DeployerTest, AFullStoreRefusesNewFilesAndARemovalMakesRoom) {
  const rollout::HistoryPruner pruner(*cluster_.mirror);
  ASSERT_OK(Deploy(Request({"web"}, "a", Shipping('a'))));
  const int64_t room = store::kStoreLimitBytes - cluster_.View().stored_bytes - 50'000;
  ASSERT_OK(cluster_.mirror->Commit({.puts = {{"filler", std::string(room, 'x')}}}));
  EXPECT_THAT(Deploy(Request({"web"}, "b", Shipping('b'))).status(),
              StatusIs(Code::kResourceExhausted, "store is full"));

  v1::DeployRequest down;
  *down.mutable_deployment() = MakeDeployment({}, {"web"});
  down.set_plan_hash(deployer_.MakePlan(down.deployment()).value().hash());
  down.set_idempotency_key("down");
  ASSERT_OK(Deploy(down));
  KeepOneRevision(cluster_);
  ASSERT_TRUE(
      cluster_.Reaches([](const store::ClusterView& view) { return view.files.rows.empty(); }));
  EXPECT_OK(Deploy(Request({"web"}, "c", Shipping('b'))));
}

TEST_F(DeployerTest, RefusesOnlyTheProjectWhoseRecordCannotBeRead) {
  ASSERT_OK(cluster_.mirror->Commit({.puts = {{"projects/blog", "nonsense"}}}));
  ASSERT_OK(Deploy(Request({"web"}, "a")));
  ASSERT_OK(cluster_.mirror->Commit({.puts = {{"replicas/shop.web.1.r1", "nonsense"}}}));
  EXPECT_THAT(deployer_.MakePlan(MakeDeployment({{"web"}})).status(),
              StatusIs(Code::kFailedPrecondition, "uc cluster repair"));
}

}  // namespace
}  // namespace uc::testing
