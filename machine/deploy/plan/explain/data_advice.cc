#include "machine/deploy/plan/explain/data_advice.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/data_safety.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

// A volume or a host path, with the machines that hold it as pairs of id and name.
struct DataLocation {
  enum Kind { kNamed, kSlot, kPath };

  Kind kind;
  std::string name;
  std::map<std::string, std::string> holders;
};

std::vector<DataLocation> LocateData(const v1::ServiceSpec& spec, uint32_t slot,
                                     const Scheduler& scheduler) {
  const VolumeHolders& volumes = scheduler.state().volumes;
  std::vector<DataLocation> data;
  for (const std::string& volume : NamedVolumes(spec.container())) {
    if (volumes.contains(volume))
      data.push_back({DataLocation::kNamed, volume, volumes.at(volume)});
  }
  auto by_slot = SlotVolumesInUse(volumes, scheduler.desired().project, spec);
  for (const std::string& volume : by_slot[slot])
    data.push_back({DataLocation::kSlot, volume, volumes.at(volume)});
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    if (auto holders = scheduler.paths().DataMachines(spec, path); !holders.empty())
      data.push_back({DataLocation::kPath, path, std::move(holders)});
  }
  return data;
}

// Returns the command that gives up the service's data on the machine. Named volumes are included
// only with `named_too`. Empty if there is no such data.
std::string GiveUpDataCommand(const v1::ServiceSpec& spec, const std::string& machine_id,
                              const std::string& machine_name, const Scheduler& scheduler,
                              bool named_too) {
  const VolumeHolders& volumes = scheduler.state().volumes;
  std::vector<std::string> names;
  if (named_too) names = NamedVolumes(spec.container());
  for (const auto& [slot, own] : SlotVolumesInUse(volumes, scheduler.desired().project, spec))
    names.insert(names.end(), own.begin(), own.end());
  std::erase_if(names, [&](const std::string& volume) {
    return !volumes.contains(volume) || !volumes.at(volume).contains(machine_id);
  });
  for (const std::string& path : scheduler.paths().PathsUsedOn(spec, machine_id))
    names.push_back(QuotePathIfNeeded(path));
  if (names.empty()) return "";
  return absl::StrCat("uc volume rm ", absl::StrJoin(names, " "), " -m ", machine_name);
}

std::string AdviseOnStartingEmpty(const v1::ServiceSpec& spec, const DataLocation& data,
                                  const Scheduler& scheduler) {
  const auto& [id, name] = *data.holders.begin();
  const std::string forget = GiveUpDataCommand(spec, id, name, scheduler, /*named_too=*/false);
  if (forget.empty()) return "";
  const std::string remove =
      ReplicasOf(scheduler.state(), spec.name()).empty()
          ? ""
          : absl::StrCat("uc rm ", spec.name(), ".", scheduler.desired().project, " && ");
  return absl::StrCat("\nTo start afresh without that data: ", remove, forget);
}

}  // namespace

std::string AdviseOnLostMachine(const v1::ServiceSpec& spec, const std::string& machine_id,
                                const std::string& machine_name, const Scheduler& scheduler) {
  const std::string forget =
      GiveUpDataCommand(spec, machine_id, machine_name, scheduler, /*named_too=*/true);
  if (std::ranges::count(scheduler.state().machines, machine_id, &ObservedMachine::id) == 0) {
    return absl::StrCat("\nIts data is on ", machine_name,
                        ", which has been removed. To go on without that data: ", forget);
  }
  return absl::StrCat("\nIts data is on ", machine_name,
                      ": bring that machine back. If it is lost for good, go on without that "
                      "data: uc machine rm ",
                      machine_name, forget.empty() ? "" : " && ", forget);
}

std::string AdviseOnData(const v1::ServiceSpec& spec, uint32_t slot, const Scheduler& scheduler,
                         const Machines& allowed) {
  const std::vector<DataLocation> all = LocateData(spec, slot, scheduler);
  for (const DataLocation& data : all) {
    const auto answers = [&](const ObservedMachine& machine) {
      return machine.available() && data.holders.contains(machine.id);
    };
    if (std::ranges::any_of(scheduler.state().machines, answers)) continue;
    const auto& [id, name] = *data.holders.begin();
    return AdviseOnLostMachine(spec, id, name, scheduler);
  }
  // The advice is to gather the data on the machine that has most of it. Volumes weigh more than
  // paths.
  const auto share = [&](const ObservedMachine* machine) {
    size_t weight = 0;
    for (const DataLocation& data : all) {
      if (data.holders.contains(machine->id))
        weight += data.kind == DataLocation::kPath ? 1 : all.size();
    }
    return std::pair(machine->available(), weight);
  };
  const ObservedMachine& target = **std::ranges::max_element(allowed, {}, share);
  for (const DataLocation& data : all) {
    if (data.holders.contains(target.id)) continue;
    const v1::ServiceSpec* committed = CommittedSpec(scheduler.state(), spec.name());
    const bool barred =
        committed != nullptr && !WhyExcluded(committed->placement(), target).empty();
    const std::string move = absl::StrCat("\nTo take its data along: uc volume move ", data.name,
                                          " ", target.name, barred ? " --leave-stopped" : "");
    if (data.kind == DataLocation::kNamed) return move;
    if (data.kind == DataLocation::kSlot) {
      const bool unused = ReplicasOf(scheduler.state(), spec.name()).empty();
      return (unused ? move : "") + AdviseOnStartingEmpty(spec, data, scheduler);
    }
    const bool led_there = all.front().kind == DataLocation::kNamed;
    return absl::StrCat("\nTo take its data along, copy ", data.name, " to ", target.name,
                        led_there ? "" : ", and name only that machine in x-machines",
                        AdviseOnStartingEmpty(spec, data, scheduler));
  }
  const auto path = std::ranges::find(all, DataLocation::kPath, &DataLocation::kind);
  if (path == all.end()) return "";
  return absl::StrCat("\nIf each machine has ", path->name,
                      ", write its mount in the long form, with `bind: {x-everywhere: true}`");
}

}  // namespace uc::plan
