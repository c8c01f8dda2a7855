#include "machine/deploy/plan/plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/explain/diff.h"
#include "resolver/port_syntax.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/model.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Code = absl::StatusCode;
using Lines = std::vector<std::string>;
using Sketches = std::vector<Sketch>;

constexpr char kSite[] = "a.example.com:80/http";
constexpr char kOtherSite[] = "b.example.com:80/http";
constexpr char kPort[] = "8001:80/tcp@host";
constexpr char kOtherPort[] = "8002:80/tcp@host";

void Deploy(Model& model, const Sketches& services,
            v1::Step::Kind pause_after = v1::Step::KIND_UNSPECIFIED) {
  const v1::Deployment deployment = MakeDeployment(services);
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, plan::MakePlan(deployment, model.Observe()));
  std::mt19937 random(plan.revision());
  model.Apply(deployment, plan, random,
              [&](const v1::Step& step) { return step.kind() != pause_after; });
}

// Returns each replica change as a line like "+web/1 m2": + adds, ~ replaces, - removes and >
// reroutes.
Lines ChangeLines(const v1::Plan& plan) {
  Lines lines;
  for (const v1::ServiceChange& service : plan.services()) {
    for (const v1::ReplicaChange& change : service.replica_changes()) {
      lines.push_back(absl::StrCat(std::string(1, "?+~->"[change.action()]), service.service(), "/",
                                   change.slot(), " ", change.machine()));
    }
  }
  return lines;
}

std::set<std::string> WarnedOfDowntime(const v1::Plan& plan) {
  std::set<std::string> services;
  for (const v1::Notice& notice : plan.notices()) {
    if (absl::StrContains(notice.message(), "is down")) services.insert(notice.service());
  }
  return services;
}

void Absent(Model& model) { model.base.machines[1].unavailable_reason = "no answer"; }

void Evicted(Model& model) {
  Absent(model);
  model.base.machines[1].evicted = true;
}

