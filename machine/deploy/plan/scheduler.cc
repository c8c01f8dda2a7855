#include "machine/deploy/plan/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data_safety.h"
#include "resolver/platforms.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

// Returns the name of the attribute that the constraint tests, and the machine's value for it.
std::pair<std::string, std::string> ConstrainedAttribute(const v1::Constraint& constraint,
                                                         const ObservedMachine& machine) {
  const size_t slash = machine.platform.find('/');
  switch (constraint.subject()) {
    case v1::Constraint::SUBJECT_NAME:
      return {"name", machine.name};
    case v1::Constraint::SUBJECT_ID:
      return {"id", machine.id};
    case v1::Constraint::SUBJECT_OS:
      return {"os", machine.platform.substr(0, slash)};
    case v1::Constraint::SUBJECT_ARCHITECTURE:
      return {"architecture", machine.platform.substr(slash + 1)};
    default:
      return {"label " + constraint.label(), machine.Label(constraint.label())};
  }
}

// Returns whether the image is built for the machine's platform. A variant, as in linux/arm64/v8,
// is left for the engine to check.
bool SupportsPlatform(const v1::Placement& placement, const ObservedMachine& machine) {
  return placement.platforms().empty() ||
         AnyPlatformMatches(placement.platforms(), machine.platform);
}

ResourceAmount ReservationOf(const v1::ContainerSpec& container) {
  return {container.resources().reserved_nano_cpus(),
          container.resources().reserved_memory_bytes()};
}

}  // namespace

bool IsListed(const v1::Placement& placement, const ObservedMachine& machine) {
  return std::ranges::count(placement.machines(), machine.name) > 0 ||
         std::ranges::count(placement.machines(), machine.id) > 0;
}

std::string WhyExcluded(const v1::Placement& placement, const ObservedMachine& machine) {
  if (!placement.machines().empty() && !IsListed(placement, machine))
    return "is not among the service's machines";
  for (const v1::Constraint& constraint : placement.constraints()) {
    const auto [subject, value] = ConstrainedAttribute(constraint, machine);
    if (absl::EqualsIgnoreCase(value, constraint.value()) != constraint.negated()) continue;
    return absl::StrCat("does not meet ", subject,
                        constraint.negated() ? " != " : " == ", constraint.value());
  }
  return "";
}

std::string WhyExcluded(const v1::Placement& placement, const v1::Machine& machine) {
  return WhyExcluded(placement,
                     ObservedMachine{.id = machine.id(),
                                     .name = machine.name(),
                                     .platform = machine.platform(),
                                     .labels = {machine.labels().begin(), machine.labels().end()}});
}

Scheduler::Scheduler(const ClusterState& state, const DesiredState& desired,
                     const std::vector<Claim>& claims)
    : state_(state),
      desired_(desired),
      volumes_(state.volumes),
      paths_(state, desired),
      ties_(SpecsAfter(desired, state), state.replicas) {
  for (const ObservedMachine& machine : state.machines) {
    machines_[machine.id] = &machine;
    usage_.push_back({machine.replicas, machine.reserved, machine.replicas});
  }
  // The last entry belongs to the placeholder for removed machines.
  usage_.emplace_back();
  for (const auto& [name, replicas] : state.replicas) {
    for (const ObservedReplica& old : replicas) {
      if (IsRetired(old.replica)) --usage_.at(IndexOf(MachineOf(old))).addresses;
    }
  }
  for (const Claim& claim : claims) claims_.emplace(claim.machine_id, claim);
  for (const auto& [name, service] : desired.services) {
    for (const ObservedReplica& old : ReplicasOf(state, name))
      Reserve(FreedReservation(old), MachineOf(old), -1);
  }
}

const ObservedMachine& Scheduler::MachineOf(const ObservedReplica& replica) const {
  return MachineWithId(replica.replica.machine_id());
}

const ObservedMachine& Scheduler::MachineWithId(const std::string& id) const {
  const auto found = machines_.find(id);
  return found == machines_.end() ? removed_machine_ : *found->second;
}

