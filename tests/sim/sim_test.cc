// Runs seeded schedules of faults against the real planner and rollout. To replay one schedule and
// print its journal:
//   UC_SIM_SEED=1234 build/tests/sim_test --gtest_filter=*Replay*
#include <cstdlib>
#include <iostream>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "proto/convert.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/sim/invariants.h"

namespace uc::sim {
namespace {

using ::testing::HasSubstr;
using Config = v1::RolloutConfig;
using Outcome = v1::Outcome;

// Consecutive seeds share a project and its update, so that faults hit every step of that update.
constexpr unsigned kSchedulesPerScenario = 50;
// The schedules from this seed on have a service that shares the network of another.
constexpr unsigned kFirstSidecarSeed = 1'000'000;
constexpr int kMaxEvents = 200'000;

void AddVolume(v1::ServiceSpec& spec, const std::string& name) {
  v1::Mount& mount = *spec.mutable_container()->add_mounts();
  mount.set_type(v1::Mount::TYPE_VOLUME);
  mount.set_source(name);
  mount.set_target("/data");
}

// A random project in two versions, before and after an update.
struct Scenario {
  explicit Scenario(unsigned seed) : random(seed) {
    before.set_project(kProject);
    after.set_project(kProject);
    const bool job = OneIn(4);
    const int other = static_cast<int>(random() % 5);
    Add({"web", 1 + static_cast<int>(random() % 3), 1, {"a.example.com:80/http"}},
        [&](v1::ServiceSpec& spec) {
          spec.add_depends_on()->set_service("other");
          if (job) spec.add_depends_on()->set_service("migrate");
          if (!job && other == 0) spec.mutable_pre_deploy()->mutable_command()->add_values("true");
        });
    v1::ServiceSpec& web = *after.mutable_services(0);
    if (OneIn(3)) web.set_replicas(1 + random() % 4);
    if (OneIn(4)) web.mutable_update()->set_parallelism(1 + random() % 2);
    if (OneIn(6)) web.mutable_update()->set_order(Config::ORDER_STOP_FIRST);
    if (OneIn(6)) *web.mutable_update()->mutable_delay() = ToProto(absl::Seconds(2));
    if (OneIn(6)) web.mutable_update()->set_failure_action(Config::FAILURE_ACTION_PAUSE);
    if (OneIn(3)) {
      for (v1::Deployment* version : {&before, &after})
        *version->mutable_services(0)->mutable_container()->mutable_stop_grace_period() =
            ToProto(absl::Minutes(5));
    }
    if (OneIn(8)) {
      for (v1::Deployment* version : {&before, &after}) {
        version->mutable_services(0)->set_replicas(1);
        version->mutable_services(0)->mutable_update()->set_order(Config::ORDER_STOP_FIRST);
      }
    }
    if (job) {
      Add({"migrate"}, [](v1::ServiceSpec& spec) {
        spec.set_mode(v1::ServiceSpec::MODE_JOB);
        spec.clear_replicas();
      });
    }
    AddOther(other);
    if (seed >= kFirstSidecarSeed / kSchedulesPerScenario) AddSidecar();
    if (seed % 3 == 0) AddNewServices();
    if (seed % 4 == 0) AddPreStart();
  }

  // Gives each service a shared step, and then one for each replica.
  void AddPreStart() {
    for (v1::Deployment* version : {&before, &after}) {
      for (v1::ServiceSpec& spec : *version->mutable_services()) {
        for (const bool per_replica : {false, true}) {
          v1::Hook& step = *spec.mutable_container()->add_pre_start();
          step.mutable_command()->add_values("true");
          step.set_per_replica(per_replica);
        }
      }
    }
  }

  // Adds two services that only the update has, of which one starts after the other.
  void AddNewServices() {
    *after.add_services() = testing::MakeSpec({"queue", 1, 8});
    v1::ServiceSpec& consumer = *after.add_services() = testing::MakeSpec({"consumer", 2, 9});
    consumer.add_depends_on()->set_service("queue");
  }

