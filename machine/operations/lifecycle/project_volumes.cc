#include "machine/operations/lifecycle/project_volumes.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/spelling.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/deploy/rollout/observe.h"
#include "resolver/quote.h"
#include "resolver/traits.h"

namespace uc::lifecycle {
namespace {

// What the store says about the use of volumes, by their names.
struct VolumeUses {
  // The volumes that the project's committed services mount.
  std::set<std::string> current;
  // Whether each volume is external, according to the project's latest spec that mounts it,
  // deployed or not.
  std::map<std::string, bool> external;
  // A service of another project that mounts the volume, as NAME.PROJECT.
  std::map<std::string, std::string> foreign_user;
};

VolumeUses ListVolumeUses(const store::ClusterView& view, const std::string& project) {
  VolumeUses uses;
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    for (const v1::Mount& mount : row.value.container().mounts()) {
      if (mount.type() == v1::Mount::TYPE_VOLUME)
        uses.external[mount.source()] = mount.volume().external();
    }
  }
  for (const auto& [owner, head] : view.projects.rows) {
    for (const auto& [service, spec] : store::SpecsOf(view, owner, head.value)) {
      for (const std::string& volume : NamedVolumes(spec->container())) {
        if (owner == project) uses.current.insert(volume);
        if (owner != project) uses.foreign_user[volume] = absl::StrCat(service, ".", owner);
      }
    }
  }
  return uses;
}

std::string WhyKept(const v1::VolumeInfo& info, bool own, const VolumeUses& uses,
                    const std::string& project) {
  const std::string& name = info.volume().name();
  if (uses.external.contains(name) && uses.external.at(name)) return "it is external";
  if (uses.foreign_user.contains(name)) return uses.foreign_user.at(name) + " uses it";
  for (const std::string& container : info.volume().used_by()) {
    if (!absl::StartsWith(container, project + ".")) return container + " uses it";
  }
  if (!info.moving_to().empty()) return "it is being moved";
  // Nobody can tell who created a volume whose machine is away.
  return own || !info.absence().empty() ? "" : "the project did not make it";
}

// Returns the project's anonymous volumes that only the replicas' statuses mention, because a
// machine may go away before it has written a volume's location. A volume cannot be removed while a
// container has it, so a volume that is not in `found` is on a machine that gave no list.
std::vector<v1::VolumeInfo> UnlistedAnonymous(const store::ClusterView& view,
                                              const v1::FindVolumesResponse& found,
                                              const std::string& project) {
  if (found.warnings().empty()) return {};
  std::set<std::pair<std::string, std::string>> known;
  for (const v1::VolumeInfo& info : found.volumes())
    known.emplace(info.machine_id(), info.volume().name());
  std::vector<v1::VolumeInfo> unlisted;
  // A status stays as it is until its machine is back, even if the replica has been removed.
  const std::string prefix = project + ".";
  for (const auto& [machine_id, machine] : view.machines.rows) {
    for (const auto& [id, status] : view.statuses.Under(absl::StrCat(machine_id, "/", prefix))) {
      for (const std::string& volume : status.value.writable_volumes()) {
        if (!volume.starts_with(prefix) || !known.emplace(machine_id, volume).second) continue;
        v1::VolumeInfo& info = unlisted.emplace_back();
        info.mutable_volume()->set_name(volume);
        info.set_machine_id(machine_id);
        info.set_machine(machine.value.name());
        info.set_absence("its machine cannot be asked");
      }
    }
  }
  return unlisted;
}

}  // namespace

absl::StatusOr<v1::ProjectVolumes> ListProjectVolumes(const store::ClusterView& view,
                                                      const v1::FindVolumesResponse& found,
                                                      const std::string& project) {
  if (!view.projects.rows.contains(project) && view.LastRollout(project) == nullptr) {
    std::vector<std::string> projects;
    for (const auto& [name, row] : view.projects.rows) projects.push_back(name);
    return absl::NotFoundError(
        absl::StrCat("there is no project ", QuoteInput(project), DidYouMean(project, projects)));
  }
  const VolumeUses uses = ListVolumeUses(view, project);
  v1::ProjectVolumes list;
  *list.mutable_warnings() = found.warnings();
  for (const v1::VolumeInfo& info : found.volumes()) {
    const std::string& name = info.volume().name();
    const auto& labels = info.volume().labels();
    // A volume that was imported, or created by hand, has no label.
    const bool own = labels.contains(replicas::kProjectLabel)
                         ? labels.at(replicas::kProjectLabel) == project
                         : uses.external.contains(name) && absl::StartsWith(name, project + "_");
    const bool owned_on_absent_machine =
        !info.absence().empty() &&
        view.volume_locations.Get(store::keys::VolumeLocationId(name, info.machine_id()))
                .project() == project;
    if (!own && !owned_on_absent_machine && !uses.current.contains(name)) continue;
    v1::ProjectVolumes::Entry& entry = *list.add_volumes();
    *entry.mutable_info() = info;
    entry.set_kept_because(WhyKept(info, own, uses, project));
  }
  for (v1::VolumeInfo& info : UnlistedAnonymous(view, found, project))
    *list.add_volumes()->mutable_info() = std::move(info);
  return list;
}

}  // namespace uc::lifecycle