TEST(Plan, ChangesOnlyTheReplicasThatItMust) {
  struct Case {
    std::string name;
    Sketches before;
    Sketches after;
    Lines moves;
    std::function<void(Model&)> mishap = [](Model&) {};
    std::set<std::string> down;
  };
  const Sketch two = {"web", 2};
  const Sketch global = {"web", kGlobal};
  const auto pause = [](v1::Step::Kind kind) {
    return [kind](Model& model) { Deploy(model, {{"web", 1, 2}}, kind); };
  };
  const std::vector<Case> cases = {
      {"spreads", {}, {{"web", 4}}, {"+web/1 m1", "+web/2 m2", "+web/3 m3", "+web/4 m1"}},
      {"prefers idle machines", {two}, {{"db"}}, {"+db/1 m3"}},
      {"global", {}, {global}, {"+web/1 m1", "+web/2 m2", "+web/3 m3"}},
      {"listed by name or id",
       {},
       {{"web", 2, 1, {}, {"m3", "id-m2"}}},
       {"+web/1 m2", "+web/2 m3"}},
      {"global and listed", {global}, {{"web", kGlobal, 1, {}, {"m1", "m3"}}}, {"-web/2 m2"}},
      {"leaves an unlisted machine", {{"web"}}, {{"web", 1, 1, {}, {"m3"}}}, {"~web/1 m3"}},
      {"scales up", {two}, {{"web", 3}}, {"+web/3 m3"}},
      {"scales down evenly", {{"web", 4}}, {two}, {"-web/3 m3", "-web/4 m1"}},
      {"scales to zero", {two}, {{"web", 0}}, {"-web/1 m1", "-web/2 m2"}},
      {"unchanged", {two}, {two}, {}},
      {"updates in place", {two}, {{"web", 2, 2}}, {"~web/1 m1", "~web/2 m2"}},
      {"reroutes", {{"web", 1, 1, {kSite}}}, {{"web", 1, 1, {kOtherSite}}}, {">web/1 m1"}},
      {"starts afresh for a new container port",
       {{"web", 1, 1, {kSite}}},
       {{"web", 1, 1, {"a.example.com:9090/http"}}},
       {"~web/1 m1"}},
      {"avoids an absent machine", {}, {two}, {"+web/1 m1", "+web/2 m3"}, Absent},
      {"waits for an absent machine", {two}, {two}, {}, Absent},
      {"updates away from one", {two}, {{"web", 2, 2}}, {"~web/1 m1", "~web/2 m3"}, Absent},
      {"drops the absent first", {{"web", 3}}, {two}, {"-web/2 m2"}, Absent},
      {"global skips the absent", {}, {global}, {"+web/1 m1", "+web/2 m3"}, Absent},
      {"replaces the evicted", {two}, {two}, {"~web/2 m3"}, Evicted},
      {"global drops the evicted", {global}, {global}, {"-web/2 m2"}, Evicted},
      {"replaces the unhealthy",
       {two},
       {two},
       {"~web/1 m1"},
       [](Model& model) {
         model.replicas.begin()->second.state = v1::ReplicaStatus::STATE_UNHEALTHY;
       }},
      {"clears a paused start", {{"web"}}, {{"web"}}, {"-web/1 m1"}, pause(v1::Step::KIND_START)},
      {"proves again what a pause routed",
       {{"web"}},
       {{"web", 1, 2}},
       {"-web/1 m1", "~web/1 m1"},
       pause(v1::Step::KIND_ROUTE)},
      {"goes back after a pause", {{"web"}}, {{"web"}}, {"-web/1 m1"}, pause(v1::Step::KIND_ROUTE)},
      {.name = "a host port stops first",
       .before = {{"web", 1, 1, {kPort}}},
       .after = {{"web", 1, 2, {kPort}}},
       .moves = {"~web/1 m1"},
       .down = {"web"}},
      {"a host port changes hands with no downtime",
       {{"b", 1, 1, {kPort}}},
       {{"a", 1, 1, {kPort}, {"m1"}}, {"b"}},
       {"+a/1 m1", "~b/1 m1"}},
      {.name = "two swap host ports",
       .before = {{"a", 1, 1, {kPort}, {"m1"}}, {"b", 1, 1, {kOtherPort}, {"m1"}}},
       .after = {{"a", 1, 1, {kOtherPort}, {"m1"}}, {"b", 1, 1, {kPort}, {"m1"}}},
       .moves = {"~a/1 m1", "~b/1 m1"},
       .down = {"a", "b"}},
      {.name = "two on one host port swap machines",
       .before = {{"a", 1, 1, {kPort}, {"m1"}}, {"b", 1, 1, {kPort}, {"m2"}}},
       .after = {{"a", 1, 1, {kPort}, {"m2"}}, {"b", 1, 1, {kPort}, {"m1"}}},
       .moves = {"~a/1 m2", "~b/1 m1"},
       .down = {"a", "b"}},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(one.name);
    Model model(3);
    Deploy(model, one.before);
    one.mishap(model);
    ASSERT_OK_AND_ASSIGN(const v1::Plan plan,
                         plan::MakePlan(MakeDeployment(one.after), model.Observe()));
    EXPECT_EQ(ChangeLines(plan), one.moves);
    EXPECT_EQ(plan.steps().empty(), one.moves.empty());
    EXPECT_EQ(WarnedOfDowntime(plan), one.down);
  }
}

