#include "machine/deploy/plan/path_affinity.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/scheduler.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

bool PathsOverlap(const std::string& a, const std::string& b) {
  return IsWithin(a, b) || IsWithin(b, a);
}

bool IsGlobal(const v1::ServiceSpec* spec) {
  return spec != nullptr && spec->mode() == v1::ServiceSpec::MODE_GLOBAL;
}

bool AreDisjoint(const std::set<std::string>& a, const std::set<std::string>& b) {
  return !a.empty() && !b.empty() && std::ranges::find_first_of(a, b) == a.end();
}

}  // namespace

bool ShareMachinePath(const v1::ContainerSpec& a, const v1::ContainerSpec& b) {
  for (const auto& [path, writable] : MachinePaths(a)) {
    for (const auto& [other, other_writable] : MachinePaths(b)) {
      if (PathsOverlap(path, other)) return true;
    }
  }
  return false;
}

std::string QuotePathIfNeeded(const std::string& path) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/._-", c); };
  return std::ranges::all_of(path, plain) ? path : ShellQuote(path);
}

PathAffinity::PathAffinity(const ClusterState& state, const DesiredState& desired)
    : state_(state), desired_(desired) {
  for (const PathUse& use : state.paths) {
    if (!use.empty) uses_.push_back({use, kPast});
  }
  for (const auto& [service, replicas] : state.replicas) {
    if (IsGlobal(CommittedSpec(state, service))) continue;
    for (const ObservedReplica& one : replicas) {
      if (IsRetired(one.replica) || one.container->mounts().empty()) continue;
      if (const ObservedMachine* machine = FindMachine(one.replica.machine_id()))
        Add(service, *one.container, *machine, kRunning);
    }
  }
}

void PathAffinity::Add(const std::string& service, const v1::ContainerSpec& container,
                       const ObservedMachine& machine, UseKind kind) {
  for (const auto& [path, writable] : MachinePaths(container)) {
    const bool empty = machine.available() && !machine.filled_paths.contains(path);
    uses_.push_back(
        {{path, machine.id, machine.name, desired_.project, service, writable, empty}, kind});
  }
}

void PathAffinity::RecordPlaced(const v1::ServiceSpec& spec, const ObservedMachine& machine) {
  if (!IsGlobal(&spec)) Add(spec.name(), spec.container(), machine, kPlanned);
}

bool PathAffinity::IsCurrent(const Use& use, const std::string& service) const {
  return use.kind == kPlanned ||
         (use.kind == kRunning && (use.service == service || !released_.contains(use.service)));
}

PathAffinity::Uses PathAffinity::MostRelevant(const Uses& uses, const std::string& service) const {
  const auto rank = [&](const Use* use) {
    return std::tuple(IsCurrent(*use, service), use->writable && use->service != service);
  };
  if (uses.empty()) return {};
  const auto best = rank(*std::ranges::max_element(uses, {}, rank));
  Uses most_relevant = uses;
  std::erase_if(most_relevant, [&](const Use* use) { return rank(use) != best; });
  return most_relevant;
}

const ObservedMachine* PathAffinity::FindMachine(const std::string& id) const {
  const auto found = std::ranges::find(state_.machines, id, &ObservedMachine::id);
  return found == state_.machines.end() ? nullptr : &*found;
}

bool PathAffinity::MayRunOn(const v1::ServiceSpec& spec, const std::string& machine_id) const {
  for (const std::string& volume : NamedVolumes(spec.container())) {
    const auto holders = state_.volumes.find(volume);
    if (holders != state_.volumes.end() && !holders->second.contains(machine_id)) return false;
  }
  const ObservedMachine* machine = FindMachine(machine_id);
  return machine == nullptr ? spec.placement().machines().empty()
                            : WhyExcluded(spec.placement(), *machine).empty();
}

std::map<std::string, std::string> PathAffinity::MachinesOfUses(const Uses& uses,
                                                                const v1::ServiceSpec& spec) const {
  std::map<std::string, std::string> machines;
  for (const Use* use : uses) {
    if (MayRunOn(spec, use->machine_id)) machines[use->machine_id] = use->machine;
  }
  return machines;
}

std::map<std::string, std::string> PathAffinity::MachinesWithContent(
    const std::string& path, const v1::ServiceSpec& spec) const {
  std::map<std::string, std::string> machines;
  for (const ObservedMachine& machine : state_.machines) {
    if (machine.filled_paths.contains(path) && MayRunOn(spec, machine.id))
      machines[machine.id] = machine.name;
  }
  return machines;
}

