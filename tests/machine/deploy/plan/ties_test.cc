// Tests how plans treat services that need each other on one machine.
#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/plan/joiners.h"
#include "machine/deploy/plan/later_stages.h"
#include "machine/deploy/plan/plan.h"
#include "resolver/joins.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/model.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr char kOnVpn[] = "container { network_mode: 'service:vpn' } ";
constexpr char kAfterHealthyVpn[] = "depends_on { service: 'vpn' condition: CONDITION_HEALTHY } ";
constexpr char kWithSocket[] =
    "container { mounts { type: TYPE_BIND source: '/var/run/docker.sock' target: '/s' "
    "read_only: true } } ";
constexpr char kWithGateway[] = "container { extra_hosts: 'host:host-gateway' } ";
constexpr char kWithData[] =
    "container { mounts { type: TYPE_VOLUME source: 'shop_data' target: '/data' } } ";
constexpr char kLoopbackPort[] = "127.0.0.1:5432:5432/tcp@host";

v1::ServiceSpec TiedSpec(const Sketch& sketch, const std::string& more = "") {
  v1::ServiceSpec spec = MakeSpec(sketch);
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(more, &spec)) << more;
  if (spec.mode() == v1::ServiceSpec::MODE_JOB) spec.clear_replicas();
  return spec;
}

// Returns whether the step `later` waits for `earlier`. A step is named by its kind and its replica
// without the project, as in "START vpn.1.r2".
template <typename Steps>
bool StepWaits(const Steps& steps, const std::string& later, const std::string& earlier) {
  const auto find = [&](const std::string& name) {
    const auto found = std::ranges::find(steps, name, [](const v1::Step& step) {
      const std::string& replica = step.replica().name();
      return absl::StrCat(v1::Step::Kind_Name(step.kind()).substr(5), " ",
                          replica.substr(replica.find('.') + 1));
    });
    EXPECT_NE(found, steps.end()) << name;
    return static_cast<int>(found - steps.begin());
  };
  std::set<int> needed = {find(later)};
  for (auto index = static_cast<int>(steps.size()); index-- > 0;) {
    if (needed.contains(index))
      needed.insert(steps[index].after().begin(), steps[index].after().end());
  }
  return needed.contains(find(earlier));
}

class TiesTest : public ::testing::Test {
 protected:
  using Services = std::vector<v1::ServiceSpec>;

  // Plans as a daemon does, with the committed joiners added.
  absl::Status Try(const Services& specs, const std::string& more = "") {
    deployment_ = MakeDeployment({});
    deployment_.mutable_services()->Add(specs.begin(), specs.end());
    EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(more, &deployment_)) << more;
    plan::SpecMap committed;
    for (const auto& [name, spec] : model_.base.committed) committed[name] = &spec;
    if (!deployment_.has_relocation()) plan::AddJoiners(committed, deployment_);
    const absl::StatusOr<v1::Plan> plan = plan::MakePlan(deployment_, model_.Observe());
    plan_ = plan.value_or(v1::Plan());
    return plan.status();
  }

  // Returns the changes, as in "+app/1 m2": + adds, ~ replaces, - removes, > reroutes and * runs. A
  // final ! means stop-first.
  std::string Changes(const Services& specs, const std::string& more = "") {
    EXPECT_OK(Try(specs, more));
    std::vector<std::string> lines;
    for (const v1::ServiceChange& service : plan_.services()) {
      for (const v1::ReplicaChange& change : service.replica_changes()) {
        lines.push_back(absl::StrCat(std::string(1, "?+~->*"[change.action()]), service.service(),
                                     "/", change.slot(), " ", change.machine(),
                                     change.stop_first() ? "!" : ""));
      }
    }
    return absl::StrJoin(lines, ", ");
  }

  std::string Commit(const Services& specs, const std::string& more = "") {
    std::string changes = Changes(specs, more);
    std::mt19937 random(plan_.revision());
    model_.Apply(deployment_, plan_, random, [](const v1::Step&) { return true; });
    return changes;
  }

  // Applies the latest plan up to its commit, and plans the undo.
  plan::UndoPlan FailBeforeCommit() {
    v1::Plan plan = plan_;
    while (plan.steps().rbegin()->kind() >= v1::Step::KIND_COMMIT)
      plan.mutable_steps()->RemoveLast();
    std::mt19937 random(plan.revision());
    model_.Apply(deployment_, plan, random, [](const v1::Step&) { return true; });
    plan::RolloutContext context = {.project = "shop", .revision = plan_.revision()};
    for (const v1::ServiceSpec& spec : deployment_.services()) context.specs[spec.name()] = &spec;
    return plan::PlanUndo(context, model_.Observe());
  }

  bool Waits(const std::string& later, const std::string& earlier) const {
    return StepWaits(plan_.steps(), later, earlier);
  }

  std::string Warnings() const {
    std::string text;
    for (const v1::Notice& notice : plan_.notices()) {
      if (notice.level() == v1::Notice::LEVEL_WARNING)
        absl::StrAppend(&text, notice.service(), ": ", notice.message(), "\n");
    }
    return text;
  }

  Model model_{3};
  v1::Deployment deployment_;
  v1::Plan plan_;
};

