#include "machine/operations/maintenance/move_target_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/plan.h"
#include "machine/deploy/plan/scheduler.h"
#include "proto/convert.h"

namespace uc::maintenance {
namespace {

constexpr absl::Duration kHostCheckTimeout = absl::Seconds(10);
constexpr absl::Duration kImageFetchTimeout = absl::Hours(1);

void AssumeVolumesMoved(const PendingMove& pending_move, store::ClusterView& view) {
  for (const std::string& volume : pending_move.volumes) {
    const std::string old_id = store::keys::VolumeLocationId(volume, pending_move.source_id);
    v1::VolumeLocation location = view.volume_locations.Get(old_id);
    view.volume_locations.rows.erase(old_id);
    location.set_volume(volume);
    location.set_machine_id(pending_move.target_id);
    location.set_machine(view.MachineName(pending_move.target_id));
    view.volume_locations.rows[store::keys::VolumeLocationId(volume, pending_move.target_id)]
        .value = std::move(location);
  }
}

void AssumeVolumesMoved(const PendingMove& pending_move, rollout::ClusterSnapshot& snapshot) {
  for (auto& [id, reply] : snapshot.replies) {
    if (!reply.has_payload()) continue;
    auto& held = *reply.mutable_payload()->mutable_inspect_replicas()->mutable_volumes();
    for (const std::string& volume : pending_move.volumes) {
      if (id == pending_move.source_id)
        held.erase(std::remove(held.begin(), held.end(), volume), held.end());
      if (id == pending_move.target_id) held.Add(std::string(volume));
    }
  }
}

// A move removes the containers that mount its volumes.
void AssumeContainersGone(const store::ClusterView& view, const PendingMove& pending_move,
                          const std::string& project, rollout::ClusterSnapshot& snapshot) {
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.machine_id() == pending_move.source_id &&
        pending_move.services.at(project).contains(row.value.service())) {
      snapshot.statuses[name].set_state(v1::ReplicaStatus::STATE_MISSING);
    }
  }
}

v1::Deployment DeploymentAfterMove(const store::ClusterView& view, const PendingMove& pending_move,
                                   const std::string& project) {
  v1::Deployment deployment;
  deployment.set_project(project);
  for (const auto& [name, committed] : store::SpecsOf(view, project, view.projects.Get(project))) {
    if (!pending_move.services.at(project).contains(name)) continue;
    v1::Placement& placement = *(*deployment.add_services() = *committed).mutable_placement();
    deployment.add_stay_stopped(name);
    if (plan::WhyExcluded(placement, view.machines.Get(pending_move.target_id)).empty()) continue;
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
    if (plan::IsHostPort(port)) *request.add_ports() = port;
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

absl::Status CheckTargetHost(const store::ClusterView& view, peers::Peers& peers,
                             const PendingMove& pending_move) {
  const peers::Recipient target = {pending_move.target_id, view.MachineName(pending_move.target_id),
                                   kHostCheckTimeout};
  for (const auto& [project, services] : pending_move.services) {
    const v1::Deployment deployment = DeploymentAfterMove(view, pending_move, project);
    for (const v1::ServiceSpec& spec : deployment.services()) {
      const v1::Query query = HostQueryFor(spec);
      if (query.check_host().ByteSizeLong() == 0) continue;
      UC_RETURN_IF_ERROR(
          Annotate(FromProto(peers::Broadcast(peers, {target}, query).front().status()),
                   absl::StrCat(spec.name(), ".", project)));
    }
  }
  return absl::OkStatus();
}

absl::Status RunFetchesOf(const v1::Plan& plan, const v1::Fence& fence, peers::Peers& peers,
                          const Cancellation& cancellation) {
  for (const v1::Step& step : plan.steps()) {
    if (step.kind() != v1::Step::KIND_FETCH_IMAGE && !step.has_files()) continue;
    v1::MachineCommand command;
    command.set_project(plan.project());
    *command.mutable_fence() = fence;
    command.set_store_revision(fence.lock_revision());
    if (step.has_files()) {
      *command.mutable_fetch_files() = step.files();
    } else {
      command.mutable_fetch_image()->set_image(step.image());
      command.mutable_fetch_image()->set_pull_policy(step.pull_policy());
    }
    absl::Status fetched;
    absl::Notification done;
    peers.Send({step.machine_id(), kImageFetchTimeout, &cancellation}, command,
               [&](const absl::StatusOr<v1::CommandResult>& result) {
                 fetched = result.status();
                 done.Notify();
               });
    done.WaitForNotification();
    const std::string what = step.has_files() ? step.files().path() : "the image " + step.image();
    UC_RETURN_IF_ERROR(Annotate(fetched, "it cannot get " + what));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Plan>> PlanAfterMove(
    store::ClusterView view, std::map<std::string, rollout::ClusterSnapshot> snapshots,
    const PendingMove& pending_move) {
  AssumeVolumesMoved(pending_move, view);
  std::vector<v1::Plan> plans;
  for (auto& [project, snapshot] : snapshots) {
    const v1::Deployment deployment = DeploymentAfterMove(view, pending_move, project);
    if (deployment.services().empty()) continue;
    // The cordon is checked here, because the planner lets a replica follow its volume onto a
    // cordoned machine.
    if (const v1::Machine& target = view.machines.Get(pending_move.target_id);
        target.has_cordon()) {
      return absl::FailedPreconditionError("it is cordoned; to use it: uc machine uncordon " +
                                           target.name());
    }
    AssumeVolumesMoved(pending_move, snapshot);
    AssumeContainersGone(view, pending_move, project, snapshot);
    UC_ASSIGN_OR_RETURN(
        plans.emplace_back(),
        Annotate(plan::MakePlan(deployment, rollout::Observe(view, snapshot, project)), project));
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

absl::Status CheckMoveTarget(const store::Mirror& mirror, peers::Peers& peers,
                             const PendingMove& pending_move, const Cancellation& cancellation) {
  std::map<std::string, rollout::ClusterSnapshot> snapshots;
  for (const auto& [project, services] : pending_move.services)
    snapshots[project] =
        rollout::TakeSnapshot(mirror, peers, project, rollout::ClusterSnapshot::kForPlanning);
  const store::ClusterView view =
      mirror.Read([](const store::ClusterView& current) { return current; });
  UC_ASSIGN_OR_RETURN(const std::vector<v1::Plan> plans,
                      PlanAfterMove(view, std::move(snapshots), pending_move));
  UC_RETURN_IF_ERROR(CheckTargetHost(view, peers, pending_move));
  for (const v1::Plan& plan : plans) {
    if (!pending_move.locks.contains(plan.project())) continue;
    v1::Fence fence;
    fence.set_epoch(view.settings.Get("").epoch().counter());
    fence.set_lock_revision(pending_move.locks.at(plan.project()));
    UC_RETURN_IF_ERROR(RunFetchesOf(plan, fence, peers, cancellation));
  }
  return absl::OkStatus();
}

}  // namespace uc::maintenance
