#include "machine/ingress/router/failure_detector.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "machine/cluster/store/topics.h"
#include "machine/host/ports/ports.h"
#include "resolver/probed_ports.h"

namespace uc::router {
namespace {

constexpr absl::Duration kRoundInterval = absl::Seconds(1);
constexpr int kMissesToBeDead = 2;
// When more machines than this look lost, the handshakes of queries would hold up their return. So
// the first rounds only probe.
constexpr size_t kManyLost = 32;
constexpr int kRoundsWithoutQueries = 10;
// Without the store, every machine probes every other. A short loss must not trigger that in a
// large cluster, where the load would slow the store's return.
constexpr absl::Duration kProbeDelayPerMachine = absl::Milliseconds(25);
// Every machine probes, so in a large cluster each does so less often. An address then gets at most
// 25 probes a second.
constexpr absl::Duration kProbeSpacingPerMachine = absl::Milliseconds(40);

bool MayBecomeReady(const std::pair<const std::string, v1::ReplicaStatus>& entry) {
  const v1::ReplicaStatus::State state = entry.second.state();
  return state == v1::ReplicaStatus::STATE_STARTING ||
         state == v1::ReplicaStatus::STATE_RESTARTING ||
         state == v1::ReplicaStatus::STATE_UNHEALTHY;
}

}  // namespace

FailureDetector::Round FailureDetector::NextRound(const store::ClusterView& view, absl::Time now,
                                                  const std::set<std::string>& urgent,
                                                  bool calls_any) {
  const size_t machines = view.machines.rows.size();
  if (view.connected) {
    store_lost_at_ = absl::InfiniteFuture();
  } else {
    store_lost_at_ = std::min(store_lost_at_, now);
    const absl::Time due = store_lost_at_ + kProbeDelayPerMachine * machines;
    if (now < due && urgent.empty()) return {.delay = due - now};
  }
  // When many machines look lost, the fault is rarely theirs, and their leases come and go in
  // bursts.
  const bool many = lost_ > std::max(kMaxQueriesPerRound, machines / 4);
  if (const absl::Time due = last_round_at_ + Pause(); many && now < due && urgent.empty())
    return {.delay = due - now};
  last_round_at_ = now;
  spacing_ = kProbeSpacingPerMachine * machines;
  next_probe_at_ = now + spacing_;

  const size_t lost_before = lost_;
  ListSuspects(view, urgent, calls_any);
  if ((lost_before > kManyLost) != (lost_ > kManyLost))
    next_queries_at_ = now + (lost_ > kManyLost ? kRoundsWithoutQueries : 0) * spacing_;
  Round round;
  const std::vector<std::string> queried = ChooseQueries(now, urgent);
  for (const std::string& id : queried) {
    suspects_[id].asked_at = now;
    round.machines.push_back(peers::RecipientFor(view, view.machines.Get(id), kTimeout));
  }
  for (auto& [id, suspect] : suspects_) {
    suspect.probed = suspect.misses > 0 || std::ranges::count(queried, id) == 0;
    if (suspect.probed) ListEndpoints(view, id, now, suspect);
  }
  round.probes = ChooseProbes(now);
  return round;
}

void FailureDetector::ListSuspects(const store::ClusterView& view,
                                   const std::set<std::string>& urgent, bool calls_any) {
  std::vector<std::string> lost;
  for (const auto& [id, row] : view.machines.rows) {
    if (id != machine_id_ && row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
        !IsKnownLive(view, id))
      lost.push_back(id);
  }
  lost_ = lost.size();
  std::optional<std::set<std::string>> called;
  if (lost_ > 0 && view.machines.rows.size() > kManyLost && !calls_any)
    called = store::MachinesCalledBy(view, machine_id_);
  std::map<std::string, Suspect> before = std::exchange(suspects_, {});
  for (const std::string& id : lost) {
    const bool matters = !called || called->contains(id) || urgent.contains(id);
    if (!matters && lost_ > kManyLost) continue;
    (suspects_[id] = std::move(before[id])).only_probed = !matters;
  }
}

std::vector<std::string> FailureDetector::ChooseQueries(absl::Time now,
                                                        const std::set<std::string>& urgent) {
  std::vector<std::string> ids;
  ids.reserve(suspects_.size());
  for (const auto& [id, suspect] : suspects_) {
    if (!suspect.only_probed) ids.push_back(id);
  }
  if (!TakesTurns()) return ids;
  // Each machine begins with those that follow it, so that no machine gets everyone's queries.
  std::rotate(ids.begin(), std::ranges::upper_bound(ids, machine_id_), ids.end());
  std::ranges::stable_sort(ids, {},
                           [&](const std::string& id) { return suspects_.at(id).asked_at; });
  // Probes can only take routes away, so half the turns go to machines with a replica that is about
  // to be ready again.
  for (size_t index = 0, moved = 0; index < ids.size() && moved < kMaxQueriesPerRound / 2;
       ++index) {
    const Suspect& suspect = suspects_.at(ids[index]);
    if (suspect.misses == 0 && std::ranges::any_of(suspect.statuses, MayBecomeReady))
      std::swap(ids[moved++], ids[index]);
  }
  size_t turns = 0;
  if (now >= next_queries_at_) {
    turns = kMaxQueriesPerRound;
    next_queries_at_ = now + spacing_;
  }
  std::vector<std::string> chosen;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (index < turns || urgent.contains(ids[index])) chosen.push_back(ids[index]);
  }
  return chosen;
}