absl::StatusOr<Machines> Scheduler::AllowedMachines(const v1::ServiceSpec& spec) const {
  for (const std::string& name : spec.placement().machines()) {
    // A machine that has been removed since the deploy must not stop a repair.
    if (desired_.IsRelocation() || machines_.contains(name) ||
        std::ranges::count(state_.machines, name, &ObservedMachine::name) > 0)
      continue;
    return absl::NotFoundError(absl::StrCat("service ", spec.name(), ": there is no machine \"",
                                            name, "\"; see: uc machine ls"));
  }
  Machines allowed;
  std::vector<std::string> reasons;
  for (const ObservedMachine& machine : state_.machines) {
    const std::string reason = machine.evicted ? "is gone" : WhyExcluded(spec.placement(), machine);
    if (reason.empty()) allowed.push_back(&machine);
    if (allowed.empty()) reasons.push_back(absl::StrCat(machine.name, " ", reason));
  }
  if (!allowed.empty()) return allowed;
  return absl::FailedPreconditionError(
      absl::StrCat(spec.name(), " fits on no machine: ", absl::StrJoin(reasons, "; ")));
}

std::string Scheduler::WhyCannotStart(const v1::ServiceSpec& spec,
                                      const ObservedMachine& machine) const {
  if (!machine.available()) return "is unavailable";
  if (!SupportsPlatform(spec.placement(), machine)) {
    return absl::StrCat("is ", machine.platform, ", and the image is for ",
                        absl::StrJoin(spec.placement().platforms(), ", "));
  }
  if (!PlatformsMatch(spec.container().platform(), machine.platform)) {
    return absl::StrCat("is ", machine.platform, ", and the service's platform is ",
                        spec.container().platform());
  }
  if (usage_.at(IndexOf(machine)).addresses >= kMaxReplicasPerMachine) {
    return absl::StrCat("has no room: the limit is ", kMaxReplicasPerMachine, " containers");
  }
  for (const auto reason :
       {&Scheduler::WhyDataMissing, &Scheduler::WhyPortTaken, &Scheduler::WhyResourcesShort}) {
    if (std::string found = (this->*reason)(spec, machine); !found.empty()) return found;
  }
  return "";
}

std::string Scheduler::WhyDataMissing(const v1::ServiceSpec& spec,
                                      const ObservedMachine& machine) const {
  std::string reason = WhyOwnDataMissing(spec, machine);
  for (const v1::ServiceSpec* partner : ties_.JoinedPartners(spec.name())) {
    if (reason.empty() && partner->replicas() >= spec.replicas())
      reason = WhyOwnDataMissing(*partner, machine);
  }
  return reason;
}

std::string Scheduler::WhyOwnDataMissing(const v1::ServiceSpec& spec,
                                         const ObservedMachine& machine) const {
  for (const v1::Mount& mount : spec.container().mounts()) {
    // A global service has a separate volume on each machine.
    if (mount.type() != v1::Mount::TYPE_VOLUME ||
        (spec.mode() == v1::ServiceSpec::MODE_GLOBAL && !mount.volume().external())) {
      continue;
    }
    const auto holders = volumes_.find(mount.source());
    if (holders == volumes_.end() || holders->second.contains(machine.id)) continue;
    return absl::StrCat("lacks the volume ", mount.source(), ", which is on ",
                        JoinMachineNames(volumes_.at(mount.source())));
  }
  return paths_.WhyDataMissing(spec, machine);
}

bool Scheduler::CordonBlocks(const v1::ServiceSpec& spec, const ObservedMachine& machine) const {
  const auto has_data_here = [&](const v1::ServiceSpec* one) {
    return !paths_.PathsUsedOn(*one, machine.id).empty() ||
           std::ranges::any_of(NamedVolumes(one->container()), [&](const std::string& volume) {
             return volumes_.contains(volume) && volumes_.at(volume).contains(machine.id);
           });
  };
  return machine.cordoned && !has_data_here(&spec) &&
         std::ranges::none_of(ties_.Partners(spec.name()), has_data_here);
}

