#include "machine/deploy/plan/path_affinity.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/deploy/plan/fleet.h"
#include "resolver/traits.h"

namespace uc {
namespace {

bool PathsOverlap(const std::string& a, const std::string& b) {
  return IsWithin(a, b) || IsWithin(b, a);
}

bool RunsEverywhere(const v1::ServiceSpec* spec) {
  return spec != nullptr && spec->mode() == v1::ServiceSpec::MODE_GLOBAL;
}

bool AreApart(const std::set<std::string>& a, const std::set<std::string>& b) {
  return !a.empty() && !b.empty() && std::ranges::find_first_of(a, b) == a.end();
}

std::string JoinHomes(const std::map<std::string, std::string>& homes) {
  std::set<std::string> names;
  for (const auto& [id, name] : homes) names.insert(name);
  return absl::StrJoin(names, " and ");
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

std::string PathAsWord(const std::string& path) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/._-", c); };
  return std::ranges::all_of(path, plain) ? path : ShellQuote(path);
}

PathAffinity::PathAffinity(const ClusterState& state, const Aim& aim) : state_(state), aim_(aim) {
  for (const PathUse& use : state.paths) {
    if (!use.empty) uses_.push_back({use, kPast});
  }
  for (const auto& [service, replicas] : state.replicas) {
    if (RunsEverywhere(CommittedSpec(state, service))) continue;
    for (const ObservedReplica& one : replicas) {
      if (IsRetired(one.replica) || one.container->mounts().empty()) continue;
      if (const ObservedMachine* machine = FindMachine(one.replica.machine_id()))
        Add(service, *one.container, *machine, kRunning);
    }
  }
}

void PathAffinity::Add(const std::string& service, const v1::ContainerSpec& container,
                       const ObservedMachine& machine, Stage stage) {
  for (const auto& [path, writable] : MachinePaths(container)) {
    const bool empty = machine.absence.empty() && !machine.filled_paths.contains(path);
    uses_.push_back(
        {{path, machine.id, machine.name, aim_.project, service, writable, empty}, stage});
  }
}

void PathAffinity::NotePlaced(const v1::ServiceSpec& spec, const ObservedMachine& machine) {
  if (!RunsEverywhere(&spec)) Add(spec.name(), spec.container(), machine, kPlanned);
}

bool PathAffinity::IsCurrent(const Use& use, const std::string& service) const {
  return use.stage == kPlanned ||
         (use.stage == kRunning && (use.service == service || !released_.contains(use.service)));
}

PathAffinity::Uses PathAffinity::Strongest(const Uses& uses, const std::string& service) const {
  const auto rank = [&](const Use* use) {
    return std::tuple(IsCurrent(*use, service), use->writable && use->service != service);
  };
  if (uses.empty()) return {};
  const auto best = rank(*std::ranges::max_element(uses, {}, rank));
  Uses strongest = uses;
  std::erase_if(strongest, [&](const Use* use) { return rank(use) != best; });
  return strongest;
}

const ObservedMachine* PathAffinity::FindMachine(const std::string& id) const {
  const auto found = std::ranges::find(state_.machines, id, &ObservedMachine::id);
  return found == state_.machines.end() ? nullptr : &*found;
}

bool PathAffinity::Admits(const v1::ServiceSpec& spec, const std::string& machine_id) const {
  for (const std::string& volume : NamedVolumes(spec.container())) {
    const auto holders = state_.volumes.find(volume);
    if (holders != state_.volumes.end() && !holders->second.contains(machine_id)) return false;
  }
  const ObservedMachine* machine = FindMachine(machine_id);
  return machine == nullptr ? spec.placement().machines().empty()
                            : Exclusion(spec.placement(), *machine).empty();
}

std::map<std::string, std::string> PathAffinity::Admitted(const Uses& uses,
                                                          const v1::ServiceSpec& spec) const {
  std::map<std::string, std::string> homes;
  for (const Use* use : uses) {
    if (Admits(spec, use->machine_id)) homes[use->machine_id] = use->machine;
  }
  return homes;
}

std::map<std::string, std::string> PathAffinity::Filled(const std::string& path,
                                                        const v1::ServiceSpec& spec) const {
  std::map<std::string, std::string> homes;
  for (const ObservedMachine& machine : state_.machines) {
    if (machine.filled_paths.contains(path) && Admits(spec, machine.id))
      homes[machine.id] = machine.name;
  }
  return homes;
}

std::map<std::string, std::string> PathAffinity::Homes(const v1::ServiceSpec& spec,
                                                       const std::string& path) const {
  if (RunsEverywhere(&spec)) return {};
  const bool reads_only = !MachinePaths(spec.container()).at(path);
  Uses writers;
  Uses own;
  Uses siblings;
  Uses strangers;
  for (const Use& use : uses_) {
    if (!PathsOverlap(use.path, path)) continue;
    const bool sibling = use.project == aim_.project && use.service != spec.name();
    (use.project != aim_.project ? strangers : sibling ? siblings : own).push_back(&use);
    if (reads_only && sibling && use.writable && IsCurrent(use, spec.name()) &&
        IsWithin(path, use.path) && FindMachine(use.machine_id) != nullptr &&
        FindMachine(use.machine_id)->absence.empty()) {
      writers.push_back(&use);
    }
  }
  // A reader follows the service that writes what it reads.
  if (auto homes = Admitted(writers, spec); !homes.empty()) return homes;
  std::map<std::string, std::string> filled = Filled(path, spec);
  for (const Uses& uses : {Strongest(own, spec.name()), Strongest(siblings, spec.name())}) {
    if (uses.empty()) continue;
    if (auto homes = Admitted(uses, spec); !homes.empty()) return homes;
    // The data is on machines that the spec excludes. If an allowed machine has content, the user
    // has chosen that machine and copied the data there.
    if (!filled.empty()) return filled;
    std::map<std::string, std::string> excluded;
    for (const Use* use : uses) {
      if (!use->empty) excluded[use->machine_id] = use->machine;
    }
    if (!excluded.empty()) return excluded;
  }
  filled.merge(Admitted(strangers, spec));
  return filled;
}

std::string PathAffinity::Missing(const v1::ServiceSpec& spec,
                                  const ObservedMachine& machine) const {
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    const std::map<std::string, std::string> homes = Homes(spec, path);
    if (!homes.empty() && !homes.contains(machine.id))
      return absl::StrCat("lacks the data in ", path, ", which is on ", JoinHomes(homes));
  }
  return "";
}

std::set<std::string> PathAffinity::UsedOn(const v1::ServiceSpec& spec,
                                           const std::string& machine_id) const {
  std::set<std::string> used;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    for (const Use& use : uses_) {
      if (use.machine_id == machine_id && PathsOverlap(use.path, path)) used.insert(use.path);
    }
  }
  return used;
}

