#include "machine/operations/maintenance/arrival_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/fleet.h"
#include "machine/deploy/plan/plan.h"
#include "proto/convert.h"

namespace uc {
namespace {

constexpr absl::Duration kHostCheckTimeout = absl::Seconds(10);
constexpr absl::Duration kArrivalFetchTimeout = absl::Hours(1);

void AssumeVolumesMoved(const VolumeArrival& arrival, ClusterView& view) {
  for (const std::string& volume : arrival.volumes) {
    const std::string old_id = keys::HoldingId(volume, arrival.source_id);
    v1::Holding holding = view.holdings.Get(old_id);
    view.holdings.rows.erase(old_id);
    holding.set_volume(volume);
    holding.set_machine_id(arrival.target_id);
    holding.set_machine(view.MachineName(arrival.target_id));
    view.holdings.rows[keys::HoldingId(volume, arrival.target_id)].value = std::move(holding);
  }
}

void AssumeVolumesMoved(const VolumeArrival& arrival, Census& census) {
  for (auto& [id, reply] : census.replies) {
    if (!reply.has_payload()) continue;
    auto& held = *reply.mutable_payload()->mutable_inspect_replicas()->mutable_volumes();
    for (const std::string& volume : arrival.volumes) {
      if (id == arrival.source_id)
        held.erase(std::remove(held.begin(), held.end(), volume), held.end());
      if (id == arrival.target_id) held.Add(std::string(volume));
    }
  }
}

// A move removes the containers that mount its volumes.
void AssumeContainersGone(const ClusterView& view, const VolumeArrival& arrival,
                          const std::string& project, Census& census) {
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.machine_id() == arrival.source_id &&
        arrival.services.at(project).contains(row.value.service())) {
      census.statuses[name].set_state(v1::ReplicaStatus::STATE_MISSING);
    }
  }
}

v1::Deployment DeploymentAfterMove(const ClusterView& view, const VolumeArrival& arrival,
                                   const std::string& project) {
  v1::Deployment deployment;
  deployment.set_project(project);
  for (const auto& [name, committed] : SpecsOf(view, project, view.projects.Get(project))) {
    if (!arrival.services.at(project).contains(name)) continue;
    v1::Placement& placement = *(*deployment.add_services() = *committed).mutable_placement();
    deployment.add_stay_stopped(name);
    if (Exclusion(placement, view.machines.Get(arrival.target_id)).empty()) continue;
    placement.clear_machines();
    placement.clear_constraints();
  }
  return deployment;
}

// Returns a query for the ports, paths and devices that the service's containers need from their
// machine.
v1::Query HostQueryFor(const v1::ServiceSpec& spec) {
  v1::Query query;
  v1::CheckHostRequest& request = *query.mutable_check_host();
  for (const v1::PortSpec& port : spec.ports()) {
    if (IsHostPort(port)) *request.add_ports() = port;
  }
  for (const v1::Mount& mount : spec.container().mounts()) {
    if (mount.type() == v1::Mount::TYPE_BIND && !mount.bind().create_host_path())
      request.add_paths(mount.source());
  }
  for (const v1::Device& device : spec.container().devices()) {
    if (device.source().starts_with('/')) request.add_paths(device.source());
  }
  return query;
}

absl::Status CheckTargetHost(const ClusterView& view, Peers& peers, const VolumeArrival& arrival) {
  const Recipient target = {arrival.target_id, view.MachineName(arrival.target_id),
                            kHostCheckTimeout};
  for (const auto& [project, services] : arrival.services) {
    const v1::Deployment deployment = DeploymentAfterMove(view, arrival, project);
    for (const v1::ServiceSpec& spec : deployment.services()) {
      const v1::Query query = HostQueryFor(spec);
      if (query.check_host().ByteSizeLong() == 0) continue;
      UC_RETURN_IF_ERROR(Annotate(FromProto(Broadcast(peers, {target}, query).front().status()),
                                  absl::StrCat(spec.name(), ".", project)));
    }
  }
  return absl::OkStatus();
}

absl::Status FetchImagesOf(const v1::Plan& plan, const v1::Fence& fence, Peers& peers,
                           const Cancellation& cancellation) {
  for (const v1::Step& step : plan.steps()) {
    if (step.kind() != v1::Step::KIND_FETCH_IMAGE) continue;
    v1::Order order;
    order.set_project(plan.project());
    *order.mutable_fence() = fence;
    order.set_store_revision(fence.lock_revision());
    order.mutable_fetch_image()->set_image(step.image());
    order.mutable_fetch_image()->set_pull_policy(step.pull_policy());
    absl::Status fetched;
    absl::Notification done;
    peers.Instruct({step.machine_id(), kArrivalFetchTimeout, &cancellation}, order,
                   [&](const absl::StatusOr<v1::OrderResult>& result) {
                     fetched = result.status();
                     done.Notify();
                   });
    done.WaitForNotification();
    UC_RETURN_IF_ERROR(Annotate(fetched, "it cannot get the image " + step.image()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Plan>> PlanArrival(ClusterView view,
                                                  std::map<std::string, Census> censuses,
                                                  const VolumeArrival& arrival) {
  AssumeVolumesMoved(arrival, view);
  std::vector<v1::Plan> plans;
  for (auto& [project, census] : censuses) {
    const v1::Deployment deployment = DeploymentAfterMove(view, arrival, project);
    if (deployment.services().empty()) continue;
    // The cordon is checked here, because the planner lets a replica follow its volume onto a
    // cordoned machine.
    if (const v1::Machine& target = view.machines.Get(arrival.target_id); target.has_cordon()) {
      return absl::FailedPreconditionError("it is cordoned; to use it: uc machine uncordon " +
                                           target.name());
    }
    AssumeVolumesMoved(arrival, census);
    AssumeContainersGone(view, arrival, project, census);
    UC_ASSIGN_OR_RETURN(plans.emplace_back(),
                        Annotate(MakePlan(deployment, Observe(view, census, project)), project));
    // The next project's plan must see these replicas on the target, with the resources that they
    // reserve.
    for (const v1::Step& step : plans.back().steps()) {
      if (step.kind() != v1::Step::KIND_START) continue;
      v1::Replica& replica = view.replicas.rows[step.replica().name()].value = step.replica();
      replica.set_revision(view.projects.Get(project).services().at(replica.service()));
    }
  }
  return plans;
}

absl::Status CheckArrival(const Mirror& mirror, Peers& peers, const VolumeArrival& arrival,
                          const Cancellation& cancellation) {
  std::map<std::string, Census> censuses;
  for (const auto& [project, services] : arrival.services)
    censuses[project] = TakeCensus(mirror, peers, project, Census::kForPlanning);
  const ClusterView view = mirror.Read([](const ClusterView& current) { return current; });
  UC_ASSIGN_OR_RETURN(const std::vector<v1::Plan> plans,
                      PlanArrival(view, std::move(censuses), arrival));
  UC_RETURN_IF_ERROR(CheckTargetHost(view, peers, arrival));
  for (const v1::Plan& plan : plans) {
    if (!arrival.locks.contains(plan.project())) continue;
    v1::Fence fence;
    fence.set_epoch(view.settings.Get("").epoch().counter());
    fence.set_lock_revision(arrival.locks.at(plan.project()));
    UC_RETURN_IF_ERROR(FetchImagesOf(plan, fence, peers, cancellation));
  }
  return absl::OkStatus();
}

}  // namespace uc
