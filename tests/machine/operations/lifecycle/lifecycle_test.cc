#include <future>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "google/protobuf/text_format.h"
#include "machine/operations/lifecycle/control.h"
#include "machine/operations/lifecycle/one_off_placement.h"
#include "machine/operations/lifecycle/project_volumes.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Lines = std::vector<std::string>;

template <typename Message>
Message Parsed(const std::string& text) {
  Message message;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

// The project "shop" has web on m1 and m2, and db on m2. web depends on db.
class ShopTest : public ::testing::Test {
 protected:
  ShopTest() {
    UC_CHECK(session_.TryLock(".opened").ok());
    Commit("db", "replicas: 1", {"m2"});
    Commit("web", "replicas: 2 depends_on { service: 'db' }", {"m1", "m2"});
  }

  void Commit(const std::string& service, const std::string& spec, const Lines& machines,
              const std::string& project = "shop") {
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId(project, 1, service),
                 Parsed<v1::ServiceSpec>(absl::StrCat("name: '", service, "' ", spec)));
    v1::ProjectRecord head = cluster_.View().projects.Get(project);
    (*head.mutable_services())[service] = 1;
    cluster_.Put(store::keys::kProjects + project, head);
    for (size_t slot = 1; slot <= machines.size(); ++slot) {
      const std::string name = absl::StrCat(project, ".", service, ".", slot);
      cluster_.Put(
          store::keys::kReplicas + name,
          Parsed<v1::Replica>(absl::StrCat(
              "name: '", name, "' project: '", project, "' service: '", service, "' slot: ", slot,
              " revision: 1 phase: PHASE_ROUTED machine_id: 'id-", machines[slot - 1], "'")));
    }
  }

  void SetRollout(const std::string& text) {
    cluster_.Put(store::keys::kRollouts + store::keys::RevisionId("shop", 2),
                 Parsed<v1::RolloutRecord>("project: 'shop' revision: 2 services: 'web' " + text));
  }

  // Runs the action, and returns each result as "web/1 DONE", or the error.
  Lines Control(const std::string& action, const Lines& services, bool quorum = true) {
    auto request = Parsed<v1::ControlRequest>("project: 'shop' action: ACTION_" + action);
    request.mutable_services()->Add(services.begin(), services.end());
    Lines results;
    const auto send = [&](const v1::ControlEvent& event) {
      if (event.waiting() == 2) waiting_.Notify();
      if (event.has_warning()) warnings_.push_back(event.warning());
      if (event.has_progress()) {
        std::string& line = progress_.emplace_back(
            v1::ControlProgress::Awaited_Name(event.progress().awaited()).substr(8));
        for (const v1::ControlResult& replica : event.progress().replicas())
          absl::StrAppend(&line, " ", replica.service(), "/", replica.slot());
      }
      if (!event.has_result()) return;
      const v1::ControlResult& result = event.result();
      results.push_back(absl::StrCat(result.service(), "/", result.slot(), " ",
                                     v1::ControlResult::Result_Name(result.result()).substr(7)));
    };
    const absl::Status status =
        lifecycle::ControlServices({*cluster_.mirror, peers_, quorum ? &session_ : nullptr, send,
                                    [] { return false; }, Cancellation::Never()},
                                   request);
    return status.ok() ? results : Lines{std::string(status.message())};
  }

  // Returns the commands that were sent, such as "STOP web.1". A confirmation by several machines
  // is one line.
  Lines Commands() const {
    Lines lines;
    for (const v1::MachineCommand& command : peers_.commands()) {
      std::string line =
          v1::MachineCommand::Control::Action_Name(command.control().action()).substr(7);
      for (const std::string& name : command.control().replicas()) line += " " + name.substr(5);
      if (lines.empty() || lines.back() != line) lines.push_back(line);
    }
    return lines;
  }

  std::string Place(const std::string& service) {
    const rollout::ClusterSnapshot snapshot = rollout::TakeSnapshot(
        *cluster_.mirror, peers_, "shop", rollout::ClusterSnapshot::kForPlanning);
    const auto place = lifecycle::PlaceOneOff(
        cluster_.View(), snapshot,
        Parsed<v1::ServiceName>("project: 'shop' service: '" + service + "'"));
    return place.ok() ? absl::StrCat(place->machine(), " ", place->slot())
                      : std::string(place.status().message());
  }

  FakeCluster cluster_{2};
  FakePeers peers_;
  store::Session session_{*cluster_.mirror, "id-m1"};
  absl::Notification waiting_;
  Lines warnings_;
  Lines progress_;
};

TEST_F(ShopTest, StopUnroutesFirstAndTakesDependenciesLast) {
  EXPECT_THAT(Control("STOP", {"db", "web", "db"}),
              ElementsAre("web/1 DONE", "web/2 DONE", "db/1 DONE"));
  EXPECT_THAT(Commands(), ElementsAre("SUSPEND web.1", "SUSPEND web.2",
                                      "CONFIRM_UNROUTED web.1 web.2", "STOP web.1", "STOP web.2",
                                      "SUSPEND db.1", "CONFIRM_UNROUTED db.1", "STOP db.1"));
  EXPECT_THAT(Control("START", {"web", "db"}),
              ElementsAre("db/1 DONE", "web/1 DONE", "web/2 DONE"));
}