  // The update changes the image of web, of its sidecar, or of both.
  void AddSidecar() {
    const bool awaits_health = OneIn(3);
    Add({"sidecar"}, [&](v1::ServiceSpec& spec) {
      spec.mutable_container()->set_network_mode("service:web");
      if (!awaits_health) return;
      v1::Dependency& web = *spec.add_depends_on();
      web.set_service("web");
      web.set_condition(v1::Dependency::CONDITION_HEALTHY);
    });
    for (v1::Deployment* version : {&before, &after})
      version->mutable_services()->rbegin()->set_replicas(version->services(0).replicas());
    if (OneIn(3)) return;
    const int same = OneIn(2) ? 0 : after.services_size() - 1;
    after.mutable_services(same)->mutable_container()->set_image(
        before.services(same).container().image());
  }

  void AddOther(int kind) {
    const auto with_volume = [](v1::ServiceSpec& spec) { AddVolume(spec, "data"); };
    if (kind == 0) return Add({"other", 2}, [](v1::ServiceSpec&) {});
    if (kind == 1) return Add({"other", testing::kGlobal, 1, {"9000:80/tcp@host"}}, with_volume);
    Add({"other"}, with_volume);
    if (kind != 2) return;
    // The service is renamed, and its volume passes to the new name.
    after.mutable_services(after.services_size() - 1)->set_name("renamed");
    after.add_remove("other");
  }

  void Add(testing::Sketch sketch, const std::function<void(v1::ServiceSpec&)>& edit) {
    edit(*before.add_services() = testing::MakeSpec(sketch));
    sketch.version = after.services_size() + 2;
    edit(*after.add_services() = testing::MakeSpec(sketch));
  }

  bool OneIn(int n) { return random() % n == 0; }

  std::mt19937 random;
  v1::Deployment before;
  v1::Deployment after;
};

struct Stats {
  int schedules = 0;
  std::map<Outcome::Result, int> endings;
  // The kinds of step that were running when a leader was lost.
  std::set<v1::Step::Kind> leaders_lost_at;
};

// One run of a cluster, during which the invariants are checked.
class Schedule {
 public:
  Schedule(World& world, const std::vector<MachineState>& machines, Stats& stats)
      : world_(world),
        stats_(stats),
        invariants_(world),
        cluster_(world, machines,
                 {.machines = {.before_start =
                                   [this](const Machine& machine, const Container& one) {
                                     invariants_.BeforeStart(cluster_, machine, one);
                                   },
                               .before_stop =
                                   [this](const Machine&, const Container& one) {
                                     invariants_.BeforeStop(cluster_, one);
                                   }},
                  .before_write = [this] { invariants_.BeforeWrite(cluster_); },
                  .after_write = [this] { AfterWrite(); }}) {}

  std::vector<MachineState> RunWithoutFaults(const v1::Deployment& deployment) {
    Deploy(deployment);
    std::vector<MachineState> states;
    for (const Machine& machine : cluster_.machines()) states.push_back(machine.state());
    return states;
  }

  // Deploys the scenario's update with random faults. The first fault comes after the write with
  // the number `first_fault`.
  void RunWithFaults(const Scenario& scenario, int first_fault) {
    v1::Deployment deployment = scenario.after;
    const int index = world_.Below(deployment.services_size());
    const std::string& victim = deployment.services(index).container().image();
    const bool ran_before = index < scenario.before.services_size() &&
                            victim == scenario.before.services(index).container().image();
    if (world_.OneIn(3) && !ran_before)
      (world_.OneIn(2) ? world_.broken : world_.crashing).insert(victim);
    if (world_.OneIn(12)) *deployment.mutable_timeout() = ToProto(world_.Within(absl::Seconds(6)));
    cluster_.unreliable = !world_.OneIn(3);
    faults_ = {first_fault};
    while (world_.OneIn(3)) faults_.insert(1 + world_.Below(80));
    Deploy(deployment);
    ++stats_.endings[LastRollout().outcome().result()];
    for (int round = 0; round < 3 && world_.violation().empty() &&
                        LastRollout().outcome().result() == Outcome::RESULT_PAUSED;
         ++round) {
      AnswerPause(scenario);
    }
  }

