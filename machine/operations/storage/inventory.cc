#include "machine/operations/storage/inventory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "base/threads.h"
#include "proto/text.h"
#include "resolver/quote.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc::storage {
namespace {

using Task = v1::VolumeTask;

v1::VolumeInfo Describe(const MachineVolumes& machine, const docker::Engine::Volume& volume) {
  v1::VolumeInfo info;
  *info.mutable_volume() = volume;
  info.set_machine(machine.name);
  info.set_machine_id(machine.id);
  info.set_absence(machine.absence);
  return info;
}

absl::Status RequirePresent(const MachineVolumes& machine) {
  if (machine.absence.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(machine.name, " cannot be asked: ", machine.absence));
}

// Returns the volumes, and with `with_paths` also the host paths, that only the store attributes to
// the machine.
std::set<std::string> KnownOnlyToStore(const MachineVolumes& machine, bool with_paths) {
  std::set<std::string> names = with_paths ? machine.recorded_paths : std::set<std::string>();
  for (const std::string& volume : machine.recorded_volumes) {
    if (!machine.absence.empty() || (with_paths && machine.Find(volume) == nullptr))
      names.insert(volume);
  }
  return names;
}

}  // namespace

std::string KeptName(const std::string& volume, const char* why) {
  return absl::StrCat(volume.substr(0, 200), ".", why,
                      absl::FormatTime("-%Y%m%d-", absl::Now(), absl::UTCTimeZone()),
                      RandomId().substr(0, 6));
}

v1::VolumeTask MakeTask(Task::Kind kind, const std::string& volume) {
  Task task;
  task.set_kind(kind);
  task.mutable_volume()->set_name(volume);
  return task;
}

const docker::Engine::Volume* MachineVolumes::Find(const std::string& volume) const {
  const auto found = std::ranges::find(report.volumes(), volume, &docker::Engine::Volume::name);
  return found == report.volumes().end() ? nullptr : &*found;
}

bool MachineVolumes::Has(const std::string& volume) const {
  return absence.empty() ? Find(volume) != nullptr : recorded_volumes.contains(volume);
}

std::string MachineVolumes::MoveTargetOf(const std::string& volume) const {
  const auto& records = report.move_records();
  return records.contains(volume) ? records.at(volume).target_id() : "";
}

absl::StatusOr<const MachineVolumes*> FindMachineVolumes(
    const std::vector<MachineVolumes>& machines, const std::string& machine) {
  for (const auto field : {&MachineVolumes::id, &MachineVolumes::name}) {
    if (const auto found = std::ranges::find(machines, machine, field); found != machines.end())
      return &*found;
  }
  return absl::InvalidArgumentError("the cluster has no machine " + QuoteInput(machine));
}

std::vector<MachineVolumes> Inventory::ListMachineVolumes() const {
  std::map<std::string, MachineVolumes> by_id;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const auto& [id, row] : view.machines.rows) {
      const bool active = row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE;
      by_id[id] = {id, row.value.name(), active ? "" : "it is not an active member"};
    }
    const auto entry_for = [&](const auto& location) -> MachineVolumes& {
      const std::string& id = location.machine_id();
      // A new machine may have taken the name of one that was removed.
      const std::string& name =
          view.FindMachine(location.machine()) == nullptr ? location.machine() : id;
      return by_id.try_emplace(id, MachineVolumes{id, name, "it has been removed"}).first->second;
    };
    for (const auto& [key, row] : view.volume_locations.rows)
      entry_for(row.value).recorded_volumes.insert(row.value.volume());
    for (const auto& [key, row] : view.path_locations.rows)
      entry_for(row.value).recorded_paths.insert(row.value.path());
  });
  TaskGroup queries;
  for (auto& entry : by_id) {
    if (!entry.second.absence.empty()) continue;
    queries.Run([this, &machine_volumes = entry.second](const Cancellation&) {
      absl::StatusOr<v1::VolumeReport> report =
          run_task_(machine_volumes.id, MakeTask(Task::KIND_LIST, ""), {});
      if (report.ok()) {
        machine_volumes.report = *std::move(report);
      } else {
        machine_volumes.absence = ValidUtf8(report.status().message());
      }
    });
  }
  queries.Wait();
  std::vector<MachineVolumes> machines;
  machines.reserve(by_id.size());
  for (auto& [id, machine_volumes] : by_id) machines.push_back(std::move(machine_volumes));
  std::ranges::sort(machines, {}, &MachineVolumes::name);
  return machines;
}

absl::StatusOr<v1::VolumeReport> Inventory::Perform(const MachineVolumes& machine, const Task& task,
                                                    const volumes::TaskStreams& streams) const {
  UC_RETURN_IF_ERROR(RequirePresent(machine));
  absl::StatusOr<v1::VolumeReport> report =
      Annotate(run_task_(machine.id, task, streams), machine.name);
  // To a client, Unavailable would mean that it should try another connection.
  if (absl::IsUnavailable(report.status())) return absl::AbortedError(report.status().message());
  const bool makes = task.kind() == Task::KIND_CREATE || task.kind() == Task::KIND_IMPORT;
  if (report.ok() && makes && report->volumes().empty())
    return absl::InternalError(machine.name + " did not describe the volume that it made");
  return report;
}

