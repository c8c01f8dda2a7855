#include "client/client.h"

#include <sys/stat.h>

#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/threads.h"
#include "client/config.h"
#include "client/setup.h"
#include "tests/base/fakes/testing.h"
#include "tests/client/fakes/fake_daemon.h"

namespace uc {
namespace {

using testing::Digest;
using ::testing::ElementsAre;
using testing::FakeDaemon;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;
using Code = absl::StatusCode;

class Sdk : public ::testing::Test {
 protected:
  Sdk() {
    m1_.Found();
    m2_.Found();
    m1_.images.registry["app:1"] = m2_.images.registry["app:1"] = Digest('1');
    deployment_.set_project("shop");
    deployment_.add_services()->mutable_container()->set_image("app:1");
  }

  Client ClientOf(std::vector<Connection> connections, const DialOptions& dial = {}) {
    return Client({.connections = std::move(connections),
                   .dial = dial,
                   .reconnect_window = absl::ZeroDuration(),
                   .on_warning = [this](const std::string& text) { warnings_.push_back(text); }});
  }

  // A program in place of ssh, which notes its arguments and then runs `script`.
  DialOptions Ssh(const std::string& script) {
    const std::string path =
        folder_.Write("ssh", absl::StrCat("#!/bin/sh\necho \"$*\" >>\"$0.log\"\n", script, "\n"));
    chmod(path.c_str(), 0700);
    return {.ssh_program = path};
  }

  Connection Nowhere() const { return {.unix_socket = folder_.path() + "/none"}; }

  testing::ScratchFolder folder_;
  FakeDaemon m1_{folder_.path(), "m1"};
  FakeDaemon m2_{folder_.path(), "m2"};
  v1::Deployment deployment_;
  std::vector<std::string> warnings_;
};

TEST_F(Sdk, TriesConnectionsInTurn) {
  Client client = ClientOf({Nowhere(), m1_.connection(), m2_.connection()});
  ASSERT_OK_AND_ASSIGN(auto cluster, client.GetCluster());
  EXPECT_EQ(cluster.machine().name(), "m1");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("is ucd running?")));

  m1_.Stop();
  ASSERT_OK_AND_ASSIGN(cluster, client.GetCluster());
  EXPECT_EQ(cluster.machine().name(), "m2");

  m2_.Stop();
  EXPECT_THAT(client.GetCluster(), StatusIs(Code::kUnavailable, "cannot reach any machine"));
}

TEST_F(Sdk, PrefersAMachineThatIsInTouchAndIsTheSavedOne) {
  const FakeDaemon reset(folder_.path(), "reset");
  Connection replaced = m2_.connection();
  replaced.machine_id = "another";
  m1_.detached = true;
  const auto answerer = [&](const std::vector<Connection>& connections) {
    const auto cluster = ClientOf(connections).GetCluster();
    return cluster.ok() ? cluster->machine().name() : "nobody";
  };
  EXPECT_EQ(answerer({reset.connection(), m1_.connection(), m2_.connection()}), "m2");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("no cluster"), HasSubstr("out of touch")));
  EXPECT_EQ(answerer({replaced, m1_.connection(), Nowhere()}), "m1");
  EXPECT_EQ(answerer({replaced, reset.connection()}), "nobody");
}

TEST_F(Sdk, RepeatsARemovalButNotARecovery) {
  m1_.admin_failure = absl::UnavailableError("going down");
  v1::RemoveMachineRequest removal;
  removal.set_machine(m1_.self.id());
  EXPECT_OK(ClientOf({m1_.connection(), m2_.connection()}).RemoveMachine(removal));
  EXPECT_THAT(ClientOf({m2_.connection()}).RemoveMachine(removal), StatusIs(Code::kNotFound, ""));

  EXPECT_THAT(ClientOf({m1_.connection(), m2_.connection()}).Recover({}),
              StatusIs(Code::kUnavailable, "going down"));
  EXPECT_EQ(m1_.recoveries.size() + m2_.recoveries.size(), 1);
}