TEST(Plan, RefusalsNameTheCause) {
  Model model(2);
  Deploy(model, {{"db", 1, 1, {kOtherSite}}});
  model.base.claims = {{"blog", "front", *ParsePort(kSite)},
                       {"blog", "cache", *ParsePort(kPort), "id-m1"}};
  const std::vector<std::tuple<Sketch, Code, std::string>> cases = {
      {{"web", 1, 1, {kSite}},
       Code::kAlreadyExists,
       "a.example.com is held by the service front.blog"},
      {{"web", 1, 1, {kOtherSite}}, Code::kAlreadyExists, "held by the service db.shop"},
      {{"web", 1, 1, {"c.example.com:8001:80/http"}},
       Code::kAlreadyExists,
       "port 8001 is held by the service cache.blog"},
      {{"web", 2, 1, {kPort}}, Code::kFailedPrecondition, "m1 has port 8001 in use by cache.blog"},
      {{"web", kGlobal, 1, {kPort}}, Code::kFailedPrecondition, "cache.blog"},
      {{"web", 3, 1, {kOtherPort}}, Code::kFailedPrecondition, "web/3 fits on no machine"},
      {{"web", 1, 1, {"443:443/tcp@host"}}, Code::kFailedPrecondition, "in use by the ingress"},
      {{"web", 2 * 253}, Code::kFailedPrecondition, "has no room"},
      {{"web", 1, 1, {}, {"m9"}}, Code::kNotFound, "no machine \"m9\""},
      {{"DB"}, Code::kAlreadyExists, "has a service db already"},
  };
  for (const auto& [sketch, code, text] : cases) {
    EXPECT_THAT(plan::MakePlan(MakeDeployment({sketch}), model.Observe()).status(),
                StatusIs(code, text));
  }
  EXPECT_THAT(plan::MakePlan(MakeDeployment({}, {"web"}), model.Observe()).status(),
              StatusIs(Code::kNotFound, "no service web"));
}

TEST(Plan, ReplacesEveryReplicaOfANearlyFullMachine) {
  Model model(1);
  Deploy(model, {{"web", 200}, {"api", 51}});
  const auto plan_for = [&](const Sketches& services) {
    return plan::MakePlan(MakeDeployment(services), model.Observe());
  };
  EXPECT_EQ(ChangeLines(plan_for({{"web", 200, 2}, {"api", 51, 2}}).value()).size(), 251);
  // The replacements need one address that no replica keeps.
  EXPECT_THAT(plan_for({{"web", 200, 2}, {"api", 53}}).status(),
              StatusIs(Code::kFailedPrecondition, "has no room"));

  // The replicas that an unfinished rollout has retired take no room from the next.
  Deploy(model, {{"web", 200, 2}}, v1::Step::KIND_COMMIT);
  EXPECT_OK(plan_for({{"web", 200, 3}}));
}

TEST(Plan, ChangeOfPortsAloneTouchesNoContainer) {
  Model model(1);
  Deploy(model, {{"web", 1, 1, {kSite}}});
  ASSERT_OK_AND_ASSIGN(
      const v1::Plan plan,
      plan::MakePlan(MakeDeployment({{"web", 1, 1, {kOtherSite}}}), model.Observe()));
  std::vector<v1::Step::Kind> kinds;
  for (const v1::Step& step : plan.steps()) kinds.push_back(step.kind());
  EXPECT_THAT(kinds, ElementsAre(v1::Step::KIND_ROUTE, v1::Step::KIND_COMMIT));
}

// Deploys a service with the fields of `before`, and plans its update to those of `after`.
v1::Plan PlanUpdateOfFields(const std::string& before, const std::string& after) {
  const auto with = [](const std::string& fields) {
    v1::Deployment deployment = MakeDeployment({{"web"}});
    UC_CHECK(google::protobuf::TextFormat::MergeFromString(fields, deployment.mutable_services(0)));
    return deployment;
  };
  Model model(1);
  std::mt19937 random(before.size());
  model.Apply(with(before), plan::MakePlan(with(before), model.Observe()).value(), random,
              [](const v1::Step&) { return true; });
  return plan::MakePlan(with(after), model.Observe()).value();
}

TEST(Plan, OtherExposedPortsNeedNewContainersUnlessTheOldSpecCouldNotHaveAny) {
  const std::string exposed = "inline_secrets {} expose: '80/tcp'";
  EXPECT_EQ(ChangeLines(PlanUpdateOfFields("inline_secrets {}", exposed)), Lines{"~web/1 m1"});
  EXPECT_EQ(ChangeLines(PlanUpdateOfFields("expose: '80/tcp'", "")), Lines{"~web/1 m1"});
  EXPECT_THAT(ChangeLines(PlanUpdateOfFields(exposed, exposed)), IsEmpty());
  EXPECT_THAT(ChangeLines(PlanUpdateOfFields("", exposed)), IsEmpty());
}