  // Drains one machine of the replicas that have no mounts, with random faults.
  void DrainWithFaults(const Scenario& scenario, int first_fault) {
    v1::Deployment deployment = scenario.before;
    deployment.mutable_relocation()->set_purpose(v1::Relocation::PURPOSE_DRAIN);
    std::string machine_id;
    for (const auto& [name, row] : world_.view().replicas.rows) {
      const v1::Replica& replica = row.value;
      const v1::ServiceSpec& spec =
          world_.view().specs.Get(store::keys::SpecId(kProject, 1, replica.service()));
      if (replica.role() != v1::Replica::ROLE_SERVER || !spec.container().mounts().empty())
        continue;
      if (machine_id.empty()) machine_id = replica.machine_id();
      if (machine_id == replica.machine_id())
        (*deployment.mutable_relocation()->mutable_replicas())[name] = "";
    }
    cluster_.unreliable = world_.OneIn(2);
    faults_ = {first_fault};
    while (world_.OneIn(3)) faults_.insert(1 + world_.Below(20));
    Deploy(deployment);
    ++stats_.endings[LastRollout().outcome().result()];
    if (LastRollout().outcome().result() == Outcome::RESULT_PAUSED &&
        cluster_.SteerRollout(rollout::SteerAction::kResume).ok())
      RunUntilIdle();
    if (world_.view().projects.Get(kProject).revision() != 1)
      world_.ReportViolation("a drain made a revision");
    for (const auto& [name, target] : deployment.relocation().replicas()) {
      if (LastRollout().outcome().result() == Outcome::RESULT_COMMITTED &&
          world_.view().replicas.Get(name).phase() == v1::Replica::PHASE_ROUTED)
        world_.ReportViolation("a drain left " + name);
    }
  }

 private:
  const v1::RolloutRecord& LastRollout() const { return *world_.view().LastRollout(kProject); }

  void Deploy(const v1::Deployment& deployment) {
    const absl::StatusOr<v1::Plan> plan = cluster_.Deploy(deployment);
    if (!plan.ok())
      return world_.ReportViolation(absl::StrCat("no plan: ", plan.status().message()));
    invariants_.OnAdmitted(cluster_, deployment, *plan);
    RunUntilIdle();
  }

  // Does one of the things that a paused rollout advises.
  void AnswerPause(const Scenario& scenario) {
    if (world_.OneIn(2)) world_.broken = world_.crashing = {};
    if (world_.OneIn(3)) {
      v1::Deployment again = scenario.after;
      if (!world_.view().projects.Get(kProject).services().contains("other")) again.clear_remove();
      return Deploy(again);
    }
    v1::SteerRolloutRequest request;
    *request.mutable_release() = LastRollout().outcome().held();
    request.set_skip_job(world_.OneIn(2));
    world_.released.insert(request.release().begin(), request.release().end());
    const absl::Status steered = cluster_.SteerRollout(
        world_.OneIn(2) ? rollout::SteerAction::kCancel : rollout::SteerAction::kResume, request);
    if (!steered.ok()) return world_.ReportViolation(absl::StrCat("refused: ", steered.message()));
    RunUntilIdle();
  }

  // Runs the world until no event is left, by which time every absent machine has returned. Then
  // checks the final invariants.
  void RunUntilIdle() {
    for (int pass = 0; pass < 2; ++pass) {
      for (int events = 0; events < kMaxEvents && world_.violation().empty(); ++events) {
        if (!world_.RunNext()) break;
      }
      for (Machine& machine : cluster_.machines()) machine.Sync();
    }
    invariants_.AfterRollout(cluster_);
  }

  void AfterWrite() {
    invariants_.AfterWrite(cluster_);
    if (!faults_.contains(++writes_)) return;
    if (world_.OneIn(8)) {
      world_.After({},
                   [this] { cluster_.SteerRollout(rollout::SteerAction::kCancel).IgnoreError(); });
      return;
    }
    // The fault comes either before the leader's commands go out, or while machines are executing
    // them.
    if (world_.OneIn(2)) return InjectFault();
    world_.After(world_.Within(absl::Milliseconds(300)), [this] { InjectFault(); });
  }

  // A change of routes has no progress until it is done, and shows in its replica's phase.
  bool IsUnderWay(const rollout::Journal& journal, uint32_t index) const {
    const v1::Step& step = journal.steps[index];
    if (const auto found = journal.progress.find(index); found != journal.progress.end()) {
      // A commit is one write, so what remains to be cut short is the clean-up after it.
      if (step.kind() == v1::Step::KIND_COMMIT || step.kind() == v1::Step::KIND_SETTLE)
        return !journal.record.finished();
      return found->second.state() == v1::StepProgress::STATE_RUNNING;
    }
    const v1::Replica* replica = world_.view().replicas.Find(step.replica().name());
    if (replica == nullptr) return false;
    const bool routed = replica->phase() == v1::Replica::PHASE_ROUTED;
    return step.kind() == (routed ? v1::Step::KIND_ROUTE : v1::Step::KIND_UNROUTE);
  }