const std::set<const ObservedMachine*>& Scheduler::PlacedOn(const std::string& service) const {
  static const auto& nowhere = *new std::set<const ObservedMachine*>();
  const auto found = placed_.find(service);
  return found == placed_.end() ? nowhere : found->second;
}

Scheduler::PlannedReplicas Scheduler::ReplicasAfter(const std::string& service) const {
  if (const auto found = planned_.find(service); found != planned_.end()) return found->second;
  PlannedReplicas replicas;
  uint64_t latest_run = 0;
  for (const ObservedReplica& one : ReplicasOf(state_, service)) {
    const v1::Replica& replica = one.replica;
    if (replica.phase() == v1::Replica::PHASE_ROUTED) {
      replicas[replica.slot()] = {replica.name(), &MachineOf(one)};
    } else if (replica.role() == v1::Replica::ROLE_JOB && replica.revision() > latest_run) {
      latest_run = replica.revision();
      replicas[replica.slot()] = {.machine = &MachineOf(one)};
    }
  }
  return replicas;
}

void Scheduler::RecordPlan(const ServicePlan& service) {
  const DesiredService& desired = *service.desired;
  if (desired.spec != nullptr && desired.spec->mode() == v1::ServiceSpec::MODE_JOB) {
    if (service.job) planned_[desired.name] = {{1, {.machine = service.job->machine}}};
    return;
  }
  PlannedReplicas& replicas = planned_[desired.name] = {};
  for (const ReplicaOp& op : service.kept) replicas[op.slot] = {op.old->replica.name(), op.machine};
  for (const ReplicaOp& op : service.ops) {
    if (!op.Starts()) continue;
    replicas[op.slot] = {op.reused != nullptr ? op.reused->replica.name()
                                              : NewReplicaName(desired_, desired, op, state_),
                         op.machine, true, op.stop_first};
  }
}

const std::vector<const v1::ServiceSpec*>& Scheduler::ServicesSharingData(
    const v1::ServiceSpec& spec) const {
  const auto [known, added] = sharing_cache_.try_emplace(spec.name());
  if (!added) return known->second;
  const auto share = [&](const v1::ServiceSpec& a, const v1::ServiceSpec& b) {
    std::vector<std::string> volumes = NamedVolumes(a.container());
    std::erase_if(volumes, [&](const std::string& name) { return state_.volumes.contains(name); });
    const std::vector<std::string> theirs = NamedVolumes(b.container());
    return std::ranges::find_first_of(volumes, theirs) != volumes.end() ||
           ShareMachinePath(a.container(), b.container());
  };
  std::vector<const v1::ServiceSpec*> group = {&spec};
  for (size_t next = 0; next < group.size(); ++next) {
    for (const auto& [name, other] : desired_.services) {
      if (other.spec != nullptr && other.spec->mode() != v1::ServiceSpec::MODE_GLOBAL &&
          std::ranges::count(group, other.spec) == 0 && share(*group[next], *other.spec)) {
        group.push_back(other.spec);
      }
    }
  }
  known->second.assign(group.begin() + 1, group.end());
  return known->second;
}

bool Scheduler::KeepsSharedDataTogether(const v1::ServiceSpec& spec,
                                        const ObservedMachine& machine) const {
  const auto uses_paths = [&](const ObservedMachine& one) {
    return !paths_.PathsUsedOn(spec, one.id).empty();
  };
  if (!uses_paths(machine) && std::ranges::any_of(state_.machines, uses_paths)) return false;
  return std::ranges::all_of(ServicesSharingData(spec), [&](const v1::ServiceSpec* other) {
    if (const auto found = placed_.find(other->name()); found != placed_.end())
      return found->second.contains(&machine);
    return WhyExcluded(other->placement(), machine).empty() &&
           WhyDataMissing(*other, machine).empty();
  });
}

