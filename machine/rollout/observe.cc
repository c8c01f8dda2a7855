#include "machine/rollout/observe.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "machine/peers/broadcast.h"
#include "machine/plan/claims.h"

namespace uc {
namespace {

constexpr absl::Duration kCensusTimeout = absl::Seconds(3);

std::string Absence(const ClusterView& view, const Census& census, const v1::Machine& machine) {
  const auto reply = census.replies.find(machine.id());
  if (reply == census.replies.end()) return "it is not an active member";
  if (!reply->second.has_payload()) return reply->second.status().message();
  if (!view.IsLive(machine.id())) return "it is cut off from the cluster's store";
  return reply->second.payload().inspect_replicas().engine_error();
}

std::vector<ObservedMachine> ObserveMachines(const ClusterView& view, const Census& census) {
  std::map<std::string, int> replicas;
  for (const auto& [name, row] : view.replicas.rows) ++replicas[row.value.machine_id()];
  std::vector<ObservedMachine> machines;
  for (const auto& [id, row] : view.machines.rows) {
    machines.push_back({.id = id,
                        .name = row.value.name(),
                        .absence = Absence(view, census, row.value),
                        .evicted = row.value.membership() >= v1::Machine::MEMBERSHIP_EVICTED,
                        .ingress = row.value.ingress(),
                        .replicas = replicas[id]});
  }
  std::sort(machines.begin(), machines.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  return machines;
}

}  // namespace

v1::ReplicaStatus Census::StatusOf(const v1::Replica& replica) const {
  if (const auto found = statuses.find(replica.name()); found != statuses.end())
    return found->second;
  v1::ReplicaStatus status;
  status.set_name(replica.name());
  const auto reply = replies.find(replica.machine_id());
  if (reply != replies.end() && reply->second.has_payload())
    status.set_state(v1::ReplicaStatus::STATE_MISSING);
  return status;
}

Census TakeCensus(const Mirror& mirror, Peers& peers, const std::string& project) {
  v1::Query query;
  query.mutable_inspect_replicas()->set_project(project);
  Census census;
  Broadcast(
      peers, mirror.Read([](const ClusterView& view) { return Everyone(view, kCensusTimeout); }),
      query, [&](const v1::MachineReply& reply) {
        census.replies[reply.machine_id()] = reply;
        for (const v1::ReplicaStatus& status : reply.payload().inspect_replicas().replicas()) {
          census.statuses[status.name()] = status;
        }
        return true;
      });
  return census;
}

ClusterState Observe(const ClusterView& view, const Census& census, const std::string& project) {
  ClusterState state = {.machines = ObserveMachines(view, census), .claims = ListClaims(view)};
  const v1::ProjectRecord& head = view.projects.Get(project);
  state.revision = head.revision();
  state.next_revision = head.revision() + 1;
  for (const auto& [service, spec] : SpecsOf(view, project, head)) state.committed[service] = *spec;
  if (const v1::RolloutRecord* last = view.LastRollout(project)) {
    state.next_revision = last->revision() + 1;
  }
  for (const auto& [service, rollout] : view.Unsettled(project)) state.paused.insert(service);
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const v1::Replica& replica = row.value;
    const auto committed = head.services().find(replica.service());
    state.replicas[replica.service()].push_back(
        {.replica = replica,
         .state = census.StatusOf(replica).state(),
         .container = view.specs.Get(keys::SpecId(project, replica.revision(), replica.service()))
                          .container(),
         .committed =
             committed != head.services().end() && replica.revision() <= committed->second});
  }
  return state;
}

std::vector<Claim> ListClaims(const ClusterView& view) {
  std::vector<Claim> claims;
  std::set<std::tuple<std::string, std::string, std::string, std::string>> seen;
  const auto add = [&](const Claim& claim) {
    if (seen.emplace(claim.project, claim.service, claim.port.SerializeAsString(), claim.machine_id)
            .second) {
      claims.push_back(claim);
    }
  };
  const auto add_revision = [&](const std::string& project, const v1::ProjectRecord& revision) {
    for (const auto& [service, spec] : SpecsOf(view, project, revision)) {
      for (const v1::PortSpec& port : spec->ports()) {
        if (!IsHostPort(port)) add({project, service, port});
      }
    }
  };
  const auto add_replica = [&](const v1::Replica& replica) {
    for (const v1::PortSpec& port : replica.ports()) {
      add({replica.project(), replica.service(), port,
           IsHostPort(port) ? replica.machine_id() : ""});
    }
  };
  for (const auto& [project, row] : view.projects.rows) add_revision(project, row.value);
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.phase() != v1::Replica::PHASE_RETIRED) add_replica(row.value);
  }
  for (const auto& [id, row] : view.rollouts.rows) {
    if (row.value.finished()) continue;
    add_revision(row.value.project(), row.value.target());
    for (const auto& [batch_id, batch] : view.steps.Under(id + "/")) {
      for (const v1::Step& step : batch.value.steps()) {
        if (step.kind() == v1::Step::KIND_START) add_replica(step.replica());
      }
    }
  }
  return claims;
}

std::map<std::string, const v1::ServiceSpec*> SpecsOf(const ClusterView& view,
                                                      const std::string& project,
                                                      const v1::ProjectRecord& revision) {
  std::map<std::string, const v1::ServiceSpec*> specs;
  for (const auto& [service, number] : revision.services()) {
    specs[service] = &view.specs.Get(keys::SpecId(project, number, service));
  }
  return specs;
}

}  // namespace uc
