// The SDK's whole deploy, against the cluster in memory.
#include "testing/cluster.h"

#include <future>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/notification.h"
#include "base/files.h"
#include "client/notes.h"
#include "client/projects.h"
#include "client/revisions.h"
#include "client/secrets.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Code = absl::StatusCode;
using Outcome = v1::Outcome;

class ClusterTest : public ::testing::Test {
 protected:
  ClusterTest() {
    UC_CHECK(cluster_->Publish("app:1").ok() && cluster_->Publish("app:2").ok());
    UC_CHECK(cluster_->Publish("app:broken", {.exit_code = 7, .output = "no config\n"}).ok());
    UC_CHECK(cluster_->Publish("app:stuck", {.delay = absl::InfiniteDuration()}).ok());
  }

  absl::StatusOr<Outcome> Deploy(const std::string& services, const DeployOptions& options = {},
                                 const Cancellation& cancellation = Cancellation::Never()) {
    const std::string path = folder_.Write("compose.yaml", "name: shop\nservices:\n" + services);
    UC_ASSIGN_OR_RETURN(const ComposeProject project, LoadCompose({.files = {path}}));
    return Projects(client_).Deploy(project, options, cancellation);
  }

  // Returns once the rollout waits for its replica.
  std::future<absl::StatusOr<Outcome>> DeployStuck(const Cancellation& cancellation) {
    const auto note = [this](const v1::DeployEvent& event) {
      if (event.has_started() && !started_.HasBeenNotified()) started_.Notify();
    };
    auto outcome = std::async(std::launch::async, [this, note, &cancellation] {
      return Deploy("  web: {image: 'app:stuck'}", {.on_event = note}, cancellation);
    });
    started_.WaitForNotification();
    return outcome;
  }

  std::vector<std::string> Running() {
    std::vector<std::string> names;
    const auto list = client_.ListReplicas().value();
    for (const auto& entry : list.replicas()) {
      if (entry.status().state() == v1::ReplicaStatus::STATE_RUNNING)
        names.push_back(entry.replica().name());
    }
    return names;
  }

  const ScratchFolder folder_;
  absl::Notification started_;
  std::unique_ptr<Cluster> cluster_ = Cluster::Start().value();
  Client client_{{.connections = {cluster_->connection()}}};
};

TEST_F(ClusterTest, ADeployWarnsOnlyOfWhatIsNewInItsFiles) {
  const auto warnings = [&](const std::string& services) {
    std::vector<std::string> lines;
    EXPECT_OK(Deploy(services, {.on_warning = [&](const auto& line) { lines.push_back(line); }}));
    return lines;
  };
  const std::string web = "  web: {image: 'app:1', cpu_count: 2}\n";
  EXPECT_THAT(warnings(web), ElementsAre(HasSubstr("cpu_count is ignored")));
  EXPECT_THAT(warnings(web), IsEmpty());
  EXPECT_THAT(warnings("\n  web: {image: 'app:2', cpu_percent: 5, cpu_count: 2}"),
              ElementsAre(HasSubstr("cpu_percent is ignored")));
  EXPECT_THAT(warnings(web), IsEmpty());
  EXPECT_THAT(warnings(web + "  db: {image: 'app:1', cpu_count: 2}"),
              ::testing::Contains(HasSubstr("compose.yaml:4:")));
}