TEST_F(ShopTest, RestartTakesNoReplicaUntilTheLastIsRoutedAgain) {
  EXPECT_THAT(Control("RESTART", {"web"}), ElementsAre("web/1 DONE", "web/2 DONE"));
  EXPECT_THAT(Commands(), ElementsAre("SUSPEND_TO_RESTART web.1", "CONFIRM_UNROUTED web.1",
                                      "STOP web.1", "START web.1", "CONFIRM_ROUTED web.1",
                                      "SUSPEND_TO_RESTART web.2", "CONFIRM_UNROUTED web.2",
                                      "STOP web.2", "START web.2", "CONFIRM_ROUTED web.2"));
}

TEST_F(ShopTest, ProgressSaysWhatIsAwaitedOfWhichReplicas) {
  Control("STOP", {"web"});
  Control("RESTART", {"db"});
  EXPECT_THAT(progress_, ElementsAre("UNROUTED web/1 web/2", "STOPPED web/1 web/2", "UNROUTED db/1",
                                     "STOPPED db/1", "READY db/1", "ROUTED db/1"));
}

TEST_F(ShopTest, RestartEndsAtAReplicaThatDoesNotComeBack) {
  peers_.ScriptStart("shop.db.1", Parsed<v1::CommandResult>("failure: 'exited'"));
  EXPECT_THAT(Control("RESTART", {"web", "db"}),
              ElementsAre("db/1 FAILED", "web/1 SKIPPED", "web/2 SKIPPED"));
  EXPECT_EQ(Commands().back(), "START db.1");
}

TEST_F(ShopTest, RestartSparesTheLastServingReplicaWhileTheOthersAreOutOfReach) {
  Commit("api", "replicas: 3", {"m1", "m2", "m1"});
  Commit("cache", "replicas: 1", {"m1"});
  for (const char* replica : {"shop.web.1", "shop.api.1", "shop.api.3", "shop.cache.1"}) {
    v1::MachineCommand command;
    command.set_start(replica);
    peers_.Send({"id-m1"}, command, [](const absl::StatusOr<v1::CommandResult>&) {});
  }
  peers_.Kill("id-m2");
  EXPECT_THAT(Control("RESTART", {"web", "api", "cache"}),
              ElementsAre("api/2 UNREACHABLE", "api/1 DONE", "api/3 DONE", "cache/1 DONE",
                          "web/2 UNREACHABLE", "web/1 SKIPPED"));
  EXPECT_EQ(Commands().back(), "CONFIRM_ROUTED cache.1");
}

TEST_F(ShopTest, AMachineThatDoesNotAnswerCostsOnlyItsOwnReplicas) {
  peers_.Kill("id-m2");
  EXPECT_THAT(Control("STOP", {"web"}, /*quorum=*/false),
              ElementsAre("web/1 DONE", "web/2 UNREACHABLE"));
}

TEST_F(ShopTest, WaitsForAnOpenRolloutOrWithoutQuorumLeavesItsServicesAlone) {
  SetRollout("");
  EXPECT_THAT(Control("STOP", {"db", "web"}, /*quorum=*/false),
              ElementsAre(HasSubstr("revision 2 is changing web")));
  auto stop = std::async(std::launch::async, [&] { return Control("STOP", {"web"}); });
  waiting_.WaitForNotification();
  EXPECT_THAT(Commands(), IsEmpty());
  EXPECT_THAT(Control("STOP", {"db"}, /*quorum=*/false), ElementsAre("db/1 DONE"));
  SetRollout("finished: true outcome { result: RESULT_COMMITTED }");
  EXPECT_THAT(stop.get(), ElementsAre("web/1 DONE", "web/2 DONE"));
}

TEST_F(ShopTest, AStartSaysThatAPausedRolloutKeepsReplicasOutOfService) {
  v1::Replica replaced = cluster_.View().replicas.Get("shop.web.1");
  replaced.set_phase(v1::Replica::PHASE_RETIRED);
  cluster_.Put(store::keys::kReplicas + replaced.name(), replaced);
  SetRollout("finished: true outcome { result: RESULT_PAUSED }");
  EXPECT_THAT(Control("START", {"db", "web"}), ElementsAre("db/1 DONE", "web/2 DONE"));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("revision 2 is paused, and the replicas of web")));
}

TEST_F(ShopTest, ChangesNothingIfOneServiceIsAJobOrUnknown) {
  Commit("migrate", "mode: MODE_JOB", {});
  EXPECT_THAT(Control("STOP", {"web", "migrate"}), ElementsAre(HasSubstr("uc job run migrate")));
  EXPECT_THAT(Control("STOP", {"web", "api"}), ElementsAre(HasSubstr("no service \"api\"")));
  EXPECT_THAT(Commands(), IsEmpty());
}