void FailureDetector::ListEndpoints(const store::ClusterView& view, const std::string& id,
                                    absl::Time now, Suspect& machine) {
  const Ipv4Prefix subnet =
      Ipv4Prefix::Parse(view.machines.Get(id).subnet()).value_or(Ipv4Prefix());
  // A host's own firewall may drop other ports, but uc opens this one to the mesh.
  machine.kernel.target = {ports::MachineAddress(subnet), {ports::kStoreClientPort}};
  if (!machine.reported) {
    machine.statuses.clear();
    for (const auto& [key, row] : view.statuses.Under(id + "/"))
      machine.statuses[row.value.name()] = row.value;
  }
  std::map<std::string, Endpoint> known = std::exchange(machine.replicas, {});
  for (const auto& [name, status] : machine.statuses) {
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(status.address());
    if (status.state() != v1::ReplicaStatus::STATE_RUNNING || !address.ok()) continue;
    Endpoint& endpoint = machine.replicas[name] =
        known.try_emplace(name, Endpoint{.due = now}).first->second;
    endpoint.target = {*address, ProbedPorts(view.replicas.Get(name), status)};
  }
}

std::vector<process::ProbeTarget> FailureDetector::ChooseProbes(absl::Time now) {
  in_flight_.clear();
  for (auto& [id, machine] : suspects_) {
    if (!machine.probed) continue;
    in_flight_.push_back(&machine.kernel);
    for (auto& [name, endpoint] : machine.replicas) in_flight_.push_back(&endpoint);
  }
  std::erase_if(in_flight_, [&](const Endpoint* one) { return one->due > now; });
  std::ranges::stable_sort(in_flight_, {}, &Endpoint::due);
  probes_left_ = in_flight_.size() > kMaxProbesPerRound;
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
  for (const v1::MachineReply& reply : replies) {
    Suspect& machine = suspects_[reply.machine_id()];
    if (reply.has_payload()) {
      machine = {.asked_at = machine.asked_at,
                 .reported = true,
                 .statuses = StatusesByName(reply.payload().inspect_replicas().replicas())};
    } else {
      ++machine.misses;
    }
  }
  ObservedStatuses observed;
  for (const auto& [id, machine] : suspects_) Judge(id, machine, observed);
  return observed;
}

void FailureDetector::Judge(const std::string& id, const Suspect& machine,
                            ObservedStatuses& observed) const {
  const bool kernel_answers = machine.kernel.misses < kMissesToBeDead;
  std::vector<std::string> lost;
  for (const auto& [name, endpoint] : machine.replicas) {
    // A replica of which the probes say nothing shares the fate of its machine.
    if (endpoint.conclusive ? endpoint.misses >= kMissesToBeDead : !kernel_answers)
      lost.push_back(name);
  }
  const bool silent = machine.misses > kMissesToBeDead ||
                      ((TakesTurns() || machine.only_probed) && !kernel_answers);
  if (lost.size() == machine.replicas.size() && silent) {
    observed.dead.insert(id);
  } else if (!lost.empty() || machine.reported) {
    std::map<std::string, v1::ReplicaStatus>& statuses = observed.statuses[id] = machine.statuses;
    for (const std::string& name : lost)
      statuses[name].set_state(v1::ReplicaStatus::STATE_UNHEALTHY);
  }
}

absl::Duration FailureDetector::Pause() const {
  if (lost_ == 0) return absl::InfiniteDuration();
  const auto in_doubt = [](int misses) { return misses > 0 && misses < kMissesToBeDead; };
  const bool undecided = std::ranges::any_of(suspects_, [&](const auto& entry) {
    const Suspect& machine = entry.second;
    if (!TakesTurns() && !machine.only_probed && machine.misses > 0 &&
        machine.misses <= kMissesToBeDead)
      return true;
    return machine.probed && (in_doubt(machine.kernel.misses) ||
                              std::ranges::any_of(machine.replicas, [&](const auto& one) {
                                return in_doubt(one.second.misses);
                              }));
  });
  if (undecided) return absl::ZeroDuration();
  return probes_left_ ? kRoundInterval : std::max(kRoundInterval, spacing_);
}

}  // namespace uc::router