TEST_F(ClusterTest, APlanShowsValuesOnRequestButNoSecretFromAnySource) {
  std::string shown;
  const auto keep = [&](const v1::Plan& plan) {
    shown = plan.DebugString();
    return absl::OkStatus();
  };
  for (const std::string release : {"1", "2"}) {
    folder_.Write("file", "hunter-f" + release);
    ASSERT_OK(Deploy(absl::StrReplaceAll(R"(
  web:
    image: app:1
    environment: {LEVEL: level-#, A: 'secret://file', B: 'secret://run'}
    logging: {options: {tag: 'secret://file'}}
    x-pre_deploy: {command: [migrate-#], environment: {C: 'secret://run'}}
  other: {image: 'app:1', command: [serve, hunter-f#], environment: {MODE: mode-#}}
secrets: {file: {file: file}, run: {x-command: echo hunter-r#}})",
                                         {{"#", release}}),
                     {.plan = {.show_values = true}, .on_plan = keep}));
    EXPECT_THAT(shown, ::testing::Not(HasSubstr("hunter")));
  }
  for (const char* value : {"level-1", "level-2", "migrate-2"})
    EXPECT_THAT(shown, HasSubstr(value));
  // Nothing has said which variables of `other` are secrets.
  EXPECT_THAT(shown, ::testing::Not(HasSubstr("mode-2")));
}

TEST_F(ClusterTest, DeploysListsAndThenHasNothingToDo) {
  const std::string web = "  web: {image: 'app:1', scale: 3, x-ports: [80/http]}";
  EXPECT_EQ(Deploy(web, {.dry_run = true}).value().result(), Outcome::RESULT_UNSPECIFIED);
  EXPECT_THAT(Running(), IsEmpty());
  EXPECT_EQ(Deploy(web).value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_THAT(Running(), ElementsAre("shop.web.1.r1", "shop.web.2.r1", "shop.web.3.r1"));
  EXPECT_THAT(client_.ListServices().value().DebugString(), HasSubstr("web.example.test"));
  const auto machines = client_.ListMachines().value();
  EXPECT_TRUE(machines.quorum());
  EXPECT_EQ(machines.machines_size(), 3);
  EXPECT_EQ(Deploy(web).value().result(), Outcome::RESULT_UNCHANGED);
}

TEST_F(ClusterTest, KeepsAPinUntilAPull) {
  const std::string web = "  web: {image: 'app:1'}";
  ASSERT_OK(Deploy(web));
  ASSERT_OK_AND_ASSIGN(const std::string digest, cluster_->Publish("docker.io/library/app:1"));
  EXPECT_EQ(Deploy(web).value().result(), Outcome::RESULT_UNCHANGED);
  EXPECT_EQ(Deploy(web, {.plan = {.pull = true}}).value().result(), Outcome::RESULT_COMMITTED);
  EXPECT_EQ(client_.ListServices().value().services(0).image(), "app:1@" + digest);
  EXPECT_THAT(Deploy("  web: {image: other}"), StatusIs(Code::kNotFound, "Publish"));
}

TEST_F(ClusterTest, RollsEveryServiceBackAndPrintsNothing) {
  ::testing::internal::CaptureStderr();
  ASSERT_OK(Deploy("  api: {image: 'app:1'}\n  web: {image: 'app:1', depends_on: [api]}"));
  const auto outcome =
      Deploy("  api: {image: 'app:2'}\n  web: {image: 'app:broken', depends_on: [api]}");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  ASSERT_OK(outcome);
  EXPECT_EQ(outcome->result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_THAT(outcome->failure(), HasSubstr("exited with code 7 before it became ready"));
  EXPECT_THAT(outcome->output(), HasSubstr("no config"));
  EXPECT_THAT(Running(), ElementsAre("shop.api.1.r1", "shop.web.1.r1"));
}

TEST_F(ClusterTest, TiesAVolumeToItsMachineAndPausesAnUndoOnItsData) {
  const auto db = [](const std::string& tag) {
    return "  db: {image: 'app:" + tag + "', volumes: ['pg:/d']}\nvolumes: {pg: {external: true}}";
  };
  EXPECT_THAT(Deploy(db("1")), StatusIs(Code::kNotFound, "external volume pg"));
  EXPECT_THAT(cluster_->CreateVolume("m9", "pg"), StatusIs(Code::kNotFound, "m9"));
  ASSERT_OK(cluster_->CreateVolume("m2", "pg"));
  ASSERT_OK(Deploy(db("1")));
  EXPECT_EQ(client_.ListReplicas().value().replicas(0).replica().machine_id(), "id-m2");
  ASSERT_OK_AND_ASSIGN(const Outcome outcome, Deploy(db("broken")));
  EXPECT_EQ(outcome.result(), Outcome::RESULT_PAUSED);
  EXPECT_THAT(outcome.held(), ElementsAre("db"));
}

TEST_F(ClusterTest, RunsAJobAndStreamsItsOutput) {
  ASSERT_OK(cluster_->Publish("migrate", {.output = "3 tables\n"}));
  const auto project = [](const std::string& image) {
    return "  job: {image: '" + image + "', restart: 'no'}\n  web: {image: 'app:1', depends_on: " +
           "{job: {condition: service_completed_successfully}}}";
  };
  std::string output;
  const auto note = [&](const v1::DeployEvent& event) { output += event.job_output().text(); };
  EXPECT_THAT(Deploy(project("app:broken")).value().failure(), HasSubstr("exited with code 7"));
  EXPECT_TRUE(Succeeded(Deploy(project("migrate"), {.on_event = note}).value()));
  EXPECT_EQ(output, "3 tables\n");
}

TEST_F(ClusterTest, KeepsRevisionsSecretsAndNotes) {
  ASSERT_OK(Deploy("  web: {image: 'app:1'}"));
  v1::ServicePatch patch;
  patch.set_service("web");
  patch.set_image("app:2");
  EXPECT_EQ(Revisions(client_).Update("shop", patch).value().result, ChangeResult::kUpdated);
  v1::HistoryRequest shop;
  shop.set_project("shop");
  EXPECT_EQ(Revisions(client_).RollBack(shop).value().result, ChangeResult::kUpdated);
  EXPECT_THAT(client_.ListServices().value().services(0).image(), HasSubstr("app:1@"));
  EXPECT_OK(Secrets(client_).List());
  EXPECT_OK(Notes(client_).List(""));
}

TEST_F(ClusterTest, SaysWhatItDoesNotSupport) {
  EXPECT_THAT(client_.GetBackup(), StatusIs(Code::kUnimplemented, "in memory"));
  EXPECT_THAT(Deploy("  web: {image: 'app:1', x-caddy: 'a.example.test { respond hi }'}"),
              StatusIs(Code::kUnimplemented, "in memory"));
  EXPECT_THAT(Cluster::Start({.machines = 0}), StatusIs(Code::kInvalidArgument, "machines"));
  EXPECT_THAT(Cluster::Start({.domain = "a b"}), StatusIs(Code::kInvalidArgument, "domain"));
}

TEST_F(ClusterTest, ACancelledCallLeavesTheRolloutWhichCanBeCancelledInTurn) {
  ASSERT_OK(Deploy("  web: {image: 'app:1'}"));
  Cancellation cancellation;
  auto outcome = DeployStuck(cancellation);
  cancellation.Cancel();
  EXPECT_TRUE(RolloutMayGoOn(outcome.get().status()));
  v1::SteerRolloutRequest request;
  *request.mutable_rollout() = NameRollout("shop", 2);
  ASSERT_OK(client_.CancelRollout(request));
  EXPECT_EQ(client_.AttachRollout(request.rollout()).value().result(), Outcome::RESULT_ROLLED_BACK);
  EXPECT_THAT(Running(), ElementsAre("shop.web.1.r1"));
}

TEST_F(ClusterTest, EndsInTheMiddleOfARolloutAndLeavesNoFile) {
  Cancellation cancellation;
  auto outcome = DeployStuck(cancellation);
  const std::string socket = cluster_->connection().unix_socket;
  cluster_ = nullptr;
  cancellation.Cancel();
  EXPECT_FALSE(outcome.get().ok());
  EXPECT_FALSE(PathExists(socket.substr(0, socket.rfind('/'))));
}

TEST_F(ClusterTest, OneClientDeploysProjectsFromSeveralThreads) {
  std::vector<std::future<absl::StatusOr<Outcome>>> outcomes;
  for (int n = 0; n < 3; ++n) {
    v1::Deployment deployment;
    deployment.set_project(absl::StrCat("p", n));
    deployment.add_services()->set_name("web");
    deployment.mutable_services(0)->mutable_container()->set_image("app:1");
    outcomes.push_back(std::async(
        std::launch::async, [this, deployment] { return Projects(client_).Apply(deployment); }));
  }
  for (auto& outcome : outcomes) EXPECT_TRUE(Succeeded(outcome.get().value()));
  EXPECT_THAT(Running(), ElementsAre("p0.web.1.r1", "p1.web.1.r1", "p2.web.1.r1"));
}

TEST_F(ClusterTest, AsksAboutEachPlanAndPlansAgainAfterAChange) {
  const auto refuse = [](const v1::Plan&) { return absl::PermissionDeniedError("not today"); };
  EXPECT_THAT(Deploy("  web: {image: 'app:1'}", {.on_plan = refuse}),
              StatusIs(Code::kPermissionDenied, "not today"));
  EXPECT_THAT(Running(), IsEmpty());

  std::vector<std::string> warnings;
  const DeployOptions options = {
      .on_warning = [&](const std::string& warning) { warnings.push_back(warning); },
      .on_plan =
          [&](const v1::Plan&) {
            return warnings.empty() ? Deploy("  web: {image: 'app:1'}").status() : absl::OkStatus();
          }};
  EXPECT_EQ(Deploy("  web: {image: 'app:2'}", options).value().revision(), 2);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("planning again")));
}

TEST_F(ClusterTest, SparesTheServicesOfInactiveProfilesAndNamesOrphans) {
  ASSERT_OK(Deploy("  a: {image: 'app:1'}\n  b: {image: 'app:1'}\n  c: {image: 'app:1'}"));
  std::vector<std::string> noted;
  const auto note = [&](const v1::Plan& plan) {
    for (const v1::Notice& notice : plan.notices()) noted.push_back(notice.service());
    return absl::OkStatus();
  };
  ASSERT_OK(
      Deploy("  a: {image: 'app:1'}\n  b: {image: 'app:1', profiles: [rare]}", {.on_plan = note}));
  EXPECT_THAT(noted, ElementsAre("c"));
  EXPECT_EQ(Running().size(), 3);
}

TEST_F(ClusterTest, KeepsARenamedServiceOffItsOldVolumeThoughAProfileIsInactive) {
  const std::string rest =
      ": {image: 'app:1', volumes: ['data:/data']}\n"
      "  debug: {image: 'app:1', profiles: [rare]}\nvolumes: {data: {}}";
  ASSERT_OK(Deploy("  db" + rest));
  EXPECT_THAT(Deploy("  postgres" + rest).status(),
              StatusIs(Code::kFailedPrecondition, "the volume shop_data is in use by db"));
}

constexpr char kDataUser[] = ": {image: 'app:1', volumes: ['data:/data']}\n";

class NamedDeployTest : public ClusterTest {
 protected:
  void SetUp() override {
    ASSERT_OK(
        Deploy(absl::StrCat("  db", kDataUser, "  web: {image: 'app:1'}\nvolumes: {data: {}}")));
  }

  // Deploys only `new`, which uses the volume of db, from files that have these others too.
  absl::Status DeployNew(const std::string& others, const std::string& depends_on = "",
                         bool remove_orphans = false) {
    const std::string path = folder_.Write(
        "compose.yaml",
        absl::StrCat("name: shop\nvolumes: {data: {}}\nservices:\n  new: {image: 'app:1', ",
                     "volumes: ['data:/data'], depends_on: [", depends_on, "]}\n", others));
    UC_ASSIGN_OR_RETURN(ComposeProject project,
                        LoadCompose({.files = {path}, .services = {"new"}}));
    project.deployment.set_remove_orphans(remove_orphans);
    return Projects(client_).Deploy(project).status();
  }
};

TEST_F(NamedDeployTest, KeepsARenamedServiceOffItsOldVolumeUnlessOrphansAreRemoved) {
  const std::string web = "  web: {image: 'app:2'}";
  for (const std::string& others : {std::string(), web}) {
    EXPECT_THAT(DeployNew(others),
                StatusIs(Code::kFailedPrecondition, "the volume shop_data is in use by db"));
  }
  ASSERT_OK(DeployNew(web, "", /*remove_orphans=*/true));
  EXPECT_THAT(Running(), ElementsAre("shop.new.1.r2", "shop.web.1.r1"));
}

TEST_F(NamedDeployTest, SharesAVolumeWithAServiceOfTheFilesThoughAnotherIsAnOrphan) {
  ASSERT_OK(DeployNew(absl::StrCat("  db", kDataUser)));
  EXPECT_THAT(Running(), ElementsAre("shop.db.1.r1", "shop.new.1.r2", "shop.web.1.r1"));
}

TEST_F(NamedDeployTest, SharesAVolumeWithItsDependency) {
  ASSERT_OK(DeployNew(absl::StrCat("  db", kDataUser), "db"));
  EXPECT_THAT(Running(), ElementsAre("shop.db.1.r1", "shop.new.1.r2", "shop.web.1.r1"));
}

}  // namespace
}  // namespace uc::testing
