#include "machine/deploy/plan/pairing.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "google/protobuf/util/message_differencer.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/relocation.h"
#include "resolver/joins.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

// A job matters to a service that mounts its volumes only if it leaves anonymous ones. The service
// mounts the named ones by itself, wherever they are.
bool MayLeaveSlotVolumes(const v1::ServiceSpec& job, const Scheduler& scheduler) {
  return !scheduler.PlacedOn(job.name()).empty() ||
         !SlotVolumesInUse(scheduler.state().volumes, scheduler.desired().project, job).empty();
}

// Release 0.1 stored no joins. For `volumes_from` it gave a container the owner's named volumes and
// paths, and such a container stays until something else replaces it.
bool HasOnlyCopiedMounts(const ObservedReplica& replica, const v1::ServiceSpec& spec) {
  return !replica.replica.compose_labels() && !replica.container->mounts().empty() &&
         std::ranges::none_of(JoinsOf(spec), SharesNamespace);
}

}  // namespace

Pairing::Pairing(const v1::ServiceSpec& spec, const Scheduler& scheduler)
    : spec_(spec), scheduler_(scheduler) {
  const SpecMap& specs = scheduler.ties().specs();
  for (v1::Join& join : JoinsOf(spec)) {
    const auto owner = specs.find(join.service());
    if (owner != specs.end() && owner->second->mode() == v1::ServiceSpec::MODE_JOB &&
        !MayLeaveSlotVolumes(*owner->second, scheduler))
      continue;
    Scheduler::PlannedReplicas replicas = scheduler.ReplicasAfter(join.service());
    joins_.emplace_back(std::move(join), std::move(replicas));
  }
  const auto mismatches = [&](const auto& entry) { return !CountError(entry.first).ok(); };
  if (joins_.empty() || std::ranges::any_of(joins_, mismatches)) return;
  const Scheduler::PlannedReplicas& lead =
      std::ranges::max_element(joins_, {}, [](const auto& one) {
        return one.second.size();
      })->second;
  for (const uint32_t slot : SlotsToPair(lead)) {
    const auto own = lead.find(slot);
    AddPair(slot, *(own == lead.end() ? lead.begin() : own)->second.machine);
  }
}

std::vector<uint32_t> Pairing::SlotsToPair(const Scheduler::PlannedReplicas& lead) const {
  std::set<uint32_t> slots;
  if (lead.empty()) return {};
  if (spec_.mode() == v1::ServiceSpec::MODE_JOB) return {1};
  if (lead.size() > 1 || spec_.mode() == v1::ServiceSpec::MODE_GLOBAL) {
    for (const auto& [slot, owner] : lead) slots.insert(slot);
    return {slots.begin(), slots.end()};
  }
  for (uint32_t slot = 1; slot <= std::max(spec_.replicas(), 1U); ++slot) slots.insert(slot);
  for (const ObservedReplica& one : ReplicasOf(scheduler_.state(), spec_.name()))
    slots.insert(one.replica.slot());
  return {slots.begin(), slots.end()};
}

void Pairing::AddPair(uint32_t slot, const ObservedMachine& machine) {
  Pair pair = {.machine = &machine};
  for (const auto& [join, replicas] : joins_) {
    auto owner = replicas.find(slot);
    if (owner == replicas.end() || owner->second.machine != &machine) {
      owner = std::ranges::find(replicas, &machine,
                                [](const auto& entry) { return entry.second.machine; });
    }
    if (owner == replicas.end()) return;
    pair.joins.emplace_back(join).set_replica(owner->second.name);
    if (!owner->second.starts) continue;
    pair.owner_starts = true;
    if (!SharesNamespace(join)) continue;
    pair.namespace_starts = true;
    pair.owner_stops_first = pair.owner_stops_first || owner->second.stops_first;
  }
  pairs_[slot] = std::move(pair);
}

const Pair* Pairing::Find(uint32_t slot) const {
  const auto found = pairs_.find(slot);
  return found == pairs_.end() ? nullptr : &found->second;
}

absl::Status Pairing::CountError(const v1::Join& join) const {
  const auto found = scheduler_.ties().specs().find(join.service());
  if (found == scheduler_.ties().specs().end() || spec_.mode() == v1::ServiceSpec::MODE_JOB)
    return absl::OkStatus();
  const v1::ServiceSpec& owner = *found->second;
  const auto refusal = [&](const auto&... parts) {
    return absl::FailedPreconditionError(absl::StrCat(
        spec_.name(), " shares ", DescribeShared(join), " of ", owner.name(), ", ", parts...));
  };
  const bool global = spec_.mode() == v1::ServiceSpec::MODE_GLOBAL;
  if (global != (owner.mode() == v1::ServiceSpec::MODE_GLOBAL)) {
    return refusal("and only one of them is global; write `deploy: {mode: global}` in ",
                   global ? owner.name() : spec_.name(), " too");
  }
  const uint32_t own = spec_.replicas();
  const uint32_t theirs = owner.mode() == v1::ServiceSpec::MODE_JOB ? 1 : owner.replicas();
  if (own == 0 || own == theirs || theirs == 1 || (own < theirs && !SharesNamespace(join)))
    return absl::OkStatus();
  return refusal("so their replicas go in pairs, but it would have ", own, " and ", owner.name(),
                 " ", theirs, "; write `deploy: {replicas: ", theirs == 0 ? own : theirs,
                 "}` in both");
}

