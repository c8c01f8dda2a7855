// Tests the order of a plan's steps, how a plan treats data, and the plan of an undo.
#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/plan/explain/notices.h"
#include "machine/deploy/plan/later_stages.h"
#include "machine/deploy/plan/plan.h"
#include "proto/convert.h"
#include "resolver/traits.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/model.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Code = absl::StatusCode;
using Specs = std::vector<v1::ServiceSpec>;

constexpr char kVolume[] =
    "container { mounts { type: TYPE_VOLUME source: 'shop_data' "
    "target: '/data' volume { short_name: 'data' } } } ";
constexpr char kReadOnly[] = "read_only: true";
constexpr char kStopFirst[] = "update { order: ORDER_STOP_FIRST } ";
constexpr char kJob[] = "mode: MODE_JOB ";

// Returns the sketch's spec with the fields in `more`, which is in protobuf's text format.
v1::ServiceSpec Spec(const Sketch& sketch, const std::string& more = "") {
  v1::ServiceSpec spec = MakeSpec(sketch);
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(more, &spec)) << more;
  if (spec.mode() == v1::ServiceSpec::MODE_JOB) spec.clear_replicas();
  return spec;
}

std::string Bind(const std::string& path, const std::string& more = "") {
  return absl::StrCat("container { mounts { type: TYPE_BIND source: '", path, "' target: '", path,
                      "' ", more, " } } ");
}

std::string DependsOn(const std::string& service) {
  return "depends_on { service: '" + service + "' } ";
}

// Answers questions about a graph of steps. A step is named by its kind and replica, as in "START
// web/1".
class Graph {
 public:
  template <typename Steps>
  explicit Graph(const Steps& steps) : steps_(steps.begin(), steps.end()) {}

  std::vector<std::string> Names(v1::Step::Kind kind) const {
    std::vector<std::string> names;
    for (const v1::Step& step : steps_) {
      if (step.kind() == kind)
        names.push_back(absl::StrCat(step.replica().name(), " ", step.machine()));
    }
    return names;
  }

  const v1::Step& At(const std::string& name) const { return steps_.at(Find(name)); }

  // Returns whether `later` waits for `earlier`, directly or through other steps.
  bool Waits(const std::string& later, const std::string& earlier) const {
    std::set<size_t> needed = {Find(later)};
    for (size_t index = steps_.size(); index-- > 0;) {
      if (!needed.contains(index)) continue;
      needed.insert(steps_[index].after().begin(), steps_[index].after().end());
      needed.insert(steps_[index].after_started().begin(), steps_[index].after_started().end());
    }
    return needed.contains(Find(earlier));
  }

 private:
  size_t Find(const std::string& name) const {
    const auto named = [&](const v1::Step& step) {
      const std::string kind = v1::Step::Kind_Name(step.kind()).substr(5);
      return name == kind ||
             name == absl::StrCat(kind, " ", step.replica().service(), "/", step.replica().slot());
    };
    const auto found = std::ranges::find_if(steps_, named);
    EXPECT_NE(found, steps_.end()) << name;
    return found - steps_.begin();
  }

  std::vector<v1::Step> steps_;
};

class TransactionTest : public ::testing::Test {
 protected:
  absl::StatusOr<v1::Plan> TryPlan(const Specs& specs, const std::string& more = "") {
    deployment_ = MakeDeployment({});
    deployment_.mutable_services()->Add(specs.begin(), specs.end());
    EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(more, &deployment_)) << more;
    return plan::MakePlan(deployment_, model_.Observe());
  }

  Graph Plan(const Specs& specs, const std::string& more = "") {
    const absl::StatusOr<v1::Plan> plan = TryPlan(specs, more);
    EXPECT_OK(plan);
    plan_ = plan.value_or(v1::Plan());
    return Graph(plan_.steps());
  }

  // Plans the specs, and applies the steps to the model. If `commit` is false, it stops before the
  // commit.
  void Apply(const Specs& specs, bool commit = true, const std::string& more = "") {
    Plan(specs, more);
    v1::Plan plan = plan_;
    while (!commit && plan.steps().rbegin()->kind() >= v1::Step::KIND_COMMIT)
      plan.mutable_steps()->RemoveLast();
    std::mt19937 random(plan.revision());
    model_.Apply(deployment_, plan, random, [](const v1::Step&) { return true; });
  }

  plan::UndoPlan PlanUndoOfLast(const std::set<std::string>& released = {}) {
    plan::RolloutContext context = {
        .project = "shop", .revision = plan_.revision(), .released = released};
    for (const std::string& name : deployment_.remove()) context.specs[name] = nullptr;
    for (const v1::ServiceSpec& spec : deployment_.services()) context.specs[spec.name()] = &spec;
    return plan::PlanUndo(context, model_.Observe());
  }

  std::string Notices() const {
    return absl::StrJoin(plan_.notices(), "\n", [](std::string* out, const v1::Notice& notice) {
      absl::StrAppend(out, notice.service(), ": ", notice.message());
    });
  }

  // Plans the specs, and returns the machine of each replica change, in order of service.
  std::string Starts(const Specs& specs) {
    Plan(specs);
    std::vector<std::string> machines;
    for (const v1::ServiceChange& service : plan_.services()) {
      for (const v1::ReplicaChange& change : service.replica_changes())
        machines.push_back(change.machine());
    }
    return absl::StrJoin(machines, " ");
  }

  Model model_{3};
  v1::Deployment deployment_;
  v1::Plan plan_;
};

TEST_F(TransactionTest, ServicesWaitForWhatTheyDependOnEvenThroughAnUnchangedOne) {
  const auto project = [](int version) {
    return Specs{Spec({"a", 1, version}, DependsOn("middle")), Spec({"middle"}, DependsOn("z")),
                 Spec({"other", 1, version}), Spec({"z", 2, version})};
  };
  Apply(project(1));
  const Graph graph = Plan(project(2));
  EXPECT_TRUE(graph.Waits("START a/1", "ROUTE z/2"));
  EXPECT_FALSE(graph.Waits("START a/1", "MONITOR z/2"));
  EXPECT_FALSE(graph.Waits("START other/1", "START z/1"));
  EXPECT_TRUE(graph.Waits("STOP z/1", "MONITOR z/1"));
}