TEST_F(Sdk, ThreadsShareOneSshProcess) {
  REQUIRE_OR_SKIP(FindProgram("python3").ok(), "needs python3");
  const std::string relay = folder_.Write("relay.py", R"(
import os, select, socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(sys.argv[1])
while True:
    source = select.select([0, daemon.fileno()], [], [])[0][0]
    data = os.read(source, 65536)
    if not data:
        break
    os.write(daemon.fileno() if source == 0 else 1, data)
)");
  Client client =
      ClientOf({{.ssh = "me@host:2222", .ssh_key_file = "/key"}},
               Ssh(absl::StrCat("exec python3 ", relay, " ", m1_.connection().unix_socket)));
  TaskGroup callers;
  for (int i = 0; i < 4; ++i) {
    callers.Run([&](const Cancellation&) { EXPECT_OK(client.GetCluster()); });
  }
  callers.Wait();
  ASSERT_OK_AND_ASSIGN(const std::string log, ReadFile(folder_.path() + "/ssh.log"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1);
  EXPECT_THAT(log, HasSubstr("-i /key -l me -p 2222 -- host sh -c"));
  EXPECT_THAT(log, Not(HasSubstr("StrictHostKeyChecking")));
}

TEST_F(Sdk, SaysWhySshFailed) {
  for (const auto& [script, reason] :
       {std::pair("echo 'Permission denied (publickey).' >&2; exit 255",
                  "cannot reach host: Permission denied (publickey)."),
        std::pair("echo 'error while loading shared libraries: libx' >&2; exit 127", "libx"),
        std::pair("exit 127", "ucd is not installed"),
        std::pair("echo Welcome; exec cat", "start-up files")}) {
    EXPECT_THAT(ClientOf({{.ssh = "host"}}, Ssh(script)).GetCluster(),
                StatusIs(Code::kUnavailable, reason));
  }
}

TEST_F(Sdk, PlansWithTheResolversNoticesAndDeploys) {
  m1_.images.machines["m3"].failure = absl::UnavailableError("silent");
  Client client = ClientOf({m1_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  EXPECT_EQ(planned.plan.services(0).image(), "app:1@" + Digest('1'));
  ASSERT_EQ(planned.plan.notices_size(), 1);
  EXPECT_THAT(planned.plan.notices(0).message(), HasSubstr("m3: silent"));
  EXPECT_TRUE(m1_.deploys.empty());

  ASSERT_OK_AND_ASSIGN(const v1::Outcome outcome, client.Deploy(planned));
  EXPECT_EQ(outcome.result(), v1::Outcome::RESULT_COMMITTED);

  const absl::Status stale = client.Deploy(planned).status();
  EXPECT_EQ(stale.code(), Code::kAborted);
  EXPECT_FALSE(RolloutMayGoOn(stale));
  EXPECT_NE(m1_.deploys[0].idempotency_key(), m1_.deploys[1].idempotency_key());
}

TEST_F(Sdk, ABrokenDeployIsRepeatedOnTheNextMachine) {
  m1_.deploy_faults = {{absl::UnavailableError("going down"), true}};
  Client client = ClientOf({m1_.connection(), m2_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  ASSERT_OK(client.Deploy(planned));
  ASSERT_EQ(m2_.deploys.size(), 1);
  EXPECT_EQ(m2_.deploys[0].DebugString(), m1_.deploys.at(0).DebugString());
}

TEST_F(Sdk, SaysWhetherALostRolloutGoesOn) {
  Client client = ClientOf({m1_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  const absl::Status down = absl::UnavailableError("going down");

  m1_.deploy_faults = {{down, true}, {down, false}};
  absl::Status status = client.Deploy(planned).status();
  EXPECT_THAT(status, StatusIs(Code::kUnavailable, "revision 1 goes on without this client"));
  EXPECT_TRUE(RolloutMayGoOn(status));

  m1_.deploy_faults = {{down, false}, {absl::FailedPreconditionError("no quorum"), false}};
  EXPECT_THAT(client.Deploy(planned), StatusIs(Code::kFailedPrecondition, "may have started"));

  m1_.deploy_faults = {{absl::FailedPreconditionError("no quorum"), false}};
  EXPECT_EQ(client.Deploy(planned).status(), absl::FailedPreconditionError("no quorum"));
}

TEST_F(Sdk, AttachingGoesOnThroughAnotherMachineAndTellsNothingTwice) {
  const std::string started = "started { revision: 7 }";
  const std::string leg = "leg { first_step: 4 }";
  m1_.scripts = {testing::Events({started, leg, R"(job_output { step: 4 text: "a\nb\n" })"})};
  m2_.scripts = {testing::Events({started, leg, R"(job_output { step: 4 text: "a\n" })",
                                  R"(job_output { step: 4 text: "b\nc\n" offset: 2 })",
                                  R"(job_output { step: 5 text: "d\n" })", "leg { first_step: 9 }",
                                  "outcome { result: RESULT_ROLLED_BACK }"})};
  std::string told;
  const auto tell = [&](const v1::DeployEvent& event) {
    if (event.has_started()) told += "started ";
    if (event.has_leg()) absl::StrAppend(&told, "leg", event.leg().first_step(), " ");
    told += event.job_output().text();
  };
  ASSERT_OK_AND_ASSIGN(
      const v1::Outcome outcome,
      ClientOf({m1_.connection(), m2_.connection()}).AttachRollout(NameRollout("shop"), tell));
  EXPECT_EQ(outcome.result(), v1::Outcome::RESULT_ROLLED_BACK);
  EXPECT_EQ(told, "started leg4 a\nb\nc\nd\nleg9 ");
  EXPECT_EQ(m2_.attachments.at(0).revision(), 7);

  const absl::Status none = ClientOf({m1_.connection()}).AttachRollout(NameRollout("x")).status();
  EXPECT_THAT(none, StatusIs(Code::kNotFound, "no such rollout"));
  EXPECT_FALSE(RolloutMayGoOn(none));
}

TEST_F(Sdk, ADetachedDeployReturnsOnceItHasStarted) {
  m1_.stall = true;
  Client client = ClientOf({m1_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  ASSERT_OK_AND_ASSIGN(const v1::RolloutName rollout, client.DeployDetached(planned));
  EXPECT_EQ(rollout.ShortDebugString(), R"(project: "shop" revision: 1)");
}

TEST_F(Sdk, RepeatsACancellationButNotAResumption) {
  m1_.steer_failure = absl::UnavailableError("going down");
  EXPECT_OK(ClientOf({m1_.connection(), m2_.connection()}).CancelRollout({}));
  EXPECT_THAT(ClientOf({m1_.connection(), m2_.connection()}).ResumeRollout({}),
              StatusIs(Code::kUnavailable, "going down"));
}

TEST_F(Sdk, ACallIsCancelledWhileAnotherConnects) {
  const DialOptions ssh = Ssh("exec sleep 600");
  Client client = ClientOf({{.ssh = "far"}}, ssh);
  TaskGroup first;
  first.Run([&](const Cancellation& stopping) {
    EXPECT_THAT(client.GetCluster(stopping), StatusIs(Code::kCancelled, ""));
  });
  while (!PathExists(ssh.ssh_program + ".log")) std::this_thread::yield();
  Cancellation second;
  second.Cancel();
  EXPECT_THAT(client.GetCluster(second), StatusIs(Code::kCancelled, ""));
}

TEST_F(Sdk, CancellingStopsTheFollowing) {
  m1_.stall = true;
  Client client = ClientOf({m1_.connection()});
  ASSERT_OK_AND_ASSIGN(const PlannedDeploy planned, client.Plan(deployment_));
  Cancellation cancellation;
  EXPECT_THAT(client.Deploy(
                  planned, [&](const v1::DeployEvent&) { cancellation.Cancel(); }, cancellation),
              StatusIs(Code::kCancelled, "goes on"));
}

class SetUpMachines : public Sdk {
 protected:
  SetupOptions For(const FakeDaemon& daemon, const std::string& context = "") const {
    return {.connection = daemon.connection(), .config_path = path_, .context = context};
  }

  std::vector<std::string> SavedIds(const std::string& context) const {
    std::vector<std::string> ids;
    Config config = *LoadConfig(path_);
    for (const Connection& saved : config.contexts[context]) ids.push_back(saved.machine_id);
    return ids;
  }

  std::string path_ = folder_.path() + "/config.yaml";
  FakeDaemon fresh_{folder_.path(), "fresh"};
};

TEST_F(SetUpMachines, InitIsSafeToRepeat) {
  for (const bool again : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const SetupResult result, InitCluster(For(fresh_), ""));
    EXPECT_EQ(result.already_member, again);
    EXPECT_THAT(SavedIds("default"), ElementsAre(fresh_.self.id()));
  }
  // As after an init that was cut off before it saved the context.
  ASSERT_OK(InitCluster(For(m1_), ""));
  EXPECT_EQ(LoadConfig(path_)->current_context, "default-1");
}

TEST_F(SetUpMachines, InitRefusesBeforeItChangesAnything) {
  ASSERT_OK(InitCluster(For(m1_, "prod"), ""));
  EXPECT_THAT(InitCluster(For(fresh_, "prod"), ""), StatusIs(Code::kAlreadyExists, "context prod"));
  EXPECT_TRUE(fresh_.settings.id().empty());
  EXPECT_THAT(InitCluster(For(m1_), "10.9.0.0/16"), StatusIs(Code::kAlreadyExists, "network"));
  m2_.members.emplace_back();
  EXPECT_THAT(InitCluster(For(m2_), ""), StatusIs(Code::kAlreadyExists, "another cluster"));
  EXPECT_EQ(LoadConfig(path_)->contexts.size(), 1);
}

TEST_F(SetUpMachines, AddLeavesNoHalfJoinedMachineAndIsSafeToRepeat) {
  ASSERT_OK(InitCluster(For(m1_), ""));
  Client cluster = ClientOf({m1_.connection()});
  EXPECT_THAT(AddMachine(cluster, For(m2_, "default")),
              StatusIs(Code::kAlreadyExists, "another cluster"));
  fresh_.join_failure = absl::UnavailableError("no handshake");
  EXPECT_THAT(AddMachine(cluster, For(fresh_, "default")),
              StatusIs(Code::kUnavailable, "no handshake"));
  EXPECT_EQ(m1_.members.size(), 1);
  EXPECT_EQ(SavedIds("default").size(), 1);

  fresh_.join_failure = absl::OkStatus();
  for (const bool again : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const SetupResult result, AddMachine(cluster, For(fresh_, "default")));
    EXPECT_EQ(result.already_member, again);
    EXPECT_EQ(fresh_.settings.id(), m1_.settings.id());
    EXPECT_THAT(SavedIds("default"), ElementsAre(m1_.self.id(), fresh_.self.id()));
  }
}

}  // namespace
}  // namespace uc
