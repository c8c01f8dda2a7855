#include "machine/deploy/plan/drain_policy.h"

#include <algorithm>

#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/singleton.h"
#include "resolver/http_options.h"

namespace uc::plan {
namespace {

bool OldReplicaServes(const ReplicaOp& op) {
  return op.old != nullptr && op.old->replica.phase() == v1::Replica::PHASE_ROUTED &&
         op.old->state == v1::ReplicaStatus::STATE_RUNNING && !op.old->suspended;
}

}  // namespace

absl::Duration DrainTimeBeforeDowntime(const v1::HttpOptions& http) {
  constexpr int kPartsOfHold = 6;
  if (http.has_drain()) return DrainTime(http);
  // With the hold turned off, the requests in flight still need their time.
  const absl::Duration hold =
      HoldTime(http) > absl::ZeroDuration() ? HoldTime(http) : kDefaultHoldTime;
  return std::min(absl::Trunc(hold / kPartsOfHold, absl::Milliseconds(1)), DrainTime(http));
}

absl::Duration DrainTimeOf(const ObservedReplica& old, const DesiredState& desired, bool downtime) {
  const DesiredService& service = desired.services.at(old.replica.service());
  const v1::ServiceSpec* spec = service.spec != nullptr ? service.spec : service.previous;
  const v1::HttpOptions& http =
      spec != nullptr ? spec->http() : v1::HttpOptions::default_instance();
  return downtime ? DrainTimeBeforeDowntime(http) : DrainTime(http);
}

bool MayHaveTraffic(const v1::Replica& replica) {
  return replica.phase() == v1::Replica::PHASE_ROUTED ||
         replica.phase() == v1::Replica::PHASE_DRAINING;
}

bool AnyServesThroughout(const ServicePlan& service) {
  const auto stays = [](const ReplicaOp& op) { return !op.Retires() && OldReplicaServes(op); };
  return std::ranges::any_of(service.kept, stays) || std::ranges::any_of(service.ops, stays);
}

bool AnyServesBeside(const std::vector<const ReplicaOp*>& batch, bool first,
                     const ServicePlan& service, const DesiredState& desired) {
  if (MustRunAlone(desired, *service.desired)) return false;
  if (!first || AnyServesThroughout(service)) return true;
  // Additions come before the first batch. A surplus replica goes after the last, unless it holds
  // something that a replacement needs.
  return std::ranges::any_of(service.ops, [&](const ReplicaOp& op) {
    if (op.action == v1::ReplicaChange::ACTION_ADD) return true;
    if (!OldReplicaServes(op) || std::ranges::count(batch, &op) != 0) return false;
    return op.action == v1::ReplicaChange::ACTION_REPLACE || !HoldsPortOrData(*op.old);
  });
}

void SurgeBudget::Charge(const ObservedReplica& old) {
  ResourceAmount& charged = charged_[&scheduler_.MachineOf(old)];
  charged.nano_cpus += old.container->resources().reserved_nano_cpus();
  charged.memory_bytes += old.container->resources().reserved_memory_bytes();
}

bool SurgeBudget::Admit(const ObservedReplica& old) {
  if (!MayHaveTraffic(old.replica) || HoldsPortOrData(old)) return false;
  const ObservedMachine& machine = scheduler_.MachineOf(old);
  const ResourceAmount& planned = scheduler_.Reserved(machine);
  const ResourceAmount& charged = charged_[&machine];
  const v1::Resources& wanted = old.container->resources();
  const auto fits = [](int64_t want, int64_t capacity, int64_t taken) {
    return want == 0 || want <= capacity - taken;
  };
  if (!fits(wanted.reserved_nano_cpus(), machine.capacity.nano_cpus,
            planned.nano_cpus + charged.nano_cpus) ||
      !fits(wanted.reserved_memory_bytes(), machine.capacity.memory_bytes,
            planned.memory_bytes + charged.memory_bytes)) {
    return false;
  }
  Charge(old);
  return true;
}

}  // namespace uc::plan
