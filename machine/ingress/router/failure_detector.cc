#include "machine/ingress/router/failure_detector.h"

#include <algorithm>
#include <utility>

#include "machine/host/ports/ports.h"
#include "resolver/probed_ports.h"

namespace uc::router {
namespace {

constexpr absl::Duration kRoundInterval = absl::Seconds(1);
constexpr int kMissesToBeDead = 2;
// Without the store, every machine connects to every other. A short loss must not trigger that in a
// large cluster, where the load would slow the store's return.
constexpr absl::Duration kProbeDelayPerMachine = absl::Milliseconds(25);
// Every machine probes, so in a large cluster each does so less often. An address then gets at most
// 25 probes a second.
constexpr absl::Duration kProbeSpacingPerMachine = absl::Milliseconds(40);

}  // namespace

FailureDetector::Round FailureDetector::NextRound(const store::ClusterView& view, absl::Time now) {
  if (view.connected) {
    store_lost_at_ = absl::InfiniteFuture();
  } else {
    store_lost_at_ = std::min(store_lost_at_, now);
    const absl::Time due = store_lost_at_ + kProbeDelayPerMachine * view.machines.rows.size();
    if (now < due) return {.delay = due - now};
  }
  std::vector<peers::Recipient> machines = peers::AllRecipients(view, kTimeout);
  std::erase_if(machines, [&](const peers::Recipient& one) {
    return one.machine_id == machine_id_ || IsKnownLive(view, one.machine_id);
  });
  std::map<std::string, SilentMachine> before = std::exchange(silent_, {});
  for (const peers::Recipient& one : machines) {
    if (auto silent = before.extract(one.machine_id))
      ListEndpoints(view, one.machine_id, now, silent_.insert(std::move(silent)).position->second);
  }
  next_probe_at_ = now + kProbeSpacingPerMachine * view.machines.rows.size();
  return {.machines = std::move(machines), .probes = ChooseProbes(now)};
}

void FailureDetector::ListEndpoints(const store::ClusterView& view, const std::string& id,
                                    absl::Time now, SilentMachine& machine) {
  const Ipv4Prefix subnet =
      Ipv4Prefix::Parse(view.machines.Get(id).subnet()).value_or(Ipv4Prefix());
  // A host's own firewall may drop other ports, but uc opens this one to the mesh.
  machine.kernel.target = {ports::MachineAddress(subnet), {ports::kStoreClientPort}};
  machine.statuses.clear();
  std::map<std::string, Endpoint> known = std::exchange(machine.replicas, {});
  for (const auto& [key, row] : view.statuses.Under(id + "/")) {
    const v1::ReplicaStatus& status = machine.statuses[row.value.name()] = row.value;
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(status.address());
    if (status.state() != v1::ReplicaStatus::STATE_RUNNING || !address.ok()) continue;
    Endpoint& endpoint = machine.replicas[status.name()] =
        known.try_emplace(status.name(), Endpoint{.due = now}).first->second;
    endpoint.target = {*address, ProbedPorts(view.replicas.Get(status.name()), status)};
  }
}

std::vector<process::ProbeTarget> FailureDetector::ChooseProbes(absl::Time now) {
  in_flight_.clear();
  for (auto& [id, machine] : silent_) {
    in_flight_.push_back(&machine.kernel);
    for (auto& [name, endpoint] : machine.replicas) in_flight_.push_back(&endpoint);
  }
  std::erase_if(in_flight_, [&](const Endpoint* one) { return one->due > now; });
  std::ranges::stable_sort(in_flight_, {}, &Endpoint::due);
  in_flight_.resize(std::min(in_flight_.size(), kMaxProbesPerRound));
  std::vector<process::ProbeTarget> targets;
  targets.reserve(in_flight_.size());
  for (const Endpoint* endpoint : in_flight_) targets.push_back(endpoint->target);
  return targets;
}

void FailureDetector::RecordProbes(const std::vector<process::ProbeResult>& results) {
  const std::vector<Endpoint*> endpoints = std::exchange(in_flight_, {});
  for (size_t index = 0; index < endpoints.size(); ++index) {
    Endpoint& endpoint = *endpoints[index];
    const process::ProbeResult& result = results.at(index);
    const bool closed =
        endpoint.must_listen && !result.refused.empty() && result.refused == endpoint.target.ports;
    endpoint.conclusive = endpoint.conclusive || result.reachable || !endpoint.target.ports.empty();
    endpoint.misses = result.reachable && !closed ? 0 : endpoint.misses + 1;
    // An endpoint that is in doubt keeps its place at the head of the queue.
    if (endpoint.misses == 0 || endpoint.misses >= kMissesToBeDead) endpoint.due = next_probe_at_;
  }
}

ObservedStatuses FailureDetector::RecordReplies(const std::vector<v1::MachineReply>& replies,
                                                const std::vector<process::ProbeResult>& results) {
  RecordProbes(results);
  ObservedStatuses observed;
  std::map<std::string, SilentMachine> before = std::exchange(silent_, {});
  for (const v1::MachineReply& reply : replies) {
    const std::string& id = reply.machine_id();
    if (reply.has_payload()) {
      observed.statuses[id] = StatusesByName(reply.payload().inspect_replicas().replicas());
      continue;
    }
    SilentMachine& machine = silent_[id] = std::move(before[id]);
    ++machine.misses;
    Judge(id, machine, observed);
  }
  return observed;
}

void FailureDetector::Judge(const std::string& id, const SilentMachine& machine,
                            ObservedStatuses& observed) {
  const bool kernel_answers = machine.kernel.misses < kMissesToBeDead;
  std::vector<std::string> lost;
  for (const auto& [name, endpoint] : machine.replicas) {
    // A replica of which the probes say nothing shares the fate of its machine.
    if (endpoint.conclusive ? endpoint.misses >= kMissesToBeDead : !kernel_answers)
      lost.push_back(name);
  }
  if (lost.size() == machine.replicas.size() && machine.misses > kMissesToBeDead) {
    observed.dead.insert(id);
  } else if (!lost.empty()) {
    std::map<std::string, v1::ReplicaStatus>& statuses = observed.statuses[id] = machine.statuses;
    for (const std::string& name : lost)
      statuses[name].set_state(v1::ReplicaStatus::STATE_UNHEALTHY);
  }
}

absl::Duration FailureDetector::Pause() const {
  const bool undecided = std::ranges::any_of(
      silent_, [](const auto& entry) { return entry.second.misses <= kMissesToBeDead; });
  return undecided ? absl::ZeroDuration() : kRoundInterval;
}

}  // namespace uc::router