ResourceAmount Scheduler::FreedReservation(const ObservedReplica& replica) const {
  if (IsRetired(replica.replica) || desired_.IsRelocation()) return {};
  const ResourceAmount has = ReservationOf(*replica.container);
  const v1::ServiceSpec* next = desired_.services.at(replica.replica.service()).spec;
  if (next == nullptr || !WhyExcluded(next->placement(), MachineOf(replica)).empty()) return has;
  const ResourceAmount keeps = ReservationOf(next->container());
  return {std::max<int64_t>(has.nano_cpus - keeps.nano_cpus, 0),
          std::max<int64_t>(has.memory_bytes - keeps.memory_bytes, 0)};
}

void Scheduler::ReleaseService(const std::string& service) {
  paths_.ReleaseService(service);
  for (const ObservedReplica& old : ReplicasOf(state_, service)) {
    if (IsRetired(old.replica)) continue;
    Reserve(ReservationOf(*old.container), MachineOf(old), -1);
    // The constructor has freed this part already.
    Reserve(FreedReservation(old), MachineOf(old), 1);
  }
}

void Scheduler::RecordKept(const v1::ServiceSpec& spec, const ObservedMachine& machine) {
  if (spec.mode() != v1::ServiceSpec::MODE_JOB)
    Reserve(ReservationOf(spec.container()), machine, 1);
  if (placed_[spec.name()].insert(&machine).second) paths_.RecordPlaced(spec, machine);
}

void Scheduler::RecordStarted(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                              bool in_place) {
  RecordKept(spec, machine);
  Usage& usage = usage_.at(IndexOf(machine));
  ++usage.load;
  if (!in_place || !std::exchange(usage.has_spare_address, true)) ++usage.addresses;
  for (const v1::PortSpec& port : spec.ports()) {
    if (IsHostPort(port))
      claims_.emplace(machine.id, Claim{desired_.project, spec.name(), port, machine.id});
  }
  for (const std::string& volume : NamedVolumes(spec.container()))
    volumes_[volume][machine.id] = machine.name;
}

std::string Scheduler::WhyPortTaken(const v1::ServiceSpec& spec,
                                    const ObservedMachine& machine) const {
  for (const v1::PortSpec& port : spec.ports()) {
    if (!IsHostPort(port)) continue;
    const uint16_t number = PublishedPort(port);
    if (machine.ingress && port.protocol() == v1::PortSpec::PROTOCOL_TCP &&
        (number == 80 || number == 443)) {
      return absl::StrCat("has port ", number, " in use by the ingress");
    }
    for (const std::string& scope : {machine.id, std::string()}) {
      for (auto [held, end] = claims_.equal_range(scope); held != end; ++held) {
        const Claim& claim = held->second;
        const bool own = claim.project == desired_.project && claim.service == spec.name();
        if ((!own || scope.empty()) && NeedSamePort(port, claim.port)) {
          return absl::StrCat("has port ", number, " in use by ", ClaimHolderName(claim));
        }
      }
    }
  }
  return "";
}

std::string Scheduler::WhyResourcesShort(const v1::ServiceSpec& spec,
                                         const ObservedMachine& machine) const {
  const v1::Resources& wanted = spec.container().resources();
  const ResourceAmount& reserved = usage_.at(IndexOf(machine)).reserved;
  const auto lacks = [](int64_t want, int64_t has, int64_t taken) {
    return want > 0 && has > 0 && want > has - taken;
  };
  const ResourceAmount& has = machine.capacity;
  if (lacks(wanted.reserved_nano_cpus(), has.nano_cpus, reserved.nano_cpus)) {
    return absl::StrCat("has ", static_cast<double>(has.nano_cpus - reserved.nano_cpus) / 1e9,
                        " CPUs that are not reserved");
  }
  if (lacks(wanted.reserved_memory_bytes(), has.memory_bytes, reserved.memory_bytes)) {
    return absl::StrCat("has ", (has.memory_bytes - reserved.memory_bytes) >> 20,
                        " MiB of memory that is not reserved");
  }
  return "";
}

void Scheduler::Reserve(ResourceAmount amount, const ObservedMachine& machine, int times) {
  ResourceAmount& reserved = usage_.at(IndexOf(machine)).reserved;
  reserved.nano_cpus += times * amount.nano_cpus;
  reserved.memory_bytes += times * amount.memory_bytes;
}

}  // namespace uc::plan
