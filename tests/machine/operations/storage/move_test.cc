// Tests the commands that work across machines, with three real VolumeManagers on fake engines.
#include "machine/operations/storage/move.h"

#include <atomic>

#include "base/files.h"
#include "google/protobuf/text_format.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Code = absl::StatusCode;
using Task = v1::VolumeTask;

constexpr char kAnonymous[] = "shop.db.1.cache";

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

// A fake engine that dies, as far as a VolumeManager can tell, just after its Nth change to a
// volume.
class DyingEngine : public FakeEngine {
 public:
  absl::Status CreateVolume(const docker::VolumeConfig& config) override {
    return dead() ? Death() : Count(FakeEngine::CreateVolume(config));
  }
  absl::Status RemoveVolume(const std::string& name) override {
    return dead() ? Death() : Count(FakeEngine::RemoveVolume(name));
  }
  absl::StatusOr<Volume> InspectVolume(const std::string& name) override {
    return dead() ? Death() : FakeEngine::InspectVolume(name);
  }

  // A countdown that all the engines share. Nothing works once it is zero.
  std::atomic<int>* fuse = nullptr;

 private:
  static absl::Status Death() { return absl::UnavailableError("dead"); }
  bool dead() const { return *fuse <= 0; }
  absl::Status Count(const absl::Status& status) const { return --*fuse <= 0 ? Death() : status; }
};

// The service db.shop runs on m1, with the volume `data` and an anonymous one.
struct World {
  struct Machine {
    DyingEngine engine;
    std::unique_ptr<sqlite::Database> database = store::MemoryDatabase();
    std::optional<volumes::VolumeManager> volume_manager;
    bool away = false;
  };

  World() {
    for (const char* id : {"id-m1", "id-m2", "id-m3"}) machines[id].engine.fuse = &fuse;
    Boot();
    SetSpec("");
    cluster.Put(store::keys::kProjects + "shop",
                FromText<v1::ProjectRecord>("services { key: 'db' value: 1 }"));
    cluster.Put(
        store::keys::kReplicas + "shop.db.1.r1",
        FromText<v1::Replica>(
            "name: 'shop.db.1.r1' project: 'shop' service: 'db' revision: 1 machine_id: 'id-m1'"));
    cluster.Put(store::keys::kStatuses + "id-m1/shop.db.1.r1",
                FromText<v1::ReplicaStatus>("writable_volumes: ['data', 'shop.db.1.cache']"));
    for (const char* volume : {"data", kAnonymous}) {
      EXPECT_OK(Create(volume, "m1"));
      EXPECT_OK(WriteFileAtomically(
          On("m1").volume_manager->Find(volume).value().mountpoint() + "/rows", volume));
    }
  }

  // Starts each daemon afresh.
  void Boot() {
    fuse = INT_MAX;
    for (auto& [id, machine] : machines) Boot(machine);
  }

  void Boot(Machine& machine) const {
    machine.volume_manager.emplace(machine.engine, *machine.database, *cluster.mirror,
                                   volumes::VolumeManager::Users{[](const auto&) { return true; },
                                                                 [](const auto&) { return true; }});
  }

  void SetSpec(const std::string& more) const {
    cluster.Put(
        store::keys::kSpecs + store::keys::SpecId("shop", 1, "db"),
        FromText<v1::ServiceSpec>(
            "name: 'db' container { mounts { type: TYPE_VOLUME source: 'data' } } " + more));
  }

  Machine& On(const std::string& name) { return machines.at("id-" + name); }

  absl::Status Create(const std::string& volume, const std::string& machine) const {
    return inventory
        .Create(FromText<v1::CreateVolumeRequest>("name { volume: '" + volume + "' machine: '" +
                                                  machine + "' }"))
        .status();
  }

  absl::Status Move(const std::string& machine, const std::string& volume = "data",
                    const std::string& more = "") {
    const auto deploy = [&](const v1::Deployment& deployment) {
      restored.push_back(deployment.ShortDebugString());
      return absl::OkStatus();
    };
    const auto on_event = [&](const v1::MoveEvent& event) {
      if (event.has_plan()) plan = event.plan();
    };
    absl::Status status = storage::MoveVolume(
        {*cluster.mirror, session, inventory, deploy, on_event, [] { return false; },
         [&](const auto&, const auto&) { return target_check; }},
        FromText<v1::MoveVolumeRequest>("volume: '" + volume + "' machine: '" + machine + "'" +
                                        more));
    EXPECT_TRUE(
        cluster.Reaches([](const store::ClusterView& view) { return view.locks.rows.empty(); }));
    return status;
  }