TEST_F(TiesTest, NewServicesGoWhereTheyNeedEachOther) {
  struct Case {
    std::string name;
    Services services;
    std::string changes;
    // The machine that has the volume shop_data, if any.
    std::string data;
  };
  const v1::ServiceSpec db = TiedSpec({"db", 1, 1, {kLoopbackPort}}, kWithData);
  for (const Case& one : std::vector<Case>{
           {"nothing ties them", {TiedSpec({"app"}), db}, "+app/1 m1, +db/1 m2"},
           {"a joiner", {TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn"})}, "+app/1 m1, +vpn/1 m1"},
           {"pairs",
            {TiedSpec({"app", 2}, kOnVpn), TiedSpec({"vpn", 2})},
            "+app/1 m1, +app/2 m2, +vpn/1 m1, +vpn/2 m2"},
           {"one owner for all",
            {TiedSpec({"app", 2}, "container { pid: 'service:vpn' }"), TiedSpec({"vpn"})},
            "+app/1 m1, +app/2 m1, +vpn/1 m1"},
           {"global pairs",
            {TiedSpec({"app", kGlobal}, kOnVpn), TiedSpec({"vpn", kGlobal, 1, {}, {"m2", "m3"}})},
            "+app/1 m2, +app/2 m3, +vpn/1 m2, +vpn/2 m3"},
           {"the owner follows its joiner's data",
            {TiedSpec({"app"}, absl::StrCat(kOnVpn, kWithData)), TiedSpec({"vpn"})},
            "+app/1 m3, +vpn/1 m3",
            "m3"},
           {"the owner follows its joiner's machines",
            {TiedSpec({"app", 1, 1, {}, {"m2"}}, kOnVpn), TiedSpec({"vpn"})},
            "+app/1 m2, +vpn/1 m2"},
           {"two owners",
            {TiedSpec({"a"}), TiedSpec({"b"}), TiedSpec({"c"}, "volumes_from: ['a', 'b:ro']")},
            "+a/1 m1, +b/1 m1, +c/1 m1"},
           {"the volumes of a job",
            {TiedSpec({"app"}, "volumes_from: 'init'"), TiedSpec({"init"}, "mode: MODE_JOB")},
            "+app/1 m1, *init/1 m1"},
           {"a job in a network",
            {TiedSpec({"task"}, absl::StrCat(kOnVpn, "mode: MODE_JOB")), TiedSpec({"vpn"})},
            "*task/1 m1, +vpn/1 m1"},
           {"a socket gathers the project at its data",
            {TiedSpec({"app"}), db, TiedSpec({"tool"}, kWithSocket)},
            "+app/1 m2, +db/1 m2, +tool/1 m2",
            "m2"},
           {"a socket sees every replica",
            {TiedSpec({"tool"}, kWithSocket), TiedSpec({"web", 3})},
            "+tool/1 m1, +web/1 m1, +web/2 m1, +web/3 m1"},
           {"a socket that is placed last sees every replica",
            {TiedSpec({"app", 2}), TiedSpec({"tool"}, kWithSocket)},
            "+app/1 m1, +app/2 m1, +tool/1 m1"},
           {"a global socket needs nothing",
            {TiedSpec({"a"}), TiedSpec({"b"}),
             TiedSpec({"tool", kGlobal, 1, {}, {"m1"}}, kWithSocket)},
            "+a/1 m1, +b/1 m2, +tool/1 m1"},
           {"every replica reaches the host's port",
            {TiedSpec({"app", 2}, kWithGateway), db, TiedSpec({"other"})},
            "+app/1 m3, +app/2 m3, +db/1 m3, +other/1 m1",
            "m3"},
           {"the host's network",
            {TiedSpec({"app"}, "container { network_mode: 'host' }"), db},
            "+app/1 m1, +db/1 m1"},
       }) {
    model_ = Model(3);
    if (!one.data.empty()) model_.base.volumes["shop_data"]["id-" + one.data] = one.data;
    EXPECT_EQ(Changes(one.services), one.changes) << one.name;
    EXPECT_THAT(Warnings(), Not(HasSubstr("x-machines"))) << one.name;
  }
}

TEST_F(TiesTest, APlanThatCannotPairStopsWithTheLineToWrite) {
  Commit({TiedSpec({"vpn"})});
  model_.base.volumes["shop_data"]["id-m2"] = "m2";
  for (const auto& [services, message] : std::vector<std::pair<Services, std::string>>{
           {{TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn", 3})}, "`deploy: {replicas: 3}` in both"},
           {{TiedSpec({"app", kGlobal}, kOnVpn)}, "`deploy: {mode: global}` in vpn"},
           {{TiedSpec({"app"}, absl::StrCat(kOnVpn, kWithData))}, "`x-machines: m2` in vpn"},
           {{TiedSpec({"app", 1, 1, {}, {"m3"}}, kOnVpn)}, "`x-machines: m3` in vpn"},
           {{TiedSpec({"app"}, "volumes_from: 'data'")}, "uc deploy data app"},
           {{TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn"}, "mode: MODE_JOB")}, "is a job"},
       }) {
    EXPECT_THAT(Try(services), StatusIs(absl::StatusCode::kFailedPrecondition, message));
  }
  Commit({TiedSpec({"app"}, kOnVpn)});
  EXPECT_THAT(Try({}, "remove: 'vpn'"),
              StatusIs(absl::StatusCode::kFailedPrecondition, "uc rm app.shop vpn.shop"));
  EXPECT_EQ(Changes({}, "remove: ['vpn', 'app']"), "-app/1 m1, -vpn/1 m1");
  EXPECT_TRUE(Waits("STOP vpn.1.r1", "STOP app.1.r2"));
}

TEST_F(TiesTest, ANewOwnerBringsNewJoinersAndIsRoutedOnceBothAreReady) {
  Commit({TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn", 1, 1, {"a.test:80"}})});
  EXPECT_EQ(Changes({TiedSpec({"vpn", 1, 2, {"a.test:80"}})}), "~app/1 m1, ~vpn/1 m1");
  EXPECT_FALSE(Waits("START app.1.r2", "START vpn.1.r2"));
  EXPECT_TRUE(Waits("ROUTE vpn.1.r2", "START app.1.r2"));
  EXPECT_TRUE(Waits("UNROUTE app.1.r1", "ROUTE vpn.1.r2"));
  EXPECT_TRUE(Waits("STOP app.1.r1", "UNROUTE vpn.1.r1"));
  EXPECT_TRUE(Waits("STOP app.1.r1", "MONITOR vpn.1.r2"));
  EXPECT_TRUE(Waits("STOP vpn.1.r1", "STOP app.1.r1"));
  EXPECT_THAT(Warnings(), IsEmpty());
}

TEST_F(TiesTest, AJoinerThatAwaitsHealthStartsOnceItsOwnerIsReady) {
  Changes({TiedSpec({"app"}, absl::StrCat(kOnVpn, kAfterHealthyVpn)), TiedSpec({"vpn"})});
  EXPECT_TRUE(Waits("START app.1.r1", "START vpn.1.r1"));
  EXPECT_TRUE(Waits("ROUTE vpn.1.r1", "START app.1.r1"));
}

TEST_F(TiesTest, AnOwnerWaitsForWhatItsJoinerWaitsFor) {
  Changes(
      {TiedSpec({"app"},
                absl::StrCat(kOnVpn, "depends_on { service: 'db' condition: CONDITION_HEALTHY }")),
       TiedSpec({"db"}), TiedSpec({"vpn"})});
  EXPECT_TRUE(Waits("START vpn.1.r1", "ROUTE db.1.r1"));
}

TEST_F(TiesTest, AJoinerAloneMustOpenThePortsOfItsOwner) {
  const auto required = [&](const Services& specs) {
    Changes(specs);
    std::vector<uint32_t> ports;
    for (const v1::Step& step : plan_.steps()) {
      if (step.kind() == v1::Step::KIND_START)
        ports.insert(ports.end(), step.replica().owner_ports().begin(),
                     step.replica().owner_ports().end());
    }
    return ports;
  };
  const v1::ServiceSpec app = TiedSpec({"app", 1, 2}, kOnVpn);
  Commit({TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn", 1, 1, {"9001:1/tcp", "9002:2/tcp"}})});
  EXPECT_THAT(required({app}), ::testing::ElementsAre(1, 2));
  EXPECT_THAT(required({app, TiedSpec({"vpn", 1, 1, {"9001:1/tcp"}})}), ::testing::ElementsAre(1));
  EXPECT_THAT(required({app, TiedSpec({"vpn", 1, 2, {"9001:1/tcp"}})}), IsEmpty());
}

TEST_F(TiesTest, AJoinerAloneStopsFirst) {
  Commit({TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn"})});
  EXPECT_EQ(Changes({TiedSpec({"app", 1, 2},
                              absl::StrCat(kOnVpn, "update { order: ORDER_START_FIRST }"))}),
            "~app/1 m1!");
  EXPECT_THAT(Warnings(), HasSubstr("app: it shares the network of vpn, where only one"));
}

TEST_F(TiesTest, PairsThatStopFirstGoOneAtATime) {
  const std::string with_data =
      absl::StrCat(kOnVpn, "container { mounts { type: TYPE_VOLUME target: '/d' } }");
  Commit({TiedSpec({"app", 2}, with_data), TiedSpec({"vpn", 2})});
  EXPECT_EQ(Changes({TiedSpec({"vpn", 2, 2})}), "~app/1 m1!, ~app/2 m2!, ~vpn/1 m1!, ~vpn/2 m2!");
  EXPECT_TRUE(Waits("STOP app.1.r1", "UNROUTE vpn.1.r1"));
  EXPECT_TRUE(Waits("START app.1.r2", "STOP vpn.1.r1"));
  EXPECT_TRUE(Waits("UNROUTE app.2.r1", "ROUTE vpn.1.r2"));
  EXPECT_TRUE(Waits("UNROUTE vpn.2.r1", "START app.1.r2"));
}

TEST_F(TiesTest, AnUndoStartsTheOldPairAgainOrLeavesBoth) {
  const v1::ServiceSpec app = TiedSpec({"app"}, absl::StrCat(kOnVpn, kWithData));
  Commit({app, TiedSpec({"vpn"})});
  const Model committed = model_;
  Changes({TiedSpec({"vpn", 1, 2})});
  const plan::UndoPlan undo = FailBeforeCommit();
  EXPECT_THAT(undo.blocked_reasons, IsEmpty());
  EXPECT_TRUE(StepWaits(undo.steps, "ROUTE vpn.1.r1", "START app.1.r1"));
  EXPECT_TRUE(StepWaits(undo.steps, "STOP vpn.1.r2", "STOP app.1.r2"));

  // The joiner's new image has had the data, so its owner must stay too.
  model_ = committed;
  Changes({TiedSpec({"app", 1, 2}, absl::StrCat(kOnVpn, kWithData)), TiedSpec({"vpn", 1, 2})});
  plan::UndoPlan held = FailBeforeCommit();
  EXPECT_EQ(held.blocked_reasons["vpn"], "it is joined to app");
  EXPECT_THAT(held.steps, IsEmpty());
}

TEST_F(TiesTest, ARelocationMovesThePairWhicheverItNames) {
  const Services services = {TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn"})};
  Commit(services);
  const auto relocation = [](const std::string& purpose, const std::string& service) {
    return absl::StrCat("relocation { purpose: ", purpose, " replicas { key: 'shop.", service,
                        ".1.r1' value: '' } }");
  };
  for (const v1::ServiceSpec& named : services) {
    EXPECT_EQ(Changes({named}, relocation("PURPOSE_DRAIN", named.name())), "~app/1 m2, ~vpn/1 m2");
  }
  model_.replicas.at("shop.app.1.r1").state = v1::ReplicaStatus::STATE_MISSING;
  EXPECT_EQ(Changes({services[0]}, relocation("PURPOSE_REPAIR", "app")), "~app/1 m1!");
  model_.base.machines[0].unavailable_reason = "no answer";
  EXPECT_EQ(Changes({services[0]}, relocation("PURPOSE_REPAIR", "app")), "~app/1 m2, ~vpn/1 m2");
}

TEST_F(TiesTest, APairFollowsAVolumeThatHasMoved) {
  const Services services = {TiedSpec({"app"}, absl::StrCat(kOnVpn, kWithData)), TiedSpec({"vpn"})};
  Commit(services);
  model_.base.volumes["shop_data"] = {{"id-m3", "m3"}};
  EXPECT_EQ(Changes(services), "~app/1 m3!, ~vpn/1 m3!");
}

TEST_F(TiesTest, AJoinerIsOnItsOwnersNetworks) {
  Commit({TiedSpec({"app"}, kOnVpn), TiedSpec({"vpn"})});
  EXPECT_EQ(Commit({TiedSpec({"vpn"}, "networks: 'back' internal: true")}), ">app/1 m1, >vpn/1 m1");
  EXPECT_THAT(model_.base.committed.at("app").networks(), ::testing::ElementsAre("back"));
}

TEST_F(TiesTest, AProjectThatIsSpreadStaysSoAndIsWarnedOnce) {
  const v1::ServiceSpec tool = TiedSpec({"tool"}, kWithSocket);
  Commit({TiedSpec({"a"}), TiedSpec({"b"})});
  EXPECT_EQ(Commit({TiedSpec({"a"}), TiedSpec({"b"}), tool}), "+tool/1 m1");
  EXPECT_THAT(
      Warnings(),
      HasSubstr("tool: its docker.sock shows only the containers of m1, and so not b on m2"));
  EXPECT_EQ(Changes({TiedSpec({"a"}), TiedSpec({"b", 1, 2}), tool}), "~b/1 m2");
  EXPECT_THAT(Warnings(), IsEmpty());
}

TEST_F(TiesTest, AContainerNameReplacesNothingAndATakenOneIsReported) {
  Commit({TiedSpec({"app"}), TiedSpec({"tool"}, kWithSocket)});
  model_.base.machines[0].taken_names = {"ledger"};
  EXPECT_EQ(Changes({TiedSpec({"app"}, "container_name: 'ledger'")}), ">app/1 m1");
  EXPECT_THAT(Warnings(),
              HasSubstr("its container_name ledger belongs to another container on m1"));
}

TEST_F(TiesTest, AContainerThatAnEarlierReleaseGaveItsVolumesStays) {
  const std::string files =
      "container { mounts { type: TYPE_FILES target: '/f' read_only: true } } ";
  Commit({TiedSpec({"app"}, files), TiedSpec({"data"}, files)});
  const Services services = {TiedSpec({"app"}, files + "volumes_from: 'data'"),
                             TiedSpec({"data"}, files)};
  EXPECT_EQ(Changes(services), "~app/1 m2");
  for (auto& [name, one] : model_.replicas) one.replica.set_compose_labels(false);
  EXPECT_EQ(Commit(services), "");
  EXPECT_EQ(Changes(services), "");
}

// Returns a project in which each service may join an earlier one.
std::vector<v1::ServiceSpec> RandomJoinedProject(std::mt19937& random) {
  const int replicas = 1 + static_cast<int>(random() % 3);
  std::vector<v1::ServiceSpec> services;
  for (int index = 0; index < 4; ++index) {
    v1::ServiceSpec& spec = services.emplace_back(
        MakeSpec({absl::StrCat("s", 4 - index), replicas, 1 + static_cast<int>(random() % 2)}));
    if (random() % 4 == 0) spec.mutable_update()->set_order(v1::RolloutConfig::ORDER_STOP_FIRST);
    if (random() % 4 == 0) spec.mutable_update()->set_parallelism(random() % 3);
    if (index == 0) continue;
    const std::string& owner = services[random() % index].name();
    const unsigned kind = random() % 6;
    if (kind <= 2) spec.mutable_container()->set_network_mode("service:" + owner);
    if (kind == 3) spec.mutable_container()->set_pid("service:" + owner);
    if (kind == 4) spec.add_volumes_from(owner);
    if (kind > 4 || random() % 3 != 0) continue;
    v1::Dependency& dependency = *spec.add_depends_on();
    dependency.set_service(owner);
    dependency.set_condition(v1::Dependency::CONDITION_HEALTHY);
  }
  return services;
}

TEST_F(TiesTest, InAnyOrderOfStepsEveryJoinerEndsBesideItsOwner) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    model_ = Model(3);
    for (int round = 0; round < 3; ++round) {
      const Services services = RandomJoinedProject(random);
      ASSERT_OK(Try(services));
      for (int index = 0; index < plan_.steps_size(); ++index) {
        for (const int earlier : plan_.steps(index).after()) ASSERT_LT(earlier, index);
      }
      model_.Apply(deployment_, plan_, random, [](const v1::Step&) { return true; });
      for (const auto& [name, one] : model_.replicas) {
        const v1::ServiceSpec& spec = model_.base.committed.at(one.replica.service());
        ASSERT_EQ(one.replica.joins_size(), JoinsOf(spec).size()) << name;
        for (const v1::Join& join : one.replica.joins()) {
          ASSERT_TRUE(model_.replicas.contains(join.replica())) << name;
          EXPECT_EQ(model_.replicas.at(join.replica()).replica.machine_id(),
                    one.replica.machine_id());
        }
      }
      EXPECT_EQ(Changes(services), "");
    }
  }
}

}  // namespace
}  // namespace uc::testing
