#include "machine/deploy/rollout/targeted_plan.h"

#include <algorithm>
#include <utility>

#include "machine/deploy/plan/plan.h"
#include "resolver/traits.h"

namespace uc::rollout {
namespace {

// Each answer can send a replica to a further machine. After this many plans, all are asked.
constexpr int kMaxTargetedPlans = 3;

std::set<std::string> HoldersOfProjectVolumes(const store::ClusterView& view,
                                              const std::string& project) {
  std::set<std::string> ids;
  for (const auto& [id, row] : view.volume_locations.rows) {
    if (row.value.project() == project) ids.insert(row.value.machine_id());
  }
  return ids;
}

// Only the machines know which of them have a host path, or a volume that uc has not seen.
std::set<std::string> MachinesToAskFirst(const store::ClusterView& view,
                                         const v1::Deployment& deployment, const v1::Query& query) {
  if (!query.inspect_replicas().paths().empty()) return AllMachineIds(view);
  std::set<std::string> ids = HoldersOfProjectVolumes(view, deployment.project());
  std::set<std::string> services(deployment.remove().begin(), deployment.remove().end());
  for (const v1::ServiceSpec& spec : deployment.services()) {
    services.insert(spec.name());
    for (const std::string& volume : NamedVolumes(spec.container())) {
      bool made = false;
      for (const auto& [id, row] : view.volume_locations.Under(volume + "/")) {
        ids.insert(row.value.machine_id());
        made = made || row.value.made();
      }
      if (!made) return AllMachineIds(view);
    }
  }
  for (const auto& [name, row] : view.ReplicasOf(deployment.project())) {
    if (services.contains(row.value.service())) ids.insert(row.value.machine_id());
  }
  return ids;
}

// Returns whether the plan puts a container with volumes where its service has none yet. Another
// machine may then have the data, or a copy of it.
bool PlacesData(const v1::Plan& plan, const v1::Deployment& deployment,
                const plan::ClusterState& observed) {
  std::set<std::string> with_volumes;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    if (std::ranges::count(spec.container().mounts(), v1::Mount::TYPE_VOLUME, &v1::Mount::type) > 0)
      with_volumes.insert(spec.name());
  }
  return std::ranges::any_of(plan.steps(), [&](const v1::Step& step) {
    const v1::Replica& replica = step.replica();
    return step.kind() == v1::Step::KIND_START && with_volumes.contains(replica.service()) &&
           std::ranges::none_of(plan::ReplicasOf(observed, replica.service()),
                                [&](const plan::ObservedReplica& old) {
                                  return old.replica.slot() == replica.slot() &&
                                         old.replica.machine_id() == replica.machine_id();
                                });
  });
}

}  // namespace

absl::StatusOr<v1::Plan> MakeTargetedPlan(const ViewReader& read, const MachineAsker& ask,
                                          const v1::Deployment& deployment,
                                          plan::ClusterState& observed) {
  const std::string& project = deployment.project();
  v1::Query query;
  std::set<std::string> wanted;
  read([&](const store::ClusterView& view) {
    query = SnapshotQuery(view, project, ClusterSnapshot::kForPlanning, deployment);
    wanted = MachinesToAskFirst(view, deployment, query);
  });
  ClusterSnapshot answers;
  for (int plans = 1;; ++plans) {
    ask(query, wanted, answers);
    ClusterSnapshot snapshot = answers;
    read([&](const store::ClusterView& view) {
      snapshot.AssumeTheRest(view, project);
      observed = Observe(view, snapshot, project);
    });
    absl::StatusOr<v1::Plan> plan = plan::MakePlan(deployment, observed);
    if (snapshot.assumed.empty()) return plan;
    wanted = snapshot.assumed;
    if (!plan.ok() || PlacesData(*plan, deployment, observed)) continue;
    std::set<std::string> touched;
    for (const v1::Step& step : plan->steps()) {
      if (snapshot.assumed.contains(step.machine_id())) touched.insert(step.machine_id());
    }
    if (touched.empty()) return plan;
    if (plans < kMaxTargetedPlans) wanted = std::move(touched);
  }
}

absl::StatusOr<v1::Plan> MakeTargetedPlan(const store::Mirror& mirror, peers::Peers& peers,
                                          const v1::Deployment& deployment,
                                          plan::ClusterState& observed) {
  return MakeTargetedPlan(
      [&](const auto& use) { mirror.Read(use); },
      [&](const v1::Query& query, const std::set<std::string>& ids, ClusterSnapshot& snapshot) {
        AskMachines(mirror, peers, query, ids, snapshot);
      },
      deployment, observed);
}

ClusterSnapshot TakeSnapshotForUndo(const store::Mirror& mirror, peers::Peers& peers,
                                    const std::string& project) {
  v1::Query query;
  std::set<std::string> own;
  std::set<std::string> all;
  mirror.Read([&](const store::ClusterView& view) {
    query = SnapshotQuery(view, project, ClusterSnapshot::kForPlanning);
    own = MachinesOfProject(view, project);
    own.merge(HoldersOfProjectVolumes(view, project));
    all = AllMachineIds(view);
  });
  ClusterSnapshot snapshot;
  AskMachines(mirror, peers, query, query.inspect_replicas().paths().empty() ? own : all, snapshot);
  const auto takes_part = [&](const std::string& id) {
    const auto reply = snapshot.replies.find(id);
    return reply != snapshot.replies.end() && reply->second.has_payload() &&
           reply->second.payload().inspect_replicas().engine_error().empty();
  };
  if (!std::ranges::all_of(own, takes_part)) AskMachines(mirror, peers, query, all, snapshot);
  mirror.Read([&](const store::ClusterView& view) { snapshot.AssumeTheRest(view, project); });
  return snapshot;
}

}  // namespace uc::rollout