  // Returns the data that a container would find if it started on the machine now, or "none" if it
  // would not start.
  std::string Rows(const std::string& machine, const std::string& volume) {
    const absl::StatusOr<docker::Engine::Volume> found = On(machine).volume_manager->Find(volume);
    return found.ok() ? ReadFile(found->mountpoint() + "/rows").value_or("empty") : "none";
  }

  std::vector<std::string> Names(const std::string& machine) {
    std::vector<std::string> names;
    const auto volumes = On(machine).engine.ListVolumes();
    for (const docker::Engine::Volume& volume : *volumes) names.push_back(volume.name());
    return names;
  }

  std::vector<std::string> Locations() const {
    std::vector<std::string> ids;
    const store::ClusterView view = cluster.View();
    for (const auto& [id, row] : view.volume_locations.rows) ids.push_back(id);
    return ids;
  }

  // Each task also counts the fuse down: once before it is performed, and once before it is
  // answered.
  absl::StatusOr<v1::VolumeReport> Perform(const std::string& id, const Task& task,
                                           const volumes::TaskStreams& streams) {
    const auto cut = [&] {
      return machines.at(id).away || (task.kind() != Task::KIND_LIST && --fuse <= 0);
    };
    if (cut()) return absl::UnavailableError("cut off");
    before(task);
    const auto count = [&](absl::string_view piece) {
      sent_bytes += std::ssize(piece);
      return streams.out(piece);
    };
    auto report =
        machines.at(id).volume_manager->Perform(task, {streams.in, count}, Cancellation::Never());
    return cut() ? absl::UnavailableError("cut off") : report;
  }

  FakeCluster cluster{3};
  store::Session session{*cluster.mirror, "id-m3"};
  std::atomic<int> fuse = INT_MAX;
  std::atomic<int64_t> sent_bytes = 0;
  std::map<std::string, Machine> machines;
  std::function<void(const Task&)> before = [](const Task&) {};
  storage::Inventory inventory{*cluster.mirror,
                               [this](const auto&... arguments) { return Perform(arguments...); }};
  // The result that the check of the target returns.
  absl::Status target_check;
  v1::MovePlan plan;
  std::vector<std::string> restored;
};

void ExpectMoved(World& world) {
  EXPECT_EQ(world.Rows("m2", "data"), "data");
  EXPECT_EQ(world.Rows("m2", kAnonymous), kAnonymous);
  EXPECT_THAT(world.Names("m2"), ElementsAre("data", kAnonymous));
  const std::vector<std::string> kept = world.Names("m1");
  ASSERT_THAT(kept, ElementsAre(StartsWith("data.moved-"), StartsWith("shop.db.1.cache.moved-")));
  EXPECT_EQ(world.Rows("m1", kept[0]), "data");
  EXPECT_THAT(world.Locations(), ElementsAre("data/id-m2", "shop.db.1.cache/id-m2"));
  EXPECT_THAT(world.restored,
              ElementsAre(R"(project: "shop" restore: "db" author { command: "volume move" })"));
}

TEST(Move, TouchesNothingIfTheTargetIsUnfitButFinishesWhatItHasSealed) {
  World world;
  world.target_check = absl::NotFoundError("no image");
  world.before = [](const Task& task) { EXPECT_EQ(task.kind(), Task::KIND_LIST); };
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kFailedPrecondition, "or moved: no image"));

  world.target_check = absl::OkStatus();
  world.before = [&](const Task& task) { world.On("m2").away |= task.kind() == Task::KIND_SEAL; };
  EXPECT_FALSE(world.Move("m2").ok());
  world.On("m2").away = false;
  world.before = [](const Task&) {};
  world.target_check = absl::NotFoundError("no image");
  ASSERT_OK(world.Move("m2"));
  ExpectMoved(world);
}

TEST(Move, SurvivesBeingCutOffAtEveryPoint) {
  for (int point = 1;; ++point) {
    SCOPED_TRACE(point);
    World world;
    world.fuse = point;
    if (world.Move("m2").ok()) {
      EXPECT_GT(point, 30);
      ExpectMoved(world);
      break;
    }
    world.Boot();
    // A plan finds the volume somewhere, and at most one copy, a whole one, can be started on.
    EXPECT_GT(std::ranges::count(world.Names("m1"), "data") +
                  std::ranges::count(world.Names("m2"), "data"),
              0);
    for (const std::string volume : {"data", kAnonymous}) {
      EXPECT_THAT((std::set{world.Rows("m1", volume), world.Rows("m2", volume)}),
                  ::testing::AllOf(::testing::Contains("none"),
                                   ::testing::IsSubsetOf({std::string("none"), volume})));
    }
    EXPECT_TRUE(world.Rows("m2", "data") == "none" || world.Rows("m2", kAnonymous) != "none");
    ASSERT_OK(world.Move("m2"));
    ExpectMoved(world);
  }
}