TEST_F(TransactionTest, ANewServiceWaitsOnlyForTheStartOfANewDependency) {
  const Graph graph =
      Plan({Spec({"db"}), Spec({"app"}, DependsOn("db")), Spec({"seed"}, kJob + DependsOn("db")),
            Spec({"careful"}, "depends_on { service: 'db' condition: CONDITION_HEALTHY }"),
            Spec({"hooked"}, DependsOn("db") + "pre_deploy { command { values: 'true' } }"),
            Spec({"stepped"},
                 DependsOn("db") + "container { pre_start { command { values: 'true' } } }"),
            Spec({"last"}, DependsOn("careful"))});
  for (const char* step : {"START app/1", "RUN_JOB seed/1"}) {
    EXPECT_TRUE(graph.Waits(step, "START db/1")) << step;
    EXPECT_FALSE(graph.Waits(step, "ROUTE db/1")) << step;
  }
  for (const char* step :
       {"START careful/1", "RUN_JOB hooked/1", "RUN_JOB stepped/1", "START last/1"})
    EXPECT_TRUE(graph.Waits(step, "ROUTE db/1")) << step;
}

TEST_F(TransactionTest, AnUpdateIsStrictAndFindsANewDependencyReady) {
  Apply({Spec({"app"})});
  const Graph graph = Plan({Spec({"db"}), Spec({"app", 2, 2}, DependsOn("db"))});
  EXPECT_TRUE(graph.At("START db/1").replica().patient());
  for (const char* step : {"START app/1", "START app/2"}) {
    EXPECT_TRUE(graph.Waits(step, "ROUTE db/1"));
    EXPECT_FALSE(graph.At(step).replica().patient());
    EXPECT_TRUE(graph.At(step).replica().replaces_running());
  }
}

TEST_F(TransactionTest, AReplicaThatMayStillBeATaskPassesThatOn) {
  Apply({Spec({"migrate"})});
  plan::ObservedReplica& old = model_.replicas.begin()->second;
  const auto next = [&] { return Plan({Spec({"migrate", 1, 2})}).At("START").replica(); };
  EXPECT_TRUE(next().may_complete() && next().replaces_running());
  old.restarts = 3;
  EXPECT_TRUE(next().may_complete() && !next().replaces_running());
  old.serves = true;
  EXPECT_FALSE(next().may_complete());
}

TEST_F(TransactionTest, AServiceWithNoReplicasIsStillNew) {
  Apply({Spec({"seed", 0})});
  const v1::Replica first = Plan({Spec({"seed", 1})}).At("START").replica();
  EXPECT_TRUE(first.patient());
  EXPECT_TRUE(first.may_complete());
}

TEST_F(TransactionTest, ACompletedServiceRunsAgainOnlyWhenItChanges) {
  EXPECT_FALSE(Plan({Spec({"seed"}, "always_restart: true")}).At("START").replica().may_complete());
  Apply({Spec({"seed"})});
  plan::ObservedReplica& seed = model_.replicas.begin()->second;
  EXPECT_TRUE(seed.replica.may_complete());
  seed.state = v1::ReplicaStatus::STATE_COMPLETED;
  seed.completed = true;
  EXPECT_THAT(Plan({Spec({"seed"})}).Names(v1::Step::KIND_START), IsEmpty());
  EXPECT_TRUE(Plan({Spec({"seed", 1, 2})}).At("START").replica().may_complete());
  EXPECT_FALSE(Plan({Spec({"seed"}, "always_restart: true")}).At("START").replica().may_complete());
}

TEST_F(TransactionTest, APortMustListenIfItIsASitesOrHasBeenOpen) {
  const auto panel = [](int version, const std::string& first) {
    return Specs{
        Spec({"panel", 1, version, {first, "9002:2/tcp", "9003:3/tcp", "a.example.com:4/http"}})};
  };
  EXPECT_THAT(Plan(panel(1, "9001:1/tcp")).At("START").replica().untried_ports(),
              ElementsAre(1, 2, 3));
  Apply(panel(1, "9001:1/tcp"));
  model_.replicas.begin()->second.idle_ports = {2};
  const v1::Replica moved = Plan(panel(2, "9001:5/tcp")).At("START").replica();
  EXPECT_THAT(moved.idle_ports(), ElementsAre(2));
  EXPECT_THAT(moved.untried_ports(), IsEmpty()) << "9001 has its clients";
  EXPECT_THAT(Plan(panel(2, "9005:5/tcp")).At("START").replica().untried_ports(), ElementsAre(5));
  EXPECT_THAT(Plan(panel(1, "b.example.com:2/http")).At("START").replica().idle_ports(), IsEmpty());
}

TEST_F(TransactionTest, ANewServiceListsTheVolumesThatItDoesNotMake) {
  EXPECT_THAT(Plan({Spec({"db"}, kVolume)}).At("START").existing_volumes(), IsEmpty());
  model_.base.volumes["shop_data"]["id-m2"] = "m2";
  EXPECT_THAT(Plan({Spec({"db"}, kVolume)}).At("START").existing_volumes(),
              ElementsAre("shop_data"));
}

TEST_F(TransactionTest, UpdateConfigSetsThePace) {
  Apply({Spec({"web", 6})});
  const Graph usual = Plan({Spec({"web", 6, 2})});
  EXPECT_FALSE(usual.Waits("START web/3", "START web/1"));
  EXPECT_TRUE(usual.Waits("START web/4", "STOP web/1"));
  const Graph pairs = Plan({Spec({"web", 6, 2},
                                 "update { parallelism: 2 delay { seconds: 3 } "
                                 "monitor { seconds: 9 } }")});
  EXPECT_FALSE(pairs.Waits("START web/2", "START web/1"));
  EXPECT_TRUE(pairs.Waits("WAIT", "STOP web/2"));
  EXPECT_TRUE(pairs.Waits("START web/3", "WAIT"));
  EXPECT_EQ(pairs.At("WAIT").duration().seconds(), 3);
  EXPECT_EQ(pairs.At("MONITOR web/1").duration().seconds(), 9);
  EXPECT_FALSE(
      Plan({Spec({"web", 6, 2}, "update { parallelism: 0 }")}).Waits("START web/6", "START web/3"));
  const Graph stopping = Plan({Spec({"web", 6, 2}, "update { order: ORDER_STOP_FIRST }")});
  EXPECT_TRUE(stopping.Waits("START web/1", "STOP web/1"));
  EXPECT_TRUE(stopping.Waits("UNROUTE web/2", "ROUTE web/1"));
  EXPECT_THAT(Notices(), HasSubstr("its order is stop-first, so each replica is down"));
}

