#include "tests/machine/deploy/plan/fakes/model.h"

#include <algorithm>
#include <set>
#include <vector>

#include "machine/deploy/plan/claims.h"

namespace uc::testing {
namespace {

void ApplyStep(const v1::Deployment& deployment, const v1::Step& step, Model& model) {
  const std::string& name = step.replica().name();
  for (const std::string& volume : step.volumes())
    model.base.volumes[volume][step.machine_id()] = step.machine();
  switch (step.kind()) {
    case v1::Step::KIND_START:
      for (const v1::ServiceSpec& spec : deployment.services()) {
        if (spec.name() != step.replica().service()) continue;
        model.replicas[name] = {step.replica(), v1::ReplicaStatus::STATE_RUNNING,
                                std::make_shared<v1::ContainerSpec>(spec.container())};
      }
      model.replicas.at(name).committed = false;
      return model.replicas.at(name).replica.set_phase(v1::Replica::PHASE_STARTING);
    case v1::Step::KIND_ROUTE:
      for (const v1::ServiceSpec& spec : deployment.services()) {
        if (spec.name() != step.replica().service()) continue;
        const v1::ServiceSpec routed =
            step.replica().snippet_revision() == 0 ? v1::ServiceSpec() : spec;
        model.replicas.at(name).caddyfile = routed.caddyfile();
        model.replicas.at(name).http = routed.http();
        model.replicas.at(name).endpoint_mode = routed.endpoint_mode();
      }
      return (model.replicas.at(name).replica = step.replica())
          .set_phase(v1::Replica::PHASE_ROUTED);
    case v1::Step::KIND_UNROUTE:
      return model.replicas.at(name).replica.set_phase(v1::Replica::PHASE_DRAINING);
    case v1::Step::KIND_STOP:
      model.replicas.at(name).state = v1::ReplicaStatus::STATE_STOPPED;
      return model.replicas.at(name).replica.set_phase(v1::Replica::PHASE_RETIRED);
    case v1::Step::KIND_REMOVE:
      model.replicas.erase(name);
      return;
    case v1::Step::KIND_COMMIT:
      for (const auto& spec : deployment.services()) {
        model.base.committed[spec.name()] = spec;
        model.base.spec_revisions[spec.name()] = model.base.next_revision - 1;
      }
      for (const std::string& service : deployment.remove()) model.base.committed.erase(service);
      for (auto& [each, observed] : model.replicas) {
        if (observed.replica.revision() == model.base.next_revision - 1) observed.committed = true;
      }
      model.base.revision = model.base.next_revision - 1;
      return model.base.unsettled_services.clear();
    default:
      return;
  }
}

}  // namespace

Model::Model(int machine_count) {
  for (int n = 1; n <= machine_count; ++n) {
    base.machines.push_back({.id = "id-m" + std::to_string(n), .name = "m" + std::to_string(n)});
  }
}

plan::ClusterState Model::Observe() const {
  plan::ClusterState state = base;
  for (const auto& [service, spec] : base.committed) {
    for (const v1::PortSpec& port : spec.ports()) {
      if (!plan::IsHostPort(port)) state.claims.push_back({"shop", service, port});
    }
  }
  for (const auto& [name, observed] : replicas) {
    const v1::Replica& replica = observed.replica;
    state.replicas[replica.service()].push_back(observed);
    for (plan::ObservedMachine& machine : state.machines) {
      if (machine.id == replica.machine_id()) ++machine.replicas;
    }
    if (replica.phase() == v1::Replica::PHASE_RETIRED) continue;
    for (const v1::PortSpec& port : replica.ports()) {
      state.claims.push_back(
          {"shop", replica.service(), port, plan::IsHostPort(port) ? replica.machine_id() : ""});
    }
  }
  return state;
}

void Model::Apply(const v1::Deployment& deployment, const v1::Plan& plan, std::mt19937& random,
                  const std::function<bool(const v1::Step&)>& after_step) {
  if (plan.steps().empty()) return;
  base.next_revision = plan.revision() + 1;
  base.unsettled_services.clear();
  for (const v1::ServiceChange& change : plan.services()) {
    if (change.action() != v1::ServiceChange::ACTION_UNCHANGED)
      base.unsettled_services.insert(change.service());
  }
  std::set<int> done;
  while (std::ssize(done) < plan.steps_size()) {
    std::vector<int> ready;
    for (int index = 0; index < plan.steps_size(); ++index) {
      auto after = plan.steps(index).after();
      after.MergeFrom(plan.steps(index).after_started());
      if (!done.contains(index) &&
          std::all_of(after.begin(), after.end(), [&](int step) { return done.contains(step); })) {
        ready.push_back(index);
      }
    }
    const int next = ready.at(random() % ready.size());
    done.insert(next);
    ApplyStep(deployment, plan.steps(next), *this);
    if (!after_step(plan.steps(next)) && base.revision != plan.revision()) return;
  }
}

int Model::Serving(const std::string& service) const {
  return static_cast<int>(std::count_if(replicas.begin(), replicas.end(), [&](const auto& entry) {
    const v1::Replica& replica = entry.second.replica;
    return replica.service() == service && replica.phase() == v1::Replica::PHASE_ROUTED;
  }));
}

}  // namespace uc::testing