std::map<std::string, std::string> PathAffinity::DataMachines(const v1::ServiceSpec& spec,
                                                              const std::string& path) const {
  if (IsGlobal(&spec)) return {};
  const bool reads_only = !MachinePaths(spec.container()).at(path);
  Uses writers;
  Uses own;
  Uses siblings;
  Uses other_projects;
  for (const Use& use : uses_) {
    if (!PathsOverlap(use.path, path)) continue;
    const bool sibling = use.project == desired_.project && use.service != spec.name();
    (use.project != desired_.project ? other_projects : sibling ? siblings : own).push_back(&use);
    if (reads_only && sibling && use.writable && IsCurrent(use, spec.name()) &&
        IsWithin(path, use.path) && FindMachine(use.machine_id) != nullptr &&
        FindMachine(use.machine_id)->available()) {
      writers.push_back(&use);
    }
  }
  // A reader follows the service that writes what it reads.
  if (auto machines = MachinesOfUses(writers, spec); !machines.empty()) return machines;
  std::map<std::string, std::string> filled = MachinesWithContent(path, spec);
  for (const Uses& uses : {MostRelevant(own, spec.name()), MostRelevant(siblings, spec.name())}) {
    if (uses.empty()) continue;
    if (auto machines = MachinesOfUses(uses, spec); !machines.empty()) return machines;
    // The data is on machines that the spec excludes. If an allowed machine has content, the user
    // has chosen that machine and copied the data there.
    if (!filled.empty()) return filled;
    std::map<std::string, std::string> excluded;
    for (const Use* use : uses) {
      if (!use->empty) excluded[use->machine_id] = use->machine;
    }
    if (!excluded.empty()) return excluded;
  }
  filled.merge(MachinesOfUses(other_projects, spec));
  return filled;
}

std::string PathAffinity::WhyDataMissing(const v1::ServiceSpec& spec,
                                         const ObservedMachine& machine) const {
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    const std::map<std::string, std::string> machines = DataMachines(spec, path);
    if (!machines.empty() && !machines.contains(machine.id))
      return absl::StrCat("lacks the data in ", path, ", which is on ", JoinMachineNames(machines));
  }
  return "";
}

std::set<std::string> PathAffinity::PathsUsedOn(const v1::ServiceSpec& spec,
                                                const std::string& machine_id) const {
  std::set<std::string> used;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    for (const Use& use : uses_) {
      if (use.machine_id == machine_id && PathsOverlap(use.path, path)) used.insert(use.path);
    }
  }
  return used;
}

std::map<std::string, std::set<std::string>> PathAffinity::MachinesByService(bool after) const {
  std::map<std::string, std::set<std::string>> positions;
  for (const Use& use : uses_) {
    if (after ? IsCurrent(use, "") : use.kind == kRunning)
      positions[use.service].insert(use.machine);
  }
  return positions;
}

absl::Status PathAffinity::CheckOneCopy(const v1::ServiceSpec& spec) const {
  if (IsGlobal(&spec) || spec.replicas() > 1) return absl::OkStatus();
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    Uses own;
    std::set<UseKind> kinds;
    for (const Use& use : uses_) {
      if (use.project != desired_.project || use.service != spec.name() || use.path != path)
        continue;
      kinds.insert(use.kind);
      if (use.kind == kPast && use.writable) own.push_back(&use);
    }
    const std::map<std::string, std::string> machines = MachinesOfUses(own, spec);
    if (machines.size() < 2 || kinds.contains(kRunning) || !kinds.contains(kPlanned)) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        spec.name(), " has written to ", path, " on ", JoinMachineNames(machines),
        "; say in x-machines which is meant, or have uc forget the other: uc volume rm ",
        QuotePathIfNeeded(path), " -m MACHINE"));
  }
  return absl::OkStatus();
}

absl::Status PathAffinity::Check() const {
  for (const auto& [name, service] : desired_.services) {
    if (service.spec != nullptr) UC_RETURN_IF_ERROR(CheckOneCopy(*service.spec));
  }
  auto before = MachinesByService(/*after=*/false);
  auto after = MachinesByService(/*after=*/true);
  for (const Use& writer : uses_) {
    if (!writer.writable || !IsCurrent(writer, "")) continue;
    for (const Use& other : uses_) {
      if (!IsCurrent(other, "") || !PathsOverlap(writer.path, other.path) ||
          !AreDisjoint(after[writer.service], after[other.service]) ||
          AreDisjoint(before[writer.service], before[other.service])) {
        continue;
      }
      return absl::FailedPreconditionError(
          absl::StrCat(writer.service, " would write to ", writer.path, " on ", writer.machine,
                       ", while ", other.service, " mounts ", other.path, " on ", other.machine,
                       "\nTo share that data, give both the same machine in x-machines",
                       "\nIf each machine has that path, write the mounts in the long form, with "
                       "`bind: {x-everywhere: true}`"));
    }
  }
  return absl::OkStatus();
}

}  // namespace uc::plan