TEST(Plan, TwoContainersNeverShareAMacAddress) {
  const std::string mac = "container { mac_address: '02:00:00:00:00:01' ";
  EXPECT_THAT(WarnedOfDowntime(PlanUpdateOfFields(mac + "}", mac + "user: 'new' }")),
              ElementsAre("web"));
  EXPECT_THAT(WarnedOfDowntime(PlanUpdateOfFields("", mac + "}")), IsEmpty());
}

TEST(Plan, HostnameThatMovesBetweenServicesAlwaysHasAReplica) {
  const Sketch taker = {"z", 1, 1, {kSite}};
  const std::vector<v1::Deployment> deployments = {
      MakeDeployment({{"old", 2}, taker}), MakeDeployment({{"old", 2, 2}, taker}),
      MakeDeployment({taker}, {"old"}), MakeDeployment({{"a", 1, 1, {kSite}}}, {"old"})};
  for (unsigned seed = 0; seed < 40; ++seed) {
    Model model(2);
    Deploy(model, {{"old", 2, 1, {kSite}}});
    const v1::Deployment& deployment = deployments[seed % deployments.size()];
    ASSERT_OK_AND_ASSIGN(const v1::Plan plan, plan::MakePlan(deployment, model.Observe()));
    const auto serves = [](const auto& entry) {
      const v1::Replica& replica = entry.second.replica;
      return replica.phase() == v1::Replica::PHASE_ROUTED && !replica.ports().empty();
    };
    std::mt19937 random(seed);
    model.Apply(deployment, plan, random, [&](const v1::Step&) {
      EXPECT_TRUE(std::any_of(model.replicas.begin(), model.replicas.end(), serves)) << seed;
      return true;
    });
  }
}

TEST(Plan, NamesHiddenFieldsWithoutTheirValues) {
  const auto with_secret = [](const std::string& secret) {
    v1::ServiceSpec spec = MakeSpec({});
    v1::ContainerSpec& container = *spec.mutable_container();
    (*container.mutable_environment())["TOKEN"] = secret;
    container.mutable_command()->add_values(secret);
    container.mutable_entrypoint()->add_values(secret);
    container.mutable_healthcheck()->add_test(secret);
    return spec;
  };
  Model model(1);
  Deploy(model, {{"web"}});
  model.base.committed["web"] = with_secret("hunter1");
  v1::Deployment deployment = MakeDeployment({});
  *deployment.add_services() = with_secret("hunter2");
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, plan::MakePlan(deployment, model.Observe()));
  EXPECT_EQ(plan.services(0).fields_size(), 4);
  EXPECT_THAT(plan.DebugString(), HasSubstr("environment.TOKEN"));
  EXPECT_THAT(plan.DebugString(), Not(HasSubstr("hunter")));
}

// Calls `visit` with each field of `message` set alone, at any depth.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the protos.
void SetEachField(google::protobuf::Message& message,
                  const std::function<void(const std::string&)>& visit) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& access = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE && !field->is_repeated()) {
      SetEachField(*access.MutableMessage(&message, field), visit);
    } else {
      const std::string value = field->cpp_type() == Field::CPPTYPE_MESSAGE  ? "{}"
                                : field->cpp_type() == Field::CPPTYPE_STRING ? "'x'"
                                                                             : "1";
      ASSERT_TRUE(
          google::protobuf::TextFormat::ParseFromString(field->name() + ": " + value, &message));
      visit(field->full_name());
    }
    access.ClearField(&message, field);
  }
}

TEST(Diff, NoticesEveryFieldOfASpec) {
  v1::ServiceSpec spec;
  Lines visited;
  SetEachField(spec, [&](const std::string& field) {
    // This one field only describes the others.
    EXPECT_EQ(plan::Diff(v1::ServiceSpec(), spec).empty(), field == "uc.v1.InlineSecrets.names")
        << field;
    EXPECT_THAT(plan::Diff(spec, spec), IsEmpty()) << field;
    visited.push_back(field);
  });
  EXPECT_THAT(visited, ::testing::Contains("uc.v1.Resources.ulimits"));
}

TEST(Diff, IgnoresOrderWhereItHasNoEffect) {
  EXPECT_THAT(plan::Diff(MakeSpec({"web", 1, 1, {kSite, kPort}, {"m1", "m2"}}),
                         MakeSpec({"web", 1, 1, {kPort, kSite}, {"m2", "m1"}})),
              IsEmpty());
}