absl::Status Inventory::WriteLocation(const std::string& volume, const MachineVolumes& machine,
                                      bool holds,
                                      const std::vector<store::Transaction::Guard>& locks) const {
  const std::string id = store::keys::VolumeLocationId(volume, machine.id);
  const auto edit = [&](const store::ClusterView& view, store::Transaction& write) {
    for (const store::Transaction::Guard& lock : locks) {
      if (view.ModRevision(lock.key) != lock.revision)
        return absl::AbortedError("the move has lost its lock");
    }
    v1::VolumeLocation location = view.volume_locations.Get(id);
    // A volume that moves keeps its owner.
    for (const auto& [key, other] : view.volume_locations.Under(volume + "/")) {
      if (!location.project().empty() || locks.empty()) break;
      location = other.value;
      location.clear_made();
    }
    location.set_volume(volume);
    location.set_machine_id(machine.id);
    location.set_machine(machine.name);
    write.guards = locks;
    if (holds)
      write.puts.push_back(mirror_.codec().Put(store::keys::kVolumeLocations + id, location));
    if (!holds) write.deletes.push_back({store::keys::kVolumeLocations + id});
    return absl::OkStatus();
  };
  return Annotate(mirror_.Update(edit), "recording where " + volume + " is");
}

absl::StatusOr<MachineVolumes> Inventory::Locate(const v1::VolumeName& name, bool may_make) const {
  UC_RETURN_IF_ERROR(ValidateVolumeName(name.volume()));
  std::vector<MachineVolumes> machines = ListMachineVolumes();
  if (!name.machine().empty()) {
    UC_ASSIGN_OR_RETURN(const MachineVolumes* named, FindMachineVolumes(machines, name.machine()));
    return *named;
  }
  const auto has = [&](const MachineVolumes& machine_volumes) {
    return machine_volumes.Has(name.volume());
  };
  if (!may_make || std::ranges::any_of(machines, has)) std::erase_if(machines, std::not_fn(has));
  if (machines.empty()) return absl::NotFoundError("no machine has the volume " + name.volume());
  if (machines.size() == 1) return machines.front();
  const auto add_name = [](std::string* text, const MachineVolumes& machine_volumes) {
    *text += machine_volumes.name;
  };
  return absl::InvalidArgumentError(absl::StrCat("say with -m which machine is meant for ",
                                                 name.volume(), ": ",
                                                 absl::StrJoin(machines, ", ", add_name)));
}

absl::StatusOr<v1::VolumeInfo> Inventory::Create(const v1::CreateVolumeRequest& request) const {
  UC_ASSIGN_OR_RETURN(const MachineVolumes machine, Locate(request.name(), /*may_make=*/true));
  Task task = MakeTask(Task::KIND_CREATE, request.name().volume());
  docker::Engine::Volume& wanted = *task.mutable_volume();
  wanted.set_driver(request.driver());
  *wanted.mutable_options() = request.options();
  *wanted.mutable_labels() = request.labels();
  UC_ASSIGN_OR_RETURN(const v1::VolumeReport report, Perform(machine, task));
  UC_RETURN_IF_ERROR(WriteLocation(wanted.name(), machine, true));
  const docker::Engine::Volume& made = report.volumes(0);
  const auto covers = [](const auto& all, const auto& some) {
    return std::ranges::all_of(some, [&](const auto& one) {
      return all.contains(one.first) && all.at(one.first) == one.second;
    });
  };
  if (machine.Has(wanted.name()) &&
      ((!wanted.driver().empty() && wanted.driver() != made.driver()) ||
       !covers(made.options(), wanted.options()) || !covers(made.labels(), wanted.labels()))) {
    return absl::AlreadyExistsError(
        absl::StrCat(machine.name, " has the volume ", wanted.name(),
                     " already, with another driver, options or labels"));
  }
  return Describe(machine, made);
}