TEST_F(TransactionTest, JobRunsWhenItOrAServiceThatAwaitsItGetsANewVersion) {
  const auto runs = [&](const Sketch& job, const Sketch& web) {
    return Plan({Spec(job, kJob), Spec(web, DependsOn("job"))})
        .Names(v1::Step::KIND_RUN_JOB)
        .size();
  };
  Apply({Spec({"job"}, kJob), Spec({"web"}, DependsOn("job"))});
  EXPECT_TRUE(Graph(plan_.steps()).Waits("START web/1", "RUN_JOB job/1"));
  EXPECT_THAT(Notices(), HasSubstr("job: what this job does cannot be undone"));
  EXPECT_EQ(runs({"job"}, {"web"}), 0);
  EXPECT_EQ(runs({"job"}, {"web", 3}), 0);
  EXPECT_EQ(runs({"job", 1, 2}, {"web"}), 1);
  EXPECT_EQ(runs({"job"}, {"web", 1, 2}), 1);
}

TEST_F(TransactionTest, FlagsAndDependenciesDecideWhatIsTouched) {
  const std::string restarting = "depends_on { service: 'db' restart: true }";
  Apply({Spec({"db"}), Spec({"web"}, restarting)});
  const auto starts = [&](const Specs& specs, const std::string& more = "") {
    return Plan(specs, more).Names(v1::Step::KIND_START).size();
  };
  EXPECT_EQ(starts({Spec({"db", 1, 2}), Spec({"web"}, restarting)}), 2);
  EXPECT_EQ(starts({Spec({"db", 1, 2}), Spec({"web"}, restarting)}, "if_missing: 'db'"), 0);
  EXPECT_EQ(starts({Spec({"db"})}, "recreate: true whole_project: true"), 1);
  EXPECT_THAT(Notices(), HasSubstr("web: it is no longer in the project's files"));
  const Graph graph = Plan({Spec({"new"})}, "whole_project: true remove_orphans: true");
  EXPECT_TRUE(graph.Waits("UNROUTE web/1", "ROUTE new/1"));
  EXPECT_TRUE(graph.Waits("UNROUTE db/1", "STOP web/1"));
}

TEST_F(TransactionTest, HttpOptionsAndTheEndpointModeChangeByRerouting) {
  const Sketch web = {"web", 2, 1, {"a.test:80"}};
  Apply({Spec(web)});
  for (const std::string more :
       {"http { basic_auth { users: 'ann:first-pw' } }",
        "http { basic_auth { users: 'ann:second-pw' } }", "http { hold {} }",
        "http { headers { key: 'Server' } }", "endpoint_mode: ENDPOINT_MODE_DNSRR", ""}) {
    SCOPED_TRACE(more);
    const Graph graph = Plan({Spec(web, more)});
    EXPECT_THAT(graph.Names(v1::Step::KIND_START), IsEmpty());
    EXPECT_EQ(graph.At("ROUTE web/2").replica().snippet_revision(),
              more.empty() ? 0 : plan_.revision());
    plan::ShowValues(deployment_, model_.Observe(), plan_);
    EXPECT_THAT(plan_.services(0).fields(), Not(IsEmpty()));
    EXPECT_THAT(plan_.DebugString(), Not(HasSubstr("-pw")));
    Apply({Spec(web, more)});
    Plan({Spec(web, more)});
    EXPECT_THAT(plan_.steps(), IsEmpty());
  }
}

TEST_F(TransactionTest, AnUndoRoutesWithTheCommittedHttpOptions) {
  const Sketch web = {"web", 1, 1, {"a.test:80"}};
  Apply({Spec(web, "http { sticky: true }")});
  Apply({Spec(web, "http { allow: '10.0.0.1' }")}, /*commit=*/false);
  const Graph undo(PlanUndoOfLast().steps);
  EXPECT_THAT(undo.Names(v1::Step::KIND_START), IsEmpty());
  EXPECT_EQ(undo.At("ROUTE web/1").replica().snippet_revision(), 1);
}

TEST_F(TransactionTest, APathIsGivenUpOnlyOnceAnotherServiceServesIt) {
  Apply({Spec({"api", 1, 1, {"a.test/api:80"}}), Spec({"web", 1, 1, {"a.test/app:80"}})});
  const Graph apart =
      Plan({Spec({"api", 1, 2, {"a.test/api:80"}}), Spec({"web", 1, 2, {"a.test:80"}})});
  EXPECT_FALSE(apart.Waits("UNROUTE api/1", "ROUTE web/1"));
  EXPECT_FALSE(apart.Waits("UNROUTE web/1", "ROUTE api/1"));
  EXPECT_TRUE(Plan({Spec({"api"}), Spec({"web", 1, 2, {"a.test:80"}})})
                  .Waits("ROUTE api/1", "ROUTE web/1"));
}

TEST_F(TransactionTest, AStopFirstUpdateSaysHowLongRequestsWait) {
  Apply({Spec({"web", 1, 1, {"a.test:80"}}, kStopFirst)});
  Apply({Spec({"web", 1, 2, {"a.test:80"}}, kStopFirst)});
  EXPECT_THAT(Notices(), HasSubstr("requests to its sites wait up to 30s"));
  const std::string no_hold = absl::StrCat(kStopFirst, "http { hold {} }");
  Apply({Spec({"web", 1, 2, {"a.test:80"}}, no_hold)});
  Plan({Spec({"web", 1, 3, {"a.test:80"}}, no_hold)});
  EXPECT_THAT(Notices(), HasSubstr("each replica is down"));
  EXPECT_THAT(Notices(), Not(HasSubstr("wait up to")));
}