Sketches RandomServices(std::mt19937& random) {
  Sketches services;
  for (const std::string name : {"a", "b", "c"}) {
    Sketch& sketch = services.emplace_back(
        Sketch{name, static_cast<int>(random() % 5) - 1, static_cast<int>(random() % 2)});
    if (random() % 2 == 0)
      sketch.ports.push_back(absl::StrCat(8001 + random() % 3, ":80/tcp@host"));
    if (random() % 2 == 0)
      sketch.ports.push_back(absl::StrCat("h", random() % 5, ".example.com:80/http"));
    if (random() % 3 != 0) continue;
    for (const std::string machine : {"m1", "m2", "m3", "m4"}) {
      if (random() % 2 == 0) sketch.machines.push_back(machine);
    }
  }
  return services;
}

void ExpectNoSharedHostPort(const Model& model) {
  std::set<std::pair<std::string, int>> held;
  for (const auto& [name, observed] : model.replicas) {
    if (observed.replica.phase() == v1::Replica::PHASE_RETIRED) continue;
    for (const v1::PortSpec& port : observed.replica.ports()) {
      if (!plan::IsHostPort(port)) continue;
      EXPECT_TRUE(held.emplace(observed.replica.machine_id(), PublishedPort(port)).second) << name;
    }
  }
}

// Applies the plan, sometimes only in part, and checks what must hold between any two steps.
void ApplyAndWatch(Model& model, const v1::Deployment& deployment, const v1::Plan& plan,
                   std::mt19937& random) {
  std::map<std::string, int> fewest;
  for (const v1::ServiceChange& change : plan.services()) {
    fewest[change.service()] =
        std::min(model.Serving(change.service()), static_cast<int>(change.replicas()));
  }
  for (const std::string& service : WarnedOfDowntime(plan)) fewest.erase(service);
  std::set<std::string> images;
  bool changed = false;
  model.Apply(deployment, plan, random, [&](const v1::Step& step) {
    if (step.kind() == v1::Step::KIND_FETCH_IMAGE) {
      EXPECT_FALSE(changed);
      images.insert(step.machine() + step.image());
    } else {
      changed = true;
    }
    if (step.kind() == v1::Step::KIND_START) {
      EXPECT_TRUE(images.contains(step.machine() + step.replica().image()));
      EXPECT_FALSE(step.machine_absent());
    }
    if (step.kind() == v1::Step::KIND_REMOVE) {
      EXPECT_EQ(model.base.revision, plan.revision());
    }
    for (const auto& [service, count] : fewest) EXPECT_GE(model.Serving(service), count) << service;
    ExpectNoSharedHostPort(model);
    return random() % 60 != 0;
  });
}

TEST(Plan, KeepsItsInvariantsThroughRandomHistories) {
  int commits = 0;
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    Model model(4);
    for (int round = 0; round < 8 && !HasFailure(); ++round) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", round ", round));
      model.base.machines[1].unavailable_reason = random() % 5 == 0 ? "no answer" : "";
      const v1::Deployment deployment = MakeDeployment(RandomServices(random));
      const absl::StatusOr<v1::Plan> plan = plan::MakePlan(deployment, model.Observe());
      if (!plan.ok()) continue;
      EXPECT_EQ(plan->SerializeAsString(),
                plan::MakePlan(deployment, model.Observe())->SerializeAsString());
      ApplyAndWatch(model, deployment, *plan, random);
      if (model.base.revision != plan->revision()) continue;
      ++commits;
      ASSERT_OK_AND_ASSIGN(const v1::Plan again, plan::MakePlan(deployment, model.Observe()));
      EXPECT_EQ(again.steps_size(), 0);
      for (const v1::ServiceSpec& spec : deployment.services()) {
        if (!spec.has_replicas()) continue;
        EXPECT_EQ(model.Serving(spec.name()), static_cast<int>(spec.replicas()));
      }
    }
  }
  EXPECT_GT(commits, 200);
}

}  // namespace
}  // namespace uc::testing