std::map<std::string, std::set<std::string>> PathAffinity::Positions(bool after) const {
  std::map<std::string, std::set<std::string>> positions;
  for (const Use& use : uses_) {
    if (after ? IsCurrent(use, "") : use.stage == kRunning)
      positions[use.service].insert(use.machine);
  }
  return positions;
}

absl::Status PathAffinity::CheckOneCopy(const v1::ServiceSpec& spec) const {
  if (RunsEverywhere(&spec) || spec.replicas() > 1) return absl::OkStatus();
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    Uses own;
    std::set<Stage> stages;
    for (const Use& use : uses_) {
      if (use.project != aim_.project || use.service != spec.name() || use.path != path) continue;
      stages.insert(use.stage);
      if (use.stage == kPast && use.writable) own.push_back(&use);
    }
    const std::map<std::string, std::string> homes = Admitted(own, spec);
    if (homes.size() < 2 || stages.contains(kRunning) || !stages.contains(kPlanned)) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        spec.name(), " has written to ", path, " on ", JoinHomes(homes),
        "; say in x-machines which is meant, or have uc forget the other: uc volume rm ",
        PathAsWord(path), " -m MACHINE"));
  }
  return absl::OkStatus();
}

absl::Status PathAffinity::Check() const {
  for (const auto& [name, service] : aim_.services) {
    if (service.spec != nullptr) UC_RETURN_IF_ERROR(CheckOneCopy(*service.spec));
  }
  auto before = Positions(/*after=*/false);
  auto after = Positions(/*after=*/true);
  for (const Use& writer : uses_) {
    if (!writer.writable || !IsCurrent(writer, "")) continue;
    for (const Use& other : uses_) {
      if (!IsCurrent(other, "") || !PathsOverlap(writer.path, other.path) ||
          !AreApart(after[writer.service], after[other.service]) ||
          AreApart(before[writer.service], before[other.service])) {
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

}  // namespace uc