absl::Status Pairing::CheckCounts() const {
  for (const auto& [join, replicas] : joins_) {
    if (SharesNamespace(join)) UC_RETURN_IF_ERROR(CountError(join));
  }
  return absl::OkStatus();
}

absl::Status Pairing::WhyNoPair(uint32_t slot) const {
  std::string places;
  const ObservedMachine* first = nullptr;
  bool apart = false;
  for (const auto& [join, replicas] : joins_) {
    UC_RETURN_IF_ERROR(CountError(join));
    if (replicas.empty()) continue;
    const ObservedMachine* machine =
        (replicas.contains(slot) ? replicas.find(slot) : replicas.begin())->second.machine;
    absl::StrAppend(&places, first == nullptr ? "" : " and ", join.service(), " on ",
                    machine->name);
    if (first == nullptr) first = machine;
    apart = apart || machine != first;
  }
  if (apart) {
    return absl::FailedPreconditionError(
        absl::StrCat(spec_.name(), "/", slot, " must run beside both ", places,
                     "; write `x-machines: ", first->name, "` in each of them"));
  }
  const v1::Join& lacking = std::ranges::min_element(joins_, {}, [](const auto& one) {
                              return one.second.size();
                            })->first;
  return absl::FailedPreconditionError(absl::StrCat(
      spec_.name(), "/", slot, " shares ", DescribeShared(lacking), " of ", lacking.service(),
      ", which has no replica for it; deploy both: uc deploy --recreate ", lacking.service(), " ",
      spec_.name()));
}

std::string Pairing::WhyUnpaired(const ObservedReplica& replica) const {
  const auto& had = replica.replica.joins();
  if (had.empty() && (!binds() || HasOnlyCopiedMounts(replica, spec_))) return "";
  const std::vector<v1::Join> wanted = JoinsOf(spec_);
  for (const v1::Join& join : had) {
    if (std::ranges::count(wanted, join.service(), &v1::Join::service) == 0)
      return "it no longer joins " + join.service();
  }
  if (!binds()) return "";
  const Pair* pair = Find(replica.replica.slot());
  if (pair == nullptr || pair->machine->id != replica.replica.machine_id())
    return "it " + Describe();
  for (const v1::Join& join : pair->joins) {
    const auto same = [&](const v1::Join& old) {
      return google::protobuf::util::MessageDifferencer::Equals(old, join);
    };
    if (std::ranges::none_of(had, same))
      return absl::StrCat("it shares ", DescribeShared(join), " of ", join.service());
  }
  return "";
}

std::string Pairing::WhyStopFirst(const ObservedReplica& old) const {
  const Pair* pair = Find(old.replica.slot());
  if (pair == nullptr) return "";
  if (pair->owner_stops_first && !old.replica.joins().empty())
    return absl::StrCat("it ", Describe(), ", which stops first");
  return JoinsSameNetwork(old.replica, pair->joins)
             ? absl::StrCat("it ", Describe(), ", where only one container can open a port")
             : "";
}

std::string Pairing::Describe() const {
  const v1::Join& join = std::ranges::max_element(joins_, {}, [](const auto& one) {
                           return std::pair(one.first.network(), SharesNamespace(one.first));
                         })->first;
  return absl::StrCat("shares ", DescribeShared(join), " of ", join.service());
}

bool JoinsSameNetwork(const v1::Replica& old, const std::vector<v1::Join>& joins) {
  const auto had = std::ranges::find_if(old.joins(), &v1::Join::network);
  const auto wanted = std::ranges::find_if(joins, &v1::Join::network);
  return had != old.joins().end() && wanted != joins.end() && had->replica() == wanted->replica();
}

std::string JoinerThatStopsFirst(const v1::ServiceSpec& spec, const Scheduler& scheduler) {
  for (const v1::ServiceSpec* joiner : scheduler.ties().NamespaceJoiners(spec.name())) {
    if (joiner->replicas() == 0 && joiner->mode() != v1::ServiceSpec::MODE_GLOBAL) continue;
    const auto writes = [](const ObservedReplica& one) { return !one.writable_volumes.empty(); };
    const bool stops_first =
        joiner->update().order() == v1::RolloutConfig::ORDER_UNSPECIFIED
            ? std::ranges::any_of(joiner->container().mounts(), HoldsData) ||
                  std::ranges::any_of(ReplicasOf(scheduler.state(), joiner->name()), writes)
            : StopsFirst(*joiner);
    if (stops_first && !JoinedService(joiner->container().network_mode()).empty())
      return joiner->name();
  }
  return "";
}

}  // namespace uc::plan
