#include "machine/operations/maintenance/serving_replicas.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/ties.h"
#include "machine/deploy/rollout/observe.h"

namespace uc::maintenance {
namespace {

ServingReplica Describe(const store::ClusterView& view, const v1::Replica& replica) {
  const auto& services = view.projects.Get(replica.project()).services();
  const auto committed = services.find(replica.service());
  const auto& volumes = view.statuses.Get(store::keys::StatusId(replica)).writable_volumes();
  ServingReplica serving = {
      &replica,
      &rollout::SpecOf(view, replica,
                       committed == services.end() ? replica.revision() : committed->second)};
  serving.affinities = plan::AffinityOf(rollout::SpecOf(view, replica).container(),
                                        {volumes.begin(), volumes.end()}, serving.global());
  serving.singleton = plan::IsStopFirstSingleton(*serving.spec);
  return serving;
}

plan::Links LinksOfJoins(const std::vector<ServingReplica>& replicas) {
  plan::Links links;
  for (const ServingReplica& one : replicas) plan::LinkToOwners(*one.replica, links);
  return links;
}

// Calls `merge` for each replica with each other one that it is linked to, directly or not.
void MergeLinked(const plan::Links& links, std::vector<ServingReplica>& replicas,
                 void (*merge)(const ServingReplica& from, ServingReplica& into)) {
  std::map<std::string, ServingReplica*> linked;
  for (ServingReplica& one : replicas) {
    if (links.contains(one.replica->name())) linked[one.replica->name()] = &one;
  }
  for (const auto& [name, one] : linked) {
    for (const std::string& other : plan::AllDependencies(name, links)) {
      if (linked.contains(other)) merge(*linked.at(other), *one);
    }
  }
}

void MergeAffinities(const ServingReplica& from, ServingReplica& into) {
  const plan::DataAffinity& more = from.affinities;
  into.affinities.named_volumes.insert(more.named_volumes.begin(), more.named_volumes.end());
  into.affinities.paths.insert(more.paths.begin(), more.paths.end());
  into.affinities.anonymous_volume = into.affinities.anonymous_volume || more.anonymous_volume;
}

}  // namespace

std::vector<ServingReplica> ListServingReplicas(const store::ClusterView& view,
                                                const std::string& project) {
  std::vector<ServingReplica> serving_replicas;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED)
      serving_replicas.push_back(Describe(view, row.value));
  }
  MergeLinked(LinksOfJoins(serving_replicas), serving_replicas,
              [](const ServingReplica& from, ServingReplica& into) {
                MergeAffinities(from, into);
                into.singleton = into.singleton || from.singleton;
              });
  return serving_replicas;
}

void ShareAffinitiesOverHostPorts(const store::ClusterView& view, const std::string& machine_id,
                                  std::vector<ServingReplica>& replicas) {
  // The names of the machine's replicas, by project and service.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> local;
  for (const ServingReplica& one : replicas) {
    if (one.replica->machine_id() == machine_id)
      local[one.replica->project()][one.replica->service()].push_back(one.replica->name());
  }
  plan::Links links = LinksOfJoins(replicas);
  for (auto& [project, names] : local) {
    for (const plan::HostTie& tie :
         plan::ListHostTies(store::SpecsOf(view, project, view.projects.Get(project)))) {
      if (tie.kind != plan::HostTie::kHostPort) continue;
      for (const std::string& user : names[tie.user]) {
        for (const std::string& used : names[tie.used]) plan::LinkBothWays(user, used, links);
      }
    }
  }
  MergeLinked(links, replicas, MergeAffinities);
}

bool IsReplaceable(const store::ClusterView& view, const v1::Replica& replica) {
  if (replica.phase() != v1::Replica::PHASE_ROUTED) return false;
  return std::ranges::any_of(
      ListServingReplicas(view, replica.project()), [&](const ServingReplica& one) {
        return one.replica->name() == replica.name() && one.affinities.empty() && !one.global();
      });
}

void AddToRelocation(const v1::Replica& replica, v1::Relocation::Purpose purpose,
                     const std::string& target_id, v1::Deployment& deployment) {
  deployment.set_project(replica.project());
  if (!absl::c_linear_search(deployment.restore(), replica.service()))
    deployment.add_restore(replica.service());
  deployment.mutable_relocation()->set_purpose(purpose);
  (*deployment.mutable_relocation()->mutable_replicas())[replica.name()] = target_id;
}

}  // namespace uc::maintenance