TEST(Move, GoesBackAgain) {
  World world;
  for (const char* machine : {"m2", "m1", "m2"}) {
    ASSERT_OK(world.Move(machine));
    EXPECT_EQ(world.Rows(machine, "data"), "data");
  }
}

TEST(Move, StopsTheServicesOnlyForWhatHasChanged) {
  World world;
  const std::string folder = world.On("m1").volume_manager->Find("data").value().mountpoint();
  ASSERT_OK(WriteFileAtomically(folder + "/ballast", std::string(6 << 20, 'x')));
  int64_t sent_before_hold = 0;
  world.before = [&](const Task& task) {
    if (task.volume().name() != "data") return;
    if (task.kind() == Task::KIND_SEND_CHANGES) {
      EXPECT_EQ(world.On("m1").volume_manager->CheckAvailable("data").ok(), task.pass() < 2);
    }
    if (task.kind() != Task::KIND_HOLD) return;
    sent_before_hold = world.sent_bytes;
    EXPECT_OK(WriteFileAtomically(folder + "/rows", "flushed"));
  };
  ASSERT_OK(world.Move("m2"));
  EXPECT_GT(sent_before_hold, 6 << 20);
  EXPECT_LT(world.sent_bytes - sent_before_hold, 1000);
  EXPECT_EQ(world.Rows("m2", "data"), "flushed");
}

TEST(Move, StopsTheServicesWhenTheyWriteAsFastAsItCopies) {
  World world;
  const std::string folder = world.On("m1").volume_manager->Find("data").value().mountpoint();
  uint32_t passes = 0;
  world.before = [&](const Task& task) {
    if (task.kind() != Task::KIND_SEND_CHANGES || task.volume().name() != "data") return;
    passes = task.pass() + 1;
    EXPECT_OK(WriteFileAtomically(folder + "/log", std::string(5 << 20, 'a' + passes)));
  };
  ASSERT_OK(world.Move("m2"));
  EXPECT_EQ(passes, 3);
}

TEST(Move, StopsNothingIfTheCopyIsDamagedOrForgotten) {
  World world;
  const std::string folder = world.On("m1").volume_manager->Find("data").value().mountpoint();
  ASSERT_OK(WriteFileAtomically(folder + "/ballast", std::string(5 << 20, 'x')));
  std::function<void()> mishap;
  world.before = [&](const Task& task) {
    EXPECT_NE(task.kind(), Task::KIND_HOLD);
    if (task.kind() == Task::KIND_APPLY_CHANGES && task.pass() == 1) mishap();
  };
  mishap = [&] {
    const auto stagings = world.On("m2").engine.ListVolumes();
    for (const docker::Engine::Volume& staging : *stagings)
      EXPECT_OK(WriteFileAtomically(staging.mountpoint() + "/partial/rows", "rot"));
  };
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kDataLoss, "differs from the original"));
  EXPECT_THAT(world.Names("m2"), IsEmpty());

  mishap = [&] { world.Boot(world.On("m2")); };
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kAborted, "restarted during the copy"));
  EXPECT_THAT(world.Names("m2"), IsEmpty());
}

TEST(Move, ChangesNothingIfTheSourceIsWrittenToOrFreeToRun) {
  World world;
  const std::string folder = world.On("m1").volume_manager->Find("data").value().mountpoint();
  world.before = [&](const Task& task) {
    if (task.kind() == Task::KIND_CHECK_UNCHANGED && task.volume().name() == "data") {
      EXPECT_OK(WriteFileAtomically(folder + "/late", "row"));
    }
  };
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kDataLoss, "differs from the original"));
  EXPECT_THAT(world.Names("m2"), IsEmpty());
  world.before = [&](const Task& task) {
    if (task.kind() == Task::KIND_SEAL) world.Boot();
  };
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kAborted, "free to run"));
  EXPECT_EQ(world.Rows("m1", "data"), "data");
  EXPECT_EQ(world.Rows("m2", "data"), "none");
  EXPECT_THAT(world.restored, IsEmpty());
}