  void InjectFault() {
    Machine* victim = cluster_.leader();
    if (victim == nullptr || world_.OneIn(3)) victim = &cluster_.machines()[world_.Below(3)];
    // The store needs two of the three machines, so only one machine is away at a time.
    if (!std::ranges::all_of(cluster_.machines(), &Machine::connected)) return;
    if (victim == cluster_.leader()) {
      rollout::Journal journal = rollout::ReadJournal(world_.view(), LastRollout());
      for (const v1::StepProgress& progress : cluster_.unwritten_progress())
        journal.progress[progress.step()] = progress;
      for (uint32_t step = 0; step < journal.steps.size(); ++step) {
        if (IsUnderWay(journal, step)) stats_.leaders_lost_at.insert(journal.steps[step].kind());
      }
    }
    const absl::Duration absence = world_.Within(absl::Seconds(world_.OneIn(2) ? 12 : 90));
    if (world_.OneIn(2)) return cluster_.CutOff(*victim, absence);
    cluster_.Kill(*victim, /*containers_too=*/world_.OneIn(2), absence);
  }

  World& world_;
  Stats& stats_;
  Invariants invariants_;
  Cluster cluster_;
  std::set<int> faults_;
  int writes_ = 0;
};

std::vector<MachineState> CreateMachines(World& world) {
  std::vector<MachineState> states;
  for (const std::string name : {"m1", "m2", "m3"}) {
    v1::Machine machine;
    machine.set_id("id-" + name);
    machine.set_name(name);
    machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    world.Put(store::keys::kMachines + machine.id(), machine);
    world.Put(store::keys::kLive + machine.id(), v1::LeaseHolder());
    states.push_back({machine.id(), name});
  }
  // A program on m1 itself calls services. The other machines call only from containers.
  world.Put(store::keys::kHostCallers + "id-m1", v1::LeaseHolder());
  return states;
}

void PrintJournal(const store::ClusterView& view) {
  const rollout::Journal journal = rollout::ReadJournal(view, *view.LastRollout(kProject));
  for (uint32_t index = 0; index < journal.steps.size(); ++index) {
    const v1::Step& step = journal.steps[index];
    const auto progress = journal.progress.find(index);
    std::cout << index << " " << v1::Step::Kind_Name(step.kind()) << " " << step.replica().name()
              << " " << step.machine() << (step.machine_absent() ? " (absent)" : "") << " after";
    for (const uint32_t earlier : step.after()) std::cout << " " << earlier;
    if (progress != journal.progress.end())
      std::cout << ": " << progress->second.ShortDebugString();
    std::cout << "\n";
  }
  std::cout << journal.record.outcome().DebugString();
}

// Runs `count` schedules from the seed `first`. Returns the first violation with its seed, or an
// empty string.
std::string Simulate(unsigned first, unsigned count, Bug bug, Stats& stats) {
  std::optional<Scenario> scenario;
  World beginning;
  std::vector<MachineState> machines;
  for (unsigned seed = first; seed < first + count; ++seed) {
    if (!scenario || seed % kSchedulesPerScenario == 0) {
      scenario.emplace(seed / kSchedulesPerScenario);
      beginning = World();
      beginning.random.seed(seed / kSchedulesPerScenario);
      machines =
          Schedule(beginning, CreateMachines(beginning), stats).RunWithoutFaults(scenario->before);
    }
    World world = beginning;
    world.random.seed(seed);
    world.bug = bug;
    Schedule(world, machines, stats)
        .RunWithFaults(*scenario, 1 + static_cast<int>(seed % kSchedulesPerScenario) * 2 / 3);
    ++stats.schedules;
    if (count == 1) PrintJournal(world.view());
    if (!world.violation().empty()) return absl::StrCat("seed ", seed, ": ", world.violation());
  }
  return "";
}

int NumberFromEnvironment(const char* name, int fallback) {
  const char* text = std::getenv(name);
  int number = fallback;
  EXPECT_TRUE(text == nullptr || absl::SimpleAtoi(text, &number)) << name << " must be a number";
  return number;
}

void ExpectInvariantsHold(unsigned first, int count) {
  Stats stats;
  ASSERT_EQ(Simulate(first, count, Bug::kNone, stats), "");
  EXPECT_EQ(stats.schedules, count);
  for (const Outcome::Result ending :
       {Outcome::RESULT_COMMITTED, Outcome::RESULT_ROLLED_BACK, Outcome::RESULT_PAUSED}) {
    EXPECT_GT(stats.endings[ending], count / 20) << Outcome::Result_Name(ending);
    std::cout << Outcome::Result_Name(ending) << ": " << stats.endings[ending] << "\n";
  }
  for (int number = v1::Step::Kind_MIN + 1; number <= v1::Step::Kind_MAX; ++number) {
    // No scenario has blobs.
    if (!v1::Step::Kind_IsValid(number) || number == v1::Step::KIND_FETCH_FILES) continue;
    const auto kind = static_cast<v1::Step::Kind>(number);
    EXPECT_TRUE(stats.leaders_lost_at.contains(kind)) << v1::Step::Kind_Name(kind);
  }
}

// `tools/test --all` asks for more schedules than the everyday run has.
int SchedulesPerHalf() { return NumberFromEnvironment("UC_SIM_SCHEDULES", 3000) / 2; }

TEST(Simulation, FirstHalfOfTheSchedulesKeepsEveryInvariant) {
  ExpectInvariantsHold(0, SchedulesPerHalf());
}

TEST(Simulation, SecondHalfOfTheSchedulesKeepsEveryInvariant) {
  ExpectInvariantsHold(SchedulesPerHalf(), SchedulesPerHalf());
}

TEST(Simulation, SchedulesWithASidecarKeepEveryInvariant) {
  Stats stats;
  ASSERT_EQ(Simulate(kFirstSidecarSeed, SchedulesPerHalf() / 2, Bug::kNone, stats), "");
  EXPECT_GT(stats.endings[Outcome::RESULT_COMMITTED], 100);
  EXPECT_GT(stats.endings[Outcome::RESULT_ROLLED_BACK], 50);
}

TEST(Simulation, DrainsKeepEveryInvariant) {
  Stats stats;
  for (unsigned number = 0; number < 36; ++number) {
    // The last scenarios have a sidecar.
    Scenario scenario(number < 30 ? number : kFirstSidecarSeed + number);
    if (number % 3 == 0)
      scenario.before.mutable_services(0)->mutable_update()->set_order(Config::ORDER_STOP_FIRST);
    World beginning;
    const std::vector<MachineState> machines =
        Schedule(beginning, CreateMachines(beginning), stats).RunWithoutFaults(scenario.before);
    for (int fault = 0; fault < 30; ++fault) {
      World world = beginning;
      world.random.seed(number * 30 + fault);
      Schedule(world, machines, stats).DrainWithFaults(scenario, 1 + fault / 3);
      if (!world.violation().empty()) PrintJournal(world.view());
      ASSERT_EQ(world.violation(), "") << "story " << number << ", fault " << fault;
    }
  }
  EXPECT_GT(stats.endings[Outcome::RESULT_COMMITTED], 100);
  EXPECT_GT(stats.endings[Outcome::RESULT_ROLLED_BACK], 50);
}

TEST(Simulation, FindsPlantedBugs) {
  Stats stats;
  EXPECT_THAT(Simulate(0, 1000, Bug::kMissingFence, stats), HasSubstr("seed"));
  EXPECT_THAT(Simulate(0, 1000, Bug::kEarlyConfirmation, stats), HasSubstr("routes to"));
  EXPECT_THAT(Simulate(0, 1000, Bug::kEarlyStart, stats), HasSubstr("two writers"));
  EXPECT_THAT(Simulate(0, 1000, Bug::kEarlyUnroute, stats), HasSubstr("too many replicas"));
}

TEST(Simulation, ReplaysOneSeed) {
  const unsigned seed = NumberFromEnvironment("UC_SIM_SEED", 0);
  Stats stats;
  EXPECT_EQ(Simulate(seed, 1, Bug::kNone, stats), "");
}

}  // namespace
}  // namespace uc::sim
