#include "machine/containers/replicas/data_locations.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// The rows that the store lacks, by their keys.
struct MissingRows {
  std::map<store::Key<v1::VolumeLocation>, v1::VolumeLocation> volumes;
  std::map<store::Key<v1::PathLocation>, v1::PathLocation> paths;
};

void FindMissingRows(const store::ClusterView& view, const v1::Machine& machine,
                     const v1::LocalReplica& record, MissingRows& missing) {
  // A replica that the store has given up, as while this machine was away, no longer uses its data.
  const bool one_off = IsOneOff(record.replica()) && !record.has_sandbox();
  const v1::Replica& replica = one_off ? view.one_offs.Get(store::keys::StatusId(record.replica()))
                                       : view.replicas.Get(record.replica().name());
  if (replica.machine_id() != machine.id() || replica.phase() == v1::Replica::PHASE_LEAVING) return;
  const v1::ServiceSpec& spec =
      view.specs.Get(store::keys::SpecId(replica.project(), replica.revision(), replica.service()));
  const std::vector<std::string> named = NamedVolumes(spec.container());
  for (const std::string& volume : record.volumes()) {
    const std::string id = store::keys::VolumeLocationId(volume, machine.id());
    v1::VolumeLocation location = view.volume_locations.Get(id);
    if (location.made()) continue;
    location.set_volume(volume);
    location.set_machine_id(machine.id());
    location.set_machine(machine.name());
    if (location.project().empty()) location.set_project(replica.project());
    if (location.service().empty()) location.set_service(replica.service());
    location.set_anonymous(std::ranges::count(named, volume) == 0);
    location.set_made(true);
    missing.volumes[store::keys::kVolumeLocations + id] = location;
  }
  if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL) return;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    const std::string id =
        absl::StrCat(machine.id(), "/", replica.project(), "/", replica.service(), path);
    const v1::PathLocation* known = view.path_locations.Find(id);
    if (known != nullptr && (known->writable() || !writable)) continue;
    v1::PathLocation& location = missing.paths[store::keys::kPathLocations + id];
    location.set_path(path);
    location.set_machine_id(machine.id());
    location.set_machine(machine.name());
    location.set_project(replica.project());
    location.set_service(replica.service());
    location.set_writable(location.writable() || writable);
  }
}

}  // namespace

absl::Status RecordDataLocations(const store::Mirror& mirror,
                                 volumes::VolumeManager& volume_manager,
                                 const std::string& machine_id,
                                 const std::vector<std::shared_ptr<Controller>>& controllers) {
  for (const std::shared_ptr<Controller>& controller : controllers) {
    const v1::LocalReplica record = controller->record();
    MissingRows missing;
    store::Transaction write;
    mirror.Read([&](const store::ClusterView& view) {
      const v1::Machine* machine = view.machines.Find(machine_id);
      if (!view.connected || machine == nullptr) return;
      FindMissingRows(view, *machine, record, missing);
      // A late copy of the request must not bring back a location that the user has removed.
      const store::Key key = store::keys::kReplicas + controller->name();
      write.guards.push_back({key, store::Transaction::Guard::kChangedAt, view.ModRevision(key)});
    });
    for (const auto& [key, location] : missing.volumes) {
      // A stopped replica's volume may have been moved away.
      if (volume_manager.Find(location.volume()).ok())
        write.puts.push_back(mirror.codec().Put(key, location));
    }
    for (const auto& [key, location] : missing.paths)
      write.puts.push_back(mirror.codec().Put(key, location));
    if (write.puts.empty()) continue;
    // Aborted means that the replica has changed, and that change wakes the caller again.
    if (absl::Status written = mirror.Commit(write); !absl::IsAborted(written))
      UC_RETURN_IF_ERROR(written);
  }
  return absl::OkStatus();
}

}  // namespace uc::replicas