absl::StatusOr<v1::FindVolumesResponse> Inventory::Find(
    const v1::FindVolumesRequest& request) const {
  const std::vector<MachineVolumes> machines = ListMachineVolumes();
  std::set<const MachineVolumes*> wanted;
  for (const std::string& machine : request.machines()) {
    UC_ASSIGN_OR_RETURN(const MachineVolumes* machine_volumes,
                        FindMachineVolumes(machines, machine));
    wanted.insert(machine_volumes);
  }
  v1::FindVolumesResponse response;
  for (const MachineVolumes& machine_volumes : machines) {
    if (!wanted.empty() && !wanted.contains(&machine_volumes)) continue;
    for (const docker::Engine::Volume& volume : machine_volumes.report.volumes()) {
      v1::VolumeInfo& info = *response.add_volumes() = Describe(machine_volumes, volume);
      const std::string target_id = machine_volumes.MoveTargetOf(volume.name());
      if (target_id.empty()) continue;
      info.set_moving_to(mirror_.Read(
          [&](const store::ClusterView& view) { return view.MachineName(target_id); }));
    }
    if (!machine_volumes.absence.empty())
      response.add_warnings(std::string(RequirePresent(machine_volumes).message()));
    for (const std::string& name : KnownOnlyToStore(machine_volumes, request.with_paths()))
      (*response.add_volumes() = Describe(machine_volumes, {})).mutable_volume()->set_name(name);
  }
  std::stable_sort(
      response.mutable_volumes()->pointer_begin(), response.mutable_volumes()->pointer_end(),
      [](const auto* a, const auto* b) { return a->volume().name() < b->volume().name(); });
  return response;
}

absl::StatusOr<v1::RemoveVolumeResponse> Inventory::Remove(
    const v1::RemoveVolumeRequest& request) const {
  const std::string& volume = request.name().volume();
  if (volume.starts_with('/')) return ForgetPath(request.name());
  UC_ASSIGN_OR_RETURN(const MachineVolumes machine, Locate(request.name(), /*may_make=*/false));
  v1::RemoveVolumeResponse response;
  response.set_forgotten(request.forget() && !machine.absence.empty());
  const absl::Status removed = response.forgotten()
                                   ? absl::NotFoundError("")
                                   : Perform(machine, MakeTask(Task::KIND_REMOVE, volume)).status();
  if (!absl::IsNotFound(removed)) UC_RETURN_IF_ERROR(removed);
  if (!removed.ok() && !machine.recorded_volumes.contains(volume))
    return absl::NotFoundError(absl::StrCat(machine.name, " has no volume ", volume));
  UC_RETURN_IF_ERROR(WriteLocation(volume, machine, false));
  return response;
}

absl::StatusOr<v1::RemoveVolumeResponse> Inventory::ForgetPath(const v1::VolumeName& name) const {
  const std::vector<MachineVolumes> machines = ListMachineVolumes();
  UC_ASSIGN_OR_RETURN(const MachineVolumes* machine, FindMachineVolumes(machines, name.machine()));
  const std::string& path = name.volume();
  if (!machine->recorded_paths.contains(path))
    return absl::NotFoundError(
        absl::StrCat("no service has mounted ", path, " on ", machine->name));
  UC_RETURN_IF_ERROR(mirror_.Update([&](const store::ClusterView& view, store::Transaction& write) {
    for (const auto& [id, row] : view.path_locations.Under(machine->id + "/")) {
      if (row.value.path() != path) continue;
      const v1::PathLocation& use = row.value;
      for (const auto& [replica, one] : view.ReplicasOf(use.project())) {
        if (one.value.service() != use.service() || one.value.machine_id() != machine->id) continue;
        const auto& spec =
            view.specs.Get(store::keys::SpecId(use.project(), one.value.revision(), use.service()));
        if (one.value.phase() == v1::Replica::PHASE_LEAVING ||
            !MachinePaths(spec.container()).contains(path))
          continue;
        return absl::FailedPreconditionError(absl::StrCat(
            path, " on ", machine->name, " is in use by ", replica, "; first: ",
            machine->absence.empty() ? absl::StrCat("uc rm ", use.service(), ".", use.project())
                                     : "uc machine rm " + machine->name));
      }
      write.deletes.push_back({store::keys::kPathLocations + id});
    }
    return absl::OkStatus();
  }));
  v1::RemoveVolumeResponse response;
  response.set_forgotten(true);
  return response;
}

absl::Status Inventory::Export(const v1::VolumeName& name, const volumes::ByteSink& sink) const {
  UC_ASSIGN_OR_RETURN(const MachineVolumes machine, Locate(name, /*may_make=*/false));
  UC_RETURN_IF_ERROR(RequirePresent(machine));
  if (!machine.Has(name.volume()))
    return absl::NotFoundError(absl::StrCat(machine.name, " has no volume ", name.volume()));
  return Perform(machine, MakeTask(Task::KIND_EXPORT, name.volume()), {.out = sink}).status();
}

absl::StatusOr<v1::VolumeInfo> Inventory::Import(const v1::VolumeName& name,
                                                 const volumes::ByteSource& source) const {
  UC_ASSIGN_OR_RETURN(const MachineVolumes machine, Locate(name, /*may_make=*/true));
  UC_ASSIGN_OR_RETURN(const v1::VolumeReport report,
                      Perform(machine, MakeTask(Task::KIND_IMPORT, name.volume()), {.in = source}));
  UC_RETURN_IF_ERROR(WriteLocation(name.volume(), machine, true));
  return Describe(machine, report.volumes(0));
}

}  // namespace uc::storage