TEST(Move, IsTakenBackOnlyOnceALostTargetIsForgotten) {
  World world;
  world.before = [&](const Task& task) {
    if (task.kind() == Task::KIND_ADOPT && task.volume().name() == "data")
      world.On("m2").away = true;
  };
  ASSERT_FALSE(world.Move("m2").ok());
  EXPECT_THAT(world.On("m1").volume_manager->CheckAvailable("data"),
              StatusIs(Code::kFailedPrecondition, "uc volume move data m2"));
  for (const std::string volume : {"data", kAnonymous}) {
    EXPECT_THAT(world.Move("m1"),
                StatusIs(Code::kFailedPrecondition, "uc volume rm " + volume + " -m m2"));
    auto request =
        FromText<v1::RemoveVolumeRequest>("name { volume: '" + volume + "' machine: 'm2' }");
    EXPECT_THAT(world.inventory.Remove(request),
                StatusIs(Code::kFailedPrecondition, "cannot be asked"));
    request.set_forget(true);
    EXPECT_TRUE(world.inventory.Remove(request).value().forgotten());
  }
  ASSERT_OK(world.Move("m1"));
  EXPECT_EQ(world.Rows("m1", "data"), "data");
  EXPECT_EQ(world.Rows("m1", kAnonymous), kAnonymous);
}

TEST(Move, RefusesOrWarnsBeforeItStopsAnything) {
  World world;
  EXPECT_THAT(world.Move("m9"), StatusIs(Code::kInvalidArgument, "no machine \"m9\""));
  EXPECT_THAT(world.Move("m2", "other"), StatusIs(Code::kNotFound, "no machine has the volume"));
  EXPECT_THAT(world.Move("m2", kAnonymous), StatusIs(Code::kFailedPrecondition, "anonymous"));
  world.SetSpec("mode: MODE_GLOBAL");
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kFailedPrecondition, "global service"));
  world.SetSpec("placement { machines: 'm1' }");
  ASSERT_OK(world.Create(kAnonymous, "m3"));
  EXPECT_THAT(world.Move("m3"), StatusIs(Code::kFailedPrecondition, "m3 has a volume called"));
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kFailedPrecondition, "m1 and m3 each have"));
  ASSERT_OK(world.On("m3").engine.RemoveVolume(kAnonymous));
  EXPECT_THAT(world.Move("m2"), StatusIs(Code::kFailedPrecondition, "add --leave-stopped"));
  ASSERT_OK(world.Move("m2", "data", " leave_stopped: true"));
  EXPECT_TRUE(world.restored.empty());
  EXPECT_THAT(world.plan.warnings(), ElementsAre(HasSubstr("may not run on m2")));
}

TEST(Move, HoldsTheLocksOfItsProjects) {
  World world;
  int locked = 0;
  world.before = [&](const Task& task) {
    if (task.kind() == Task::KIND_HOLD || task.kind() == Task::KIND_SET_ASIDE)
      locked += static_cast<int>(world.cluster.View().locks.rows.count("shop"));
  };
  ASSERT_OK(world.Move("m2"));
  EXPECT_EQ(locked, 4);
}

TEST(Import, IsWholeOrNothingAndOverwritesNoData) {
  World world;
  const auto name = [](const std::string& machine) {
    return FromText<v1::VolumeName>("volume: 'data' machine: '" + machine + "'");
  };
  std::string tar;
  ASSERT_OK(world.inventory.Export(name(""), [&](absl::string_view piece) {
    tar.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  EXPECT_THAT(world.inventory.Import(name(""), volumes::SourceOf(tar)),
              StatusIs(Code::kAlreadyExists, "never overwrites"));
  EXPECT_THAT(
      world.inventory.Import(name("m2"), volumes::SourceOf(tar.substr(0, tar.size() - 1024))),
      StatusIs(Code::kInvalidArgument, "cut short"));
  EXPECT_THAT(world.Names("m2"), IsEmpty());

  ASSERT_OK(world.Create("data", "m3"));
  for (const char* machine : {"m2", "m3"}) {
    ASSERT_OK(world.inventory.Import(name(machine), volumes::SourceOf(tar)));
    EXPECT_EQ(world.Rows(machine, "data"), "data");
    EXPECT_THAT(world.Names(machine), ElementsAre("data"));
  }
  EXPECT_THAT(world.Locations(), ::testing::Contains("data/id-m2"));
  EXPECT_THAT(world.inventory.Export(name(""), nullptr),
              StatusIs(Code::kInvalidArgument, "m1, m2, m3"));
}

}  // namespace
}  // namespace uc::testing
