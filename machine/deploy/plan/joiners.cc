#include "machine/deploy/plan/joiners.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/service_order.h"
#include "resolver/joins.h"

namespace uc::plan {
namespace {

// Returns the names of the services that the deployment brings to the specs that it has for them.
std::set<std::string> DeployedInFull(const SpecMap& committed, const v1::Deployment& deployment) {
  std::set<std::string> names;
  for (const v1::ServiceSpec& spec : deployment.services()) names.insert(spec.name());
  for (const std::string& name : deployment.if_missing()) {
    if (committed.contains(name)) names.erase(name);
  }
  return names;
}

bool IsRemovedBy(const v1::Deployment& deployment, const std::string& service) {
  if (absl::c_linear_search(deployment.remove(), service)) return true;
  return deployment.whole_project() && deployment.remove_orphans() &&
         !absl::c_linear_search(deployment.spared(), service) &&
         !absl::c_linear_search(deployment.if_missing(), service);
}

void AddCommittedSpec(const v1::ServiceSpec& spec, v1::Deployment& deployment) {
  auto& if_missing = *deployment.mutable_if_missing();
  if_missing.erase(std::remove(if_missing.begin(), if_missing.end(), spec.name()),
                   if_missing.end());
  auto& services = *deployment.mutable_services();
  const auto listed = std::ranges::find(services, spec.name(), &v1::ServiceSpec::name);
  (listed == services.end() ? *services.Add() : *listed) = spec;
  deployment.add_stay_stopped(spec.name());
}

void CopyNetworksOfOwners(SpecMap specs, const std::set<std::string>& deployed,
                          v1::Deployment& deployment) {
  for (const v1::ServiceSpec& spec : deployment.services()) {
    if (deployed.contains(spec.name())) specs[spec.name()] = &spec;
  }
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    const v1::ServiceSpec* owner = &spec;
    // The limit ends a cycle, which validation then refuses.
    for (size_t hops = 0; hops < specs.size(); ++hops) {
      const auto next = specs.find(JoinedService(owner->container().network_mode()));
      if (next == specs.end()) break;
      owner = next->second;
    }
    if (owner == &spec) continue;
    *spec.mutable_networks() = owner->networks();
    spec.set_internal(owner->internal());
  }
}

}  // namespace

void AddJoiners(const SpecMap& committed, v1::Deployment& deployment) {
  std::set<std::string> deployed = DeployedInFull(committed, deployment);
  DependencyMap joiners;
  for (const auto& [name, spec] : committed) {
    if (deployed.contains(name) || spec->mode() == v1::ServiceSpec::MODE_JOB ||
        IsRemovedBy(deployment, name))
      continue;
    for (const v1::Join& join : JoinsOf(*spec)) joiners[join.service()].insert(name);
  }
  for (const std::string& owner : std::set(deployed)) {
    for (const std::string& joiner : AllDependencies(owner, joiners)) {
      if (deployed.insert(joiner).second) AddCommittedSpec(*committed.at(joiner), deployment);
    }
  }
  CopyNetworksOfOwners(committed, deployed, deployment);
}

v1::Deployment WithJoinedReplicas(v1::Deployment relocation, const ClusterState& observed) {
  Links links;
  std::map<std::string, std::string> services;
  for (const auto& [service, replicas] : observed.replicas) {
    for (const ObservedReplica& one : replicas) {
      if (one.replica.phase() != v1::Replica::PHASE_ROUTED) continue;
      services[one.replica.name()] = service;
      LinkToOwners(one.replica, links);
    }
  }
  auto& listed = *relocation.mutable_relocation()->mutable_replicas();
  const std::map<std::string, std::string> targets(listed.begin(), listed.end());
  std::set<std::string> named;
  for (const v1::ServiceSpec& spec : relocation.services()) named.insert(spec.name());
  const std::set<std::string> asked = named;
  for (const auto& [name, target] : targets) {
    if (!services.contains(name) || !asked.contains(services.at(name))) continue;
    for (const std::string& other : AllDependencies(name, links)) {
      if (!services.contains(other)) continue;
      listed.insert({other, target});
      // The planner takes the specs of a relocation from the committed ones.
      if (named.insert(services.at(other)).second)
        relocation.add_services()->set_name(services.at(other));
    }
  }
  return relocation;
}

absl::Status CheckOwners(const DesiredState& desired, const SpecMap& specs) {
  for (const auto& [name, spec] : specs) {
    for (const v1::Join& join : JoinsOf(*spec)) {
      const std::string& owner = join.service();
      if (!desired.services.contains(name) && !desired.services.contains(owner)) continue;
      const auto refusal = [&, &joiner = name](const auto&... parts) {
        return absl::FailedPreconditionError(absl::StrCat(joiner, " shares ", DescribeShared(join),
                                                          " of ", owner, ", which ", parts...));
      };
      if (!specs.contains(owner) && desired.services.contains(owner)) {
        return refusal("is to be removed; remove both: uc rm ", name, ".", desired.project, " ",
                       owner, ".", desired.project);
      }
      if (!specs.contains(owner))
        return refusal("is not deployed; deploy both: uc deploy ", owner, " ", name);
      if (SharesNamespace(join) && specs.at(owner)->mode() == v1::ServiceSpec::MODE_JOB)
        return refusal("is a job, and so ends; wait for it with `condition: service_started`");
    }
  }
  return absl::OkStatus();
}

}  // namespace uc::plan