TEST_F(ShopTest, AOneOffGoesBesideAReplicaOrWhereOneWouldAndNeverWithoutItsData) {
  Commit("none", "replicas: 0 placement { machines: 'm2' }", {});
  EXPECT_EQ(Place("web"), "m1 1");
  EXPECT_EQ(Place("db"), "m2 1");
  EXPECT_EQ(Place("none"), "m2 1");

  Commit("files", "container { mounts { type: TYPE_VOLUME source: 'data' target: '/d' } }", {"m1"});
  cluster_.Put(store::keys::kVolumeLocations + store::keys::VolumeLocationId("data", "id-m1"),
               Parsed<v1::VolumeLocation>("volume: 'data' machine_id: 'id-m1'"));
  peers_.Kill("id-m1");
  EXPECT_EQ(Place("web"), "m2 2");
  EXPECT_THAT(Place("files"), HasSubstr("has its data on m1"));
}

TEST_F(ShopTest, OnlyVolumesThatAreTheProjectsAloneMayBeDeleted) {
  const auto mount = [](const std::string& name, const std::string& more = "") {
    return absl::StrCat("mounts { type: TYPE_VOLUME source: '", name, "' ", more, " } ");
  };
  Commit("db",
         absl::StrCat("container { ", mount("shop_imported"), mount("by_hand"), mount("shared"),
                      mount("adopted", "volume { external: true }"), mount("blog_data"), "}"),
         {});
  Commit("app", "container { " + mount("shared") + "}", {}, "blog");
  v1::FindVolumesResponse found;
  for (const auto& [name, maker] :
       std::vector<std::pair<std::string, std::string>>{{"old", "shop"},
                                                        {"shop_imported", ""},
                                                        {"shop_unrelated", ""},
                                                        {"by_hand", ""},
                                                        {"shared", "shop"},
                                                        {"adopted", "shop"},
                                                        {"blog_data", "blog"},
                                                        {"busy", "shop"}}) {
    auto& volume = *found.add_volumes()->mutable_volume();
    volume.set_name(name);
    if (!maker.empty()) (*volume.mutable_labels())["uc.project"] = maker;
    volume.add_used_by(name == "busy" ? "backup" : "shop.db.1");
  }
  const auto kept_reasons = [&] {
    Lines lines;
    const v1::ProjectVolumes list =
        lifecycle::ListProjectVolumes(cluster_.View(), found, "shop").value();
    for (const auto& entry : list.volumes())
      lines.push_back(entry.info().volume().name() + ": " + entry.kept_because());
    return lines;
  };
  EXPECT_THAT(kept_reasons(),
              ElementsAre("old: ", "shop_imported: ", "by_hand: the project did not make it",
                          "shared: app.blog uses it", "adopted: it is external",
                          "blog_data: the project did not make it", "busy: backup uses it"));
  cluster_.Put(store::keys::kProjects + "shop", Parsed<v1::ProjectRecord>("revision: 2"));
  EXPECT_THAT(kept_reasons(), ElementsAre("old: ", "shop_imported: ", "shared: app.blog uses it",
                                          "adopted: it is external", "busy: backup uses it"));
  EXPECT_THAT(
      std::string(lifecycle::ListProjectVolumes(cluster_.View(), found, "shpo").status().message()),
      HasSubstr("did you mean \"shop\""));
}

TEST_F(ShopTest, TheVolumesOfAMachineThatIsAwayAreListedFromTheStore) {
  cluster_.Put(
      store::keys::kStatuses + store::keys::StatusId(cluster_.View().replicas.Get("shop.web.2")),
      Parsed<v1::ReplicaStatus>("writable_volumes: ['media', 'shop.web.2.cache-1']"));
  cluster_.Put(store::keys::kVolumeLocations + store::keys::VolumeLocationId("media", "id-m2"),
               Parsed<v1::VolumeLocation>("volume: 'media' machine_id: 'id-m2' project: 'shop'"));
  const auto found = Parsed<v1::FindVolumesResponse>(R"(
    warnings: "m2 cannot be asked"
    volumes { volume { name: "blog_data" } machine: "m2" machine_id: "id-m2" absence: "away" }
    volumes { volume { name: "media" } machine: "m2" machine_id: "id-m2" absence: "away" })");
  const v1::ProjectVolumes list =
      lifecycle::ListProjectVolumes(cluster_.View(), found, "shop").value();
  Lines lines;
  for (const auto& entry : list.volumes()) {
    const v1::VolumeInfo& info = entry.info();
    lines.push_back(absl::StrCat(info.volume().name(), " on ", info.machine(), ": ", info.absence(),
                                 entry.kept_because()));
  }
  EXPECT_THAT(lines, ElementsAre("media on m2: away",
                                 "shop.web.2.cache-1 on m2: its machine cannot be asked"));
}

}  // namespace
}  // namespace uc::testing
