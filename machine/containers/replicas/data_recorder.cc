#include "machine/containers/replicas/data_recorder.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "resolver/traits.h"

namespace uc {
namespace {

// The rows that the store lacks, by their keys.
struct MissingRows {
  std::map<std::string, v1::Holding> volumes;
  std::map<std::string, v1::PathHolding> paths;
};

void FindMissingRows(const ClusterView& view, const v1::Machine& machine,
                     const v1::LocalReplica& record, MissingRows& missing) {
  // A replica that the store has given up, as while this machine was away, no longer uses its data.
  const v1::Replica& replica = view.replicas.Get(record.replica().name());
  if (replica.machine_id() != machine.id() || replica.phase() == v1::Replica::PHASE_LEAVING) return;
  const v1::ServiceSpec& spec =
      view.specs.Get(keys::SpecId(replica.project(), replica.revision(), replica.service()));
  const std::vector<std::string> named = NamedVolumes(spec.container());
  for (const std::string& volume : record.volumes()) {
    const std::string id = keys::HoldingId(volume, machine.id());
    v1::Holding holding = view.holdings.Get(id);
    if (holding.made()) continue;
    holding.set_volume(volume);
    holding.set_machine_id(machine.id());
    holding.set_machine(machine.name());
    if (holding.project().empty()) holding.set_project(replica.project());
    if (holding.service().empty()) holding.set_service(replica.service());
    holding.set_anonymous(std::ranges::count(named, volume) == 0);
    holding.set_made(true);
    missing.volumes[keys::kHoldings + id] = holding;
  }
  if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL) return;
  for (const auto& [path, writable] : MachinePaths(spec.container())) {
    const std::string id =
        absl::StrCat(machine.id(), "/", replica.project(), "/", replica.service(), path);
    const v1::PathHolding* known = view.paths.Find(id);
    if (known != nullptr && (known->writable() || !writable)) continue;
    v1::PathHolding& holding = missing.paths[keys::kPaths + id];
    holding.set_path(path);
    holding.set_machine_id(machine.id());
    holding.set_machine(machine.name());
    holding.set_project(replica.project());
    holding.set_service(replica.service());
    holding.set_writable(holding.writable() || writable);
  }
}

}  // namespace

absl::Status RecordData(const Mirror& mirror, Depot& depot, const std::string& machine_id,
                        const std::vector<std::shared_ptr<Keeper>>& keepers) {
  for (const std::shared_ptr<Keeper>& keeper : keepers) {
    const v1::LocalReplica record = keeper->record();
    MissingRows missing;
    Transaction write;
    mirror.Read([&](const ClusterView& view) {
      const v1::Machine* machine = view.machines.Find(machine_id);
      if (!view.connected || machine == nullptr) return;
      FindMissingRows(view, *machine, record, missing);
      // A late copy of the request must not bring back a location that the user has removed.
      const std::string key = keys::kReplicas + keeper->name();
      write.guards.push_back({key, Transaction::Guard::kChangedAt, view.ModRevision(key)});
    });
    for (const auto& [key, holding] : missing.volumes) {
      // A stopped replica's volume may have been moved away.
      if (depot.Find(holding.volume()).ok()) write.puts.push_back(mirror.codec().Put(key, holding));
    }
    for (const auto& [key, holding] : missing.paths)
      write.puts.push_back(mirror.codec().Put(key, holding));
    if (write.puts.empty()) continue;
    // Aborted means that the replica has changed, and that change wakes the caller again.
    if (absl::Status written = mirror.Commit(write); !absl::IsAborted(written))
      UC_RETURN_IF_ERROR(written);
  }
  return absl::OkStatus();
}

}  // namespace uc
