// Google Benchmark cases for the parser, the resolver and the planner. Each case runs on a project
// of N services with 20 replicas each, in a cluster with one machine for every 50 replicas.

#include <benchmark/benchmark.h>

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "client/compose/compose.h"
#include "machine/deploy/plan/plan.h"
#include "resolver/resolver.h"

namespace uc {
namespace {

constexpr char kService[] = R"(
  web$0:
    image: shop/web:$1@sha256:$2
    environment: {NAME: web$0, DATABASE_URL: "postgres://$${DB_HOST:-db}/shop"}
    x-ports: [8080/http]
    healthcheck: {test: [CMD, check], interval: 5s}
    deploy: {replicas: 20}
)";

ComposeOptions ComposeFile(int64_t services, int version) {
  ComposeOptions options = {.files = {"-"}, .standard_input = "services:", .project_name = "shop"};
  for (int64_t number = 0; number < services; ++number) {
    absl::SubstituteAndAppend(&options.standard_input, kService, number, version,
                              absl::StrCat(absl::Dec(version), std::string(63, '0')));
  }
  return options;
}

v1::Deployment Resolved(const v1::Deployment& deployment) {
  ResolveOptions options;
  options.context.set_cluster_domain("apps.example.com");
  return Resolve(deployment, options).value().deployment;
}

v1::Deployment Project(int64_t services, int version) {
  return Resolved(LoadCompose(ComposeFile(services, version)).value().deployment);
}

plan::ClusterState EmptyCluster(int64_t services) {
  plan::ClusterState state;
  for (int64_t number = 0; number < services * 20 / 50; ++number) {
    const std::string name = absl::StrCat("m", absl::Dec(number, absl::kZeroPad4));
    state.machines.push_back({.id = "id-" + name, .name = name});
  }
  return state;
}

// Returns the cluster as the first deploy of `deployment` leaves it.
plan::ClusterState ClusterWith(const v1::Deployment& deployment) {
  plan::ClusterState state = EmptyCluster(deployment.services_size());
  const v1::Plan plan = plan::MakePlan(deployment, state).value();
  state.revision = state.next_revision++;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    state.committed[spec.name()] = spec;
    state.spec_revisions[spec.name()] = state.revision;
    state.claims.push_back({deployment.project(), spec.name(), spec.ports(0)});
  }
  for (const v1::Step& step : plan.steps()) {
    if (step.kind() != v1::Step::KIND_ROUTE) continue;
    const std::string& service = step.replica().service();
    auto& replicas = state.replicas[service];
    const auto container =
        replicas.empty() ? std::make_shared<v1::ContainerSpec>(state.committed[service].container())
                         : replicas.front().container;
    replicas.push_back({step.replica(), v1::ReplicaStatus::STATE_RUNNING, container});
    replicas.back().replica.set_phase(v1::Replica::PHASE_ROUTED);
  }
  return state;
}

void Parser(benchmark::State& state) {
  const ComposeOptions file = ComposeFile(state.range(), 1);
  while (state.KeepRunning()) benchmark::DoNotOptimize(LoadCompose(file).value());
}

void Resolver(benchmark::State& state) {
  const v1::Deployment read = LoadCompose(ComposeFile(state.range(), 1)).value().deployment;
  while (state.KeepRunning()) benchmark::DoNotOptimize(Resolved(read));
}

void Planner(benchmark::State& state, const v1::Deployment& desired,
             const plan::ClusterState& observed) {
  while (state.KeepRunning())
    state.counters["steps"] = plan::MakePlan(desired, observed).value().steps_size();
}

void PlanFirstDeploy(benchmark::State& state) {
  Planner(state, Project(state.range(), 1), EmptyCluster(state.range()));
}

void PlanUpdate(benchmark::State& state) {
  Planner(state, Project(state.range(), 2), ClusterWith(Project(state.range(), 1)));
}

void PlanNoChange(benchmark::State& state) {
  Planner(state, Project(state.range(), 1), ClusterWith(Project(state.range(), 1)));
}

void Sizes(benchmark::internal::Benchmark* sized) {
  sized->Arg(5)->Arg(50)->Arg(500)->Unit(benchmark::kMillisecond);
}

BENCHMARK(Parser)->Apply(Sizes);
BENCHMARK(Resolver)->Apply(Sizes);
BENCHMARK(PlanFirstDeploy)->Apply(Sizes);
BENCHMARK(PlanUpdate)->Apply(Sizes);
BENCHMARK(PlanNoChange)->Apply(Sizes);

}  // namespace
}  // namespace uc