TEST_F(TransactionTest, VolumeKeepsItsServicesOnItsMachine) {
  Apply({Spec({"a", 2}, kVolume), Spec({"b", 1, 1, {}, {"m2", "m3"}}, kVolume)});
  EXPECT_THAT(Graph(plan_.steps()).Names(v1::Step::KIND_START),
              ElementsAre("shop.a.1.r1 m2", "shop.a.2.r1 m2", "shop.b.1.r1 m2"));
  EXPECT_THAT(Notices(), HasSubstr("the volume shop_data is made on m2, empty"));
  EXPECT_THAT(TryPlan({Spec({"b", 1, 1, {}, {"m3"}}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "uc volume move shop_data m3"));
  EXPECT_THAT(TryPlan({Spec({"renamed"}, kVolume)}, "whole_project: true").status(),
              StatusIs(Code::kFailedPrecondition, "--remove-orphans"));
  EXPECT_TRUE(Plan({Spec({"renamed"}, kVolume)}, "whole_project: true remove_orphans: true")
                  .Waits("START renamed/1", "STOP b/1"));
  EXPECT_THAT(Notices(), HasSubstr("b: another service takes its port or its data, so it is down"));

  model_.base.machines[1].unavailable_reason = "no answer";
  EXPECT_THAT(TryPlan({Spec({"b", 1, 2}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "bring that machine back"));
  EXPECT_THAT(TryPlan({Spec({"c"}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "bring that machine back"));
  model_.base.machines[1].unavailable_reason = "";
  model_.base.volumes["shop_data"] = {{"id-m3", "m3"}};
  EXPECT_THAT(Plan({model_.base.committed["b"]}).Names(v1::Step::KIND_START),
              ElementsAre("shop.b.1.r2 m3"))
      << "it follows a volume that was moved";
}

TEST_F(TransactionTest, ImagesOwnVolumeKeepsItsSlotInPlaceEvenAfterAPause) {
  Apply({Spec({"db"})});
  plan::ObservedReplica& old = model_.replicas.begin()->second;
  old.writable_volumes = {"anonymous"};
  EXPECT_TRUE(Plan({Spec({"db", 1, 2})}).Waits("START db/1", "STOP db/1"));
  old.replica.set_phase(v1::Replica::PHASE_RETIRED);
  EXPECT_THAT(Plan({Spec({"db", 1, 2})}).Names(v1::Step::KIND_START),
              ElementsAre("shop.db.1.r2 m1"));
  model_.base.machines[0].unavailable_reason = "no answer";
  EXPECT_THAT(TryPlan({Spec({"db", 1, 2})}).status(),
              StatusIs(Code::kFailedPrecondition, "db/1 has its data on m1, which is unavailable"));
  model_.base.machines[0].evicted = true;
  EXPECT_THAT(TryPlan({Spec({"db"})}).status(),
              StatusIs(Code::kFailedPrecondition, "uc machine rm m1"));
}

TEST_F(TransactionTest, DataUnderAnotherNameStopsThePlan) {
  model_.base.volumes["old_data"] = {{"id-m2", "m2"}};
  model_.base.origins["old"] = "same files";
  EXPECT_OK(TryPlan({Spec({"db"}, kVolume)}, "origin: 'other files'"));
  EXPECT_THAT(TryPlan({Spec({"db"}, kVolume)}, "origin: 'same files'").status(),
              StatusIs(Code::kFailedPrecondition, "old_data would be left behind on m2"));
  model_.base.volumes["data"] = {{"id-m3", "m3"}};
  EXPECT_THAT(TryPlan({Spec({"db"}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "`name: data`"));
}

TEST_F(TransactionTest, DataThatMayBeElsewhereIsNeverGuessedAt) {
  model_.base.volumes["shop_data"] = {{"id-m1", "m1"}, {"id-m2", "m2"}};
  EXPECT_THAT(TryPlan({Spec({"db"}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "m1 and m2 each have"));
  Apply({Spec({"db", 1, 1, {}, {"m2"}}, kVolume)});
  EXPECT_OK(TryPlan({Spec({"db", 1, 2}, kVolume)}));

  model_.base.origins["old"] = "same files";
  model_.base.volumes["old.cache.1.data-01"] = {{"id-m3", "m3"}};
  EXPECT_THAT(TryPlan({Spec({"cache"})}, "origin: 'same files'").status(),
              StatusIs(Code::kFailedPrecondition, "left behind on m3"));

  Apply({Spec({"app"},
              "container { mounts { type: TYPE_BIND source: '/srv' target: '/s' } mounts { type: "
              "TYPE_VOLUME target: '/a' } }")});
  EXPECT_THAT(Notices(), HasSubstr("app: /srv is empty or missing on m1"));
  Plan({Spec({"app"}, "container { mounts { type: TYPE_VOLUME target: '/b' } }")});
  EXPECT_THAT(Notices(), HasSubstr("do not get the data of the anonymous volume at /a"));
}

TEST_F(TransactionTest, OnlyAnEditThatCanBeDeliveredReplacesContainers) {
  const auto seeded = [](const std::string& content, const std::string& local) {
    return Spec({"db"}, absl::StrCat("container { mounts { type: TYPE_VOLUME source: 'v' target: "
                                     "'/d' files { path: './d' archive: '",
                                     content, "' digest: '", content, "' } ", local, " } }"));
  };
  Apply({seeded("one", "")});
  Plan({seeded("two", "local { path: './d' volume: 'v' withheld: true }")});
  EXPECT_THAT(plan_.steps(), IsEmpty());
  EXPECT_THAT(Notices(), HasSubstr("./d is not sent"));
  EXPECT_EQ(Starts({seeded("two", "local { path: './d' volume: 'v' edited_digest: 'two' }")}),
            "m1");
}

TEST_F(TransactionTest, ServicesThatShareAHostPathShareAMachine) {
  EXPECT_EQ(Starts({Spec({"a", 2}, Bind("/srv/m", kReadOnly)), Spec({"b"}, Bind("/srv//m/"))}),
            "m1 m1 m1");
  EXPECT_EQ(Starts({Spec({"a"}, Bind("/srv/a")), Spec({"b"}, Bind("/srv/b")),
                    Spec({"backup", 1, 1, {}, {"m3"}}, Bind("/srv", kReadOnly))}),
            "m3 m3 m3");
  EXPECT_EQ(Starts({Spec({"a"}, Bind("/srv/a")), Spec({"b"}, Bind("/srv/ab"))}), "m1 m2");
  for (const std::string& mount :
       {Bind("/etc/localtime"), Bind("/mnt/nfs", "bind { everywhere: true }")}) {
    EXPECT_EQ(Starts({Spec({"a", 2}, mount), Spec({"b"}, mount)}), "m1 m2 m3") << mount;
  }
  EXPECT_THAT(TryPlan({Spec({"a", 1, 1, {}, {"m1"}}, Bind("/srv/m")),
                       Spec({"b", 1, 1, {}, {"m2"}}, Bind("/srv/m/sub", kReadOnly))})
                  .status(),
              StatusIs(Code::kFailedPrecondition, "x-everywhere"));
}

TEST_F(TransactionTest, AReaderOfAHostPathMovesToItsWritersMachine) {
  const std::string everywhere = "bind { everywhere: true } ";
  Apply({Spec({"reader"}, Bind("/srv/m", everywhere + kReadOnly)),
         Spec({"writer"}, Bind("/srv/m", everywhere))});
  const Specs specs = {Spec({"reader"}, Bind("/srv/m", kReadOnly)),
                       Spec({"writer"}, Bind("/srv/m"))};
  for (auto& [name, one] : model_.replicas) {
    const v1::ServiceSpec& spec = specs[one.replica.service() == "writer" ? 1 : 0];
    one.container = std::make_shared<v1::ContainerSpec>(spec.container());
    model_.base.committed[spec.name()] = spec;
  }
  EXPECT_EQ(Starts(specs), "m2");
}

TEST_F(TransactionTest, AServiceGoesToTheDataInItsHostPathOrWaits) {
  const std::string media = Bind("/srv/m", kReadOnly);
  model_.base.machines[2].filled_paths = {"/srv/m"};
  EXPECT_EQ(Starts({Spec({"web"}, media)}), "m3");

  model_.base.machines[2].filled_paths.clear();
  model_.base.paths = {{"/srv/m", "id-m2", "m2", "shop", "web"}};
  model_.base.machines[1].cordoned = true;
  EXPECT_EQ(Starts({Spec({"web"}, media)}), "m2");
  const v1::ServiceSpec moved = Spec({"web", 1, 1, {}, {"m1"}}, media);
  EXPECT_THAT(TryPlan({moved}).status(), StatusIs(Code::kFailedPrecondition, "copy /srv/m to m1"));
  model_.base.machines[0].filled_paths = {"/srv/m"};
  EXPECT_EQ(Starts({moved}), "m1");

  model_.base.machines[1].unavailable_reason = "no answer";
  EXPECT_THAT(TryPlan({Spec({"web"}, media)}).status(),
              StatusIs(Code::kFailedPrecondition, "uc machine rm m2 && uc volume rm /srv/m -m m2"));
  model_.base.machines.erase(model_.base.machines.begin() + 1);
  EXPECT_THAT(TryPlan({Spec({"renamed"}, media)}).status(),
              StatusIs(Code::kFailedPrecondition, "data: uc volume rm /srv/m -m m2"));
}

TEST_F(TransactionTest, AServiceFollowsItsMovedVolumeOnceItsHostPathIsThereToo) {
  const v1::ServiceSpec db = Spec({"db"}, kVolume + Bind("/srv/m"));
  Apply({db});
  model_.base.machines[0].filled_paths = {"/srv/m"};
  model_.base.volumes["shop_data"] = {{"id-m2", "m2"}};
  EXPECT_THAT(TryPlan({db}).status(), StatusIs(Code::kFailedPrecondition, "copy /srv/m to m2\n"));
  model_.base.machines[1].filled_paths = {"/srv/m"};
  EXPECT_EQ(Starts({db}), "m2");
}

TEST_F(TransactionTest, AReadOnlyHostPathStopsARelocation) {
  const v1::ServiceSpec web = Spec({"web"}, Bind("/srv/m", kReadOnly));
  const v1::ServiceSpec clock = Spec({"clock"}, Bind("/etc/localtime", kReadOnly));
  Apply({clock, web});
  const auto drain = [](const std::string& replica) {
    return "relocation { purpose: PURPOSE_DRAIN replicas { key: '" + replica + "' } }";
  };
  EXPECT_OK(TryPlan({clock}, drain("shop.clock.1.r1")));
  EXPECT_THAT(TryPlan({web}, drain("shop.web.1.r1")).status(),
              StatusIs(Code::kFailedPrecondition, "by the path /srv/m"));
}

TEST_F(TransactionTest, ASlotGoesBackToItsVolumeOrWaits) {
  const std::string volume = SlotVolumeName("shop", "db", 1, "/data");
  model_.base.volumes[volume] = {{"id-m3", "m3"}};
  model_.base.machines[2].cordoned = true;
  EXPECT_EQ(Starts({Spec({"db"})}), "m3");
  model_.base.machines[2].cordoned = false;
  EXPECT_THAT(Plan({Spec({"db", kGlobal})}).Names(v1::Step::KIND_START),
              Contains("shop.db.1.r1 m3"));
  model_.base.machines.pop_back();
  EXPECT_THAT(TryPlan({Spec({"db"})}).status(),
              StatusIs(Code::kFailedPrecondition, "uc volume rm " + volume + " -m m3"));
  EXPECT_OK(TryPlan({Spec({"db"}, kVolume)})) << "a named volume has taken its place";
}

TEST_F(TransactionTest, AVolumeThatWasDeletedByHandIsNotMadeAgainUnasked) {
  model_.base.vanished_volumes["shop_data"] = {{"id-m2", "m2"}};
  EXPECT_THAT(TryPlan({Spec({"db"}, kVolume)}).status(),
              StatusIs(Code::kFailedPrecondition, "uc volume rm shop_data -m m2"));
  model_.base.volumes["shop_data"] = {{"id-m3", "m3"}};
  EXPECT_EQ(Starts({Spec({"db"}, kVolume)}), "m3");
}

TEST_F(TransactionTest, AStopFirstSingletonNeverStartsBesideOneThatMayRun) {
  Apply({Spec({"cron"}, kStopFirst)});
  const v1::ServiceSpec next = Spec({"cron", 1, 2}, kStopFirst);
  EXPECT_TRUE(
      Plan({Spec({"cron", 1, 2, {}, {"m2"}}, kStopFirst)}).At("STOP cron/1").must_confirm());

  model_.base.machines[0].unavailable_reason = "no answer";
  EXPECT_THAT(TryPlan({next}).status(), StatusIs(Code::kFailedPrecondition, "uc machine rm m1"));
  EXPECT_OK(TryPlan({Spec({"cron"}, kStopFirst)}));
  EXPECT_OK(TryPlan({Spec({"cron", 1, 2})}));
  model_.base.machines[0].evicted = true;
  EXPECT_EQ(Starts({next}), "m2");

  // The replica has been removed, and its machine has not heard of that.
  model_.base.machines[0].evicted = false;
  model_.replicas.clear();
  model_.base.last_seen_on["cron"] = {"id-m1"};
  EXPECT_THAT(TryPlan({next}).status(), StatusIs(Code::kFailedPrecondition, "must not run twice"));
}

TEST_F(TransactionTest, NoLaterStageStartsASingletonBesideOneThatMayRun) {
  Apply({Spec({"cron"}, kStopFirst)});
  Apply({Spec({"cron", 1, 2}, kStopFirst)}, /*commit=*/false);
  model_.base.machines[0].unavailable_reason = "no answer";
  EXPECT_THAT(PlanUndoOfLast().blocked_reasons["cron"], HasSubstr("must not run twice"));
  const plan::RolloutContext context = {
      .project = "shop", .revision = 2, .specs = {{"cron", &deployment_.services(0)}}};
  EXPECT_THAT(plan::PlanResumption(context, model_.Observe()).status(),
              StatusIs(Code::kFailedPrecondition, "must not run twice"));
}

TEST_F(TransactionTest, ReservationsCanBeSwappedButNotOverdrawn) {
  const auto reserving = [](const std::string& name, int replicas, int memory) {
    return Spec({name, replicas, 1, {}, {"m1"}},
                absl::StrCat("container { resources { reserved_memory_bytes: ", memory, " } }"));
  };
  model_.base.machines[0].capacity.memory_bytes = 10;
  Apply({reserving("a", 1, 2), reserving("b", 2, 4)});
  model_.base.machines[0].reserved.memory_bytes = 10;
  EXPECT_OK(TryPlan({reserving("a", 1, 8), reserving("b", 2, 1)}));
  EXPECT_OK(TryPlan({reserving("a", 1, 6), reserving("b", 1, 4)}));
  EXPECT_OK(TryPlan({reserving("a", 1, 10)}, "remove: 'b'"));
  EXPECT_FALSE(TryPlan({reserving("a", 1, 9), reserving("b", 2, 1)}).ok());
  EXPECT_FALSE(TryPlan({reserving("a", 1, 3), reserving("b", 2, 4)}).ok());
}

TEST_F(TransactionTest, PlacementHonoursLabelsReservationsAndPlatforms) {
  for (plan::ObservedMachine& machine : model_.base.machines) {
    machine.platform = machine.name == "m3" ? "linux/arm64" : "linux/amd64";
    machine.labels["zone"] = machine.name == "m3" ? "b" : "a";
    machine.capacity.memory_bytes = 3 << 20;
  }
  const auto machines = [&](int replicas, const std::string& more) {
    std::string names;
    for (const std::string& start :
         Plan({Spec({"web", replicas}, more)}).Names(v1::Step::KIND_START))
      names += start.substr(start.find(' '));
    return names;
  };
  EXPECT_EQ(machines(2, "placement { constraints { label: 'zone' value: 'a' negated: true } }"),
            " m3 m3");
  EXPECT_EQ(machines(4, "placement { spread: 'zone' }"), " m1 m3 m2 m3");
  EXPECT_EQ(machines(1, "placement { platforms: 'linux/arm64/v8' }"), " m3");
  for (const auto& [more, error] : std::vector<std::pair<std::string, std::string>>{
           {"placement { platforms: 'linux/riscv64' }", "the image is for linux/riscv64"},
           {"placement { max_replicas_per_machine: 1 }", "m1 has 1 of its replicas already"},
           {"placement { constraints { label: 'gpu' value: 'yes' } }", "label gpu == yes"},
           {"container { resources { reserved_memory_bytes: 2097152 } }", "m1 has 1 MiB"}}) {
    EXPECT_THAT(TryPlan({Spec({"web", 4}, more)}).status(),
                StatusIs(Code::kFailedPrecondition, error));
  }
}

TEST_F(TransactionTest, PlanShowsNoValueOfAFileAHookOrAnOption) {
  Apply({Spec({"web"})});
  Plan({Spec({"web"},
             "caddyfile: 'hunter2' pre_deploy { command { values: 'hunter2' } environment { key: "
             "'A' value: 'hunter2' } } container { files { target: '/s' content: 'hunter2' } "
             "labels { key: 'l' value: 'hunter2' } post_start { command { values: 'hunter2' } } "
             "logging { options { key: 'token' value: 'hunter2' } } mounts { type: TYPE_VOLUME "
             "source: 'v' target: '/v' volume { driver_opts { key: 'o' value: 'hunter2' } } } "
             "mounts { type: TYPE_FILES target: '/f' files { archive: 'hunter2' } } }")});
  EXPECT_THAT(plan_.DebugString(), HasSubstr("files./s.content"));
  EXPECT_THAT(plan_.DebugString(), Not(HasSubstr("hunter2")));
}

constexpr char kPreStart[] =
    "container { pre_start { command { values: 'migrate' } } "
    "pre_start { image: 'tool@sha256:1' per_replica: true } } ";

TEST_F(TransactionTest, PreStartRunsOnceForAVersionOrForEachNewContainer) {
  const auto runs = [&](const Sketch& sketch, const std::string& more = "") {
    return Plan({Spec(sketch, kPreStart)}, more).Names(v1::Step::KIND_RUN_JOB);
  };
  EXPECT_THAT(runs({"web", 2}),
              ElementsAre("shop.web.1.pre-start-1.r1 m1", "shop.web.1.pre-start-2.r1 m1",
                          "shop.web.2.pre-start-2.r1 m2"));
  const Graph graph(plan_.steps());
  EXPECT_TRUE(graph.Waits("RUN_JOB web/2", "RUN_JOB web/1"));
  EXPECT_TRUE(graph.Waits("START web/2", "RUN_JOB web/2"));
  EXPECT_EQ(graph.At("RUN_JOB web/2").replica().image(), "tool@sha256:1");
  EXPECT_EQ(graph.Names(v1::Step::KIND_FETCH_IMAGE).size(), 4);
  EXPECT_EQ(graph.Names(v1::Step::KIND_REMOVE), graph.Names(v1::Step::KIND_RUN_JOB));

  Apply({Spec({"web", 2}, kPreStart)});
  EXPECT_THAT(runs({"web", 2}), IsEmpty());
  EXPECT_THAT(runs({"web", 3}), ElementsAre("shop.web.3.pre-start-2.r2 m3"));
  EXPECT_EQ(runs({"web", 2, 2}).size(), 3);
  EXPECT_EQ(runs({"web", 2}, "recreate: true").size(), 3);
  EXPECT_EQ(runs({"web", 2, 2}, "reversion {}").size(), 2);

  Apply({Spec({"web", 0, 3}, kPreStart)});
  EXPECT_EQ(runs({"web", 1, 3}).size(), 2) << "this version has had no replica";
}

TEST_F(TransactionTest, PreStartRunsAfterTheOldWriterHasStoppedAndBeforeAJob) {
  const std::string settings = absl::StrCat(kPreStart, kVolume);
  Apply({Spec({"db"}, settings)});
  EXPECT_TRUE(Plan({Spec({"db", 1, 2}, settings)}).Waits("RUN_JOB db/1", "STOP db/1"));
  EXPECT_THAT(Plan({Spec({"seed"}, absl::StrCat(kJob, kPreStart))}).Names(v1::Step::KIND_RUN_JOB),
              ElementsAre("shop.seed.1.pre-start-1.r2 m2", "shop.seed.1.pre-start-2.r2 m2",
                          "shop.seed.1.r2 m2"));
}

TEST_F(TransactionTest, UndoStartsTheOldContainersAgainInReverseOrder) {
  Apply({Spec({"db"}), Spec({"web"}, DependsOn("db"))});
  Apply({Spec({"db", 1, 2}), Spec({"new"}), Spec({"web", 1, 2}, DependsOn("db"))},
        /*commit=*/false);
  const Graph graph(PlanUndoOfLast().steps);
  EXPECT_THAT(graph.Names(v1::Step::KIND_START),
              ElementsAre("shop.web.1.r1 m2", "shop.db.1.r1 m1"));
  EXPECT_EQ(graph.At("START db/1").replica().life(), 1);
  EXPECT_TRUE(graph.Waits("START db/1", "ROUTE web/1"));
  EXPECT_TRUE(graph.Waits("UNROUTE new/1", "ROUTE db/1"));
  EXPECT_TRUE(graph.Waits("REMOVE new/1", "SETTLE"));

  model_.replicas.at("shop.db.1.r2").state = v1::ReplicaStatus::STATE_RESTARTING;
  EXPECT_TRUE(Graph(PlanUndoOfLast().steps).Waits("START web/1", "ROUTE db/1"))
      << "what is down goes first";
  model_.base.machines[0].unavailable_reason = "no answer";
  EXPECT_THAT(Graph(PlanUndoOfLast().steps).Names(v1::Step::KIND_START),
              Contains("shop.db.1.r1-2-0 m3"));
}

TEST_F(TransactionTest, UndoKeepsTheUpdatesOrderUnlessItHasItsOwn) {
  const std::string stop_first = "update { order: ORDER_STOP_FIRST } ";
  Apply({Spec({"cron"}, stop_first)});
  Apply({Spec({"cron", 1, 2}, stop_first)}, /*commit=*/false);
  EXPECT_TRUE(Graph(PlanUndoOfLast().steps).Waits("START cron/1", "STOP cron/1"));
  deployment_.mutable_services(0)->mutable_rollback()->set_order(
      v1::RolloutConfig::ORDER_START_FIRST);
  EXPECT_TRUE(Graph(PlanUndoOfLast().steps).Waits("STOP cron/1", "START cron/1"));
}

TEST_F(TransactionTest, UndoDoesNotWaitForAWorkerThatIsStillFinishing) {
  const std::string long_grace = "container { stop_grace_period { seconds: 3600 } }";
  Apply({Spec({"worker"}, long_grace)});
  Apply({Spec({"worker", 1, 2}, long_grace)}, /*commit=*/false);
  model_.replicas.at("shop.worker.1.r1").state = v1::ReplicaStatus::STATE_STOPPING;
  const plan::UndoPlan undo = PlanUndoOfLast();
  EXPECT_THAT(Graph(undo.steps).Names(v1::Step::KIND_START),
              ElementsAre("shop.worker.1.r1-2-0 m1"));
  for (const v1::Step& step : undo.steps)
    EXPECT_TRUE(step.kind() != v1::Step::KIND_STOP || step.no_wait());
}

TEST_F(TransactionTest, AReplicaDrainsForItsPeriodButLeavesMostOfTheHoldWhenItStopsFirst) {
  const std::string stop_first = kStopFirst;
  const std::map<std::string, int> cases = {{"", 30},
                                            {"http { drain { seconds: 600 } }", 600},
                                            {"http { drain {} }", 0},
                                            {stop_first, 5},
                                            {stop_first + "http { hold { seconds: 12 } }", 2},
                                            {stop_first + "http { hold { seconds: 600 } }", 30},
                                            {stop_first + "http { hold {} }", 5},
                                            {stop_first + "http { drain { seconds: 20 } }", 20}};
  Apply({Spec({"web"})});
  for (const auto& [settings, seconds] : cases) {
    EXPECT_EQ(FromProto(Plan({Spec({"web", 1, 2}, settings)}).At("UNROUTE web/1").duration()),
              absl::Seconds(seconds))
        << settings;
  }
}

TEST_F(TransactionTest, AReplicaThatStopsFirstHasItsWholePeriodWhileAnotherServes) {
  const auto periods = [&](const std::string& settings) {
    Plan({Spec({"web", 3, 2}, kStopFirst + settings)});
    std::vector<int64_t> seconds;
    for (const v1::Step& step : plan_.steps()) {
      if (step.kind() == v1::Step::KIND_UNROUTE) seconds.push_back(step.duration().seconds());
    }
    return seconds;
  };
  Apply({Spec({"web", 3})});
  EXPECT_THAT(periods(""), ElementsAre(30, 30, 30));
  EXPECT_THAT(periods("update { parallelism: 2 }"), ElementsAre(30, 30, 30));
  EXPECT_THAT(periods("update { parallelism: 3 }"), ElementsAre(5, 5, 5));
  EXPECT_THAT(periods("update { parallelism: 0 }"), ElementsAre(5, 5, 5));
  for (auto& [name, replica] : model_.replicas) replica.state = v1::ReplicaStatus::STATE_UNHEALTHY;
  EXPECT_THAT(periods(""), ElementsAre(5, 30, 30));
}

TEST_F(TransactionTest, ReplacingAServiceThatGetsItsFirstAddressNamesTheCallersToRestart) {
  const auto warnings = [&](const Specs& specs) {
    Plan(specs);
    std::vector<std::string> found;
    for (const v1::Notice& notice : plan_.notices()) {
      if (absl::StrContains(notice.message(), "uc restart")) found.push_back(notice.message());
    }
    return found;
  };
  Apply({Spec({"api"}), Spec({"db"}), Spec({"front"}), Spec({"worker"})});
  const Specs backends = {Spec({"api", 1, 2}), Spec({"db", 1, 2})};
  EXPECT_THAT(warnings(backends), IsEmpty());
  model_.base.unaddressed_services = {"api", "db", "front", "worker"};
  EXPECT_THAT(warnings(backends), ElementsAre(::testing::AllOf(
                                      HasSubstr("of api, db"),
                                      ::testing::EndsWith("uc restart front.shop worker.shop"))));
  EXPECT_THAT(warnings({Spec({"api", 2})}), IsEmpty()) << "no replica goes";
  EXPECT_THAT(warnings({backends[0], backends[1], Spec({"front", 1, 2}), Spec({"worker", 1, 2})}),
              IsEmpty())
      << "no container stays";
}

TEST_F(TransactionTest, DrainsOverlapAsFarAsReservationsAndDataAllow) {
  const std::string reserves = "container { resources { reserved_memory_bytes: 100 } } ";
  const auto overlapping = [&](const std::string& settings, int64_t capacity) {
    model_ = Model(1);
    model_.base.machines[0].capacity.memory_bytes = capacity;
    Apply({Spec({"web", 4}, settings)});
    if (settings == reserves) model_.base.machines[0].reserved.memory_bytes = 400;
    const Graph graph = Plan({Spec({"web", 4, 2}, settings)});
    int count = 0;
    for (int index = 0; index < plan_.steps_size(); ++index) {
      if (plan_.steps(index).kind() != v1::Step::KIND_UNROUTE || !plan_.steps(index).no_wait())
        continue;
      ++count;
      EXPECT_THAT(graph.At("COMMIT").after(), Contains(index + 1)) << "its stop";
    }
    return count;
  };
  EXPECT_EQ(overlapping("", 400), 3);
  EXPECT_EQ(overlapping(reserves, 800), 3);
  EXPECT_EQ(overlapping(reserves, 699), 1);
  EXPECT_EQ(overlapping(reserves, 500), 0);
  EXPECT_EQ(overlapping(kStopFirst, 800), 0);
  EXPECT_EQ(overlapping(std::string(kVolume) + "update { order: ORDER_START_FIRST }", 800), 0);
}

TEST_F(TransactionTest, JobWaitsForTheEndOfItsLastRun) {
  const std::string hooked =
      "pre_deploy { command { values: 'x' } } container { stop_grace_period { seconds: 60 } }";
  Apply({Spec({"web"}, hooked)});
  plan::ObservedReplica hook = model_.replicas.begin()->second;
  hook.replica.set_role(v1::Replica::ROLE_HOOK);
  hook.replica.set_slot(9);
  hook.replica.set_phase(v1::Replica::PHASE_STARTING);
  model_.replicas["hook"] = hook;
  const Graph graph = Plan({Spec({"web", 1, 2}, hooked)});
  EXPECT_TRUE(graph.Waits("RUN_JOB web/1", "STOP web/9"));
  EXPECT_FALSE(graph.At("STOP web/9").no_wait());
}

TEST_F(TransactionTest, SlotGoesBackToItsAnonymousVolumeAndThePlanSaysWhereThatStays) {
  model_.base.volumes["shop.db.1.data-01"] = {{"id-m3", "m3"}};
  Apply({Spec({"db"})});
  EXPECT_THAT(Graph(plan_.steps()).Names(v1::Step::KIND_START), ElementsAre("shop.db.1.r1 m3"));
  Plan({Spec({"renamed"})}, "remove: 'db'");
  EXPECT_THAT(Notices(), HasSubstr("db: the anonymous volume shop.db.1.data-01 stays on m3"));
}

TEST_F(TransactionTest, PlanSaysWhichNameServersAreNotAsked) {
  Plan({Spec({"web"}, "container { dns: ['192.0.2.1', '192.0.2.2', '192.0.2.3'] }")});
  EXPECT_THAT(Notices(), HasSubstr("web: only the first two of its dns servers are asked"));
}

TEST_F(TransactionTest, ASettingIsWarnedOfOnlyInTheDeployThatBringsIt) {
  std::string settings;
  int version = 0;
  for (const auto& [setting, warning] :
       {std::pair("container { dns: ['192.0.2.1', '192.0.2.2', '192.0.2.3'] } ", "dns servers"),
        std::pair("update { failure_action: FAILURE_ACTION_CONTINUE } ", "failure_action"),
        std::pair("rollback { order: ORDER_STOP_FIRST } ", "an undo would go stop-first")}) {
    settings += setting;
    Apply({Spec({"web", 1, ++version}, settings)});
    EXPECT_THAT(Notices(), HasSubstr(warning));
    EXPECT_EQ(plan_.notices_size(), 1);
    Apply({Spec({"web", 1, ++version}, settings)});
    EXPECT_EQ(Notices(), "");
  }
}

TEST_F(TransactionTest, DowntimeIsWarnedOfInEveryDeployThatCausesIt) {
  Apply({Spec({"web"}, kStopFirst)});
  for (const int version : {2, 3}) {
    Apply({Spec({"web", 1, version}, kStopFirst)});
    EXPECT_THAT(Notices(), HasSubstr("each replica is down"));
  }
}

TEST_F(TransactionTest, DeployAfterAPauseWarnsOfItsEffectOnThePausedRollout) {
  Apply({Spec({"db"}, kVolume), Spec({"web"})});
  Apply({Spec({"db", 1, 2}, kVolume)}, /*commit=*/false);
  Plan({Spec({"db"}, kVolume)});
  EXPECT_THAT(Notices(), HasSubstr("db: this starts the old image on shop_data"));
  Plan({Spec({"web", 1, 2})});
  EXPECT_THAT(Notices(), HasSubstr("db: it stays as a paused rollout left it"));
  model_.replicas.at("shop.db.1.r2").state = v1::ReplicaStatus::STATE_RESTARTING;
  EXPECT_THAT(
      TryPlan({Spec({"db"}, kVolume), Spec({"web", 1, 2}, DependsOn("db"))}, "if_missing: 'db'")
          .status(),
      StatusIs(Code::kFailedPrecondition, "db has no ready replica"));
}

TEST_F(TransactionTest, UndoHoldsOnlyWhereANewImageHasHadTheData) {
  const auto held = [&](const v1::ServiceSpec& update, const std::set<std::string>& released = {}) {
    model_ = Model(1);
    Apply({Spec({"db"}, kVolume), Spec({"web"})});
    Apply({update, Spec({"web", 1, 2})}, /*commit=*/false);
    const plan::UndoPlan undo = PlanUndoOfLast(released);
    EXPECT_THAT(Graph(undo.steps).Names(v1::Step::KIND_START), Contains("shop.web.1.r1 m1"));
    EXPECT_EQ(Graph(undo.steps).Names(v1::Step::KIND_SETTLE).empty(), !undo.held.empty());
    return undo.held;
  };
  const std::string volume = kVolume;
  EXPECT_THAT(held(Spec({"db", 1, 2}, volume)), ElementsAre("db"));
  EXPECT_THAT(held(Spec({"db", 1, 2}, volume), {"db"}), IsEmpty());
  EXPECT_THAT(
      held(Spec({"db", 1, 2}, volume + "update { failure_action: FAILURE_ACTION_ROLLBACK }")),
      IsEmpty());
  v1::ServiceSpec same_image = Spec({"db"}, volume);
  same_image.mutable_container()->set_user("other");
  EXPECT_THAT(held(same_image), IsEmpty());
}

}  // namespace
}  // namespace uc::testing
