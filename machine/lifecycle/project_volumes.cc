#include "machine/lifecycle/project_volumes.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/spelling.h"
#include "machine/replicas/container_config.h"
#include "machine/rollout/observe.h"
#include "resolver/quote.h"
#include "resolver/traits.h"

namespace uc {
namespace {

// What the store says of volumes, by their names.
struct Uses {
  std::set<std::string> current;
  // As the project's latest spec that has it says, whether or not that is still deployed.
  std::map<std::string, bool> external;
  // A service of another project, as NAME.PROJECT.
  std::map<std::string, std::string> stranger;
};

Uses ListUses(const ClusterView& view, const std::string& project) {
  Uses uses;
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    for (const v1::Mount& mount : row.value.container().mounts()) {
      if (mount.type() == v1::Mount::TYPE_VOLUME)
        uses.external[mount.source()] = mount.volume().external();
    }
  }
  for (const auto& [owner, head] : view.projects.rows) {
    for (const auto& [service, spec] : SpecsOf(view, owner, head.value)) {
      for (const std::string& volume : NamedVolumes(spec->container())) {
        if (owner == project) uses.current.insert(volume);
        if (owner != project) uses.stranger[volume] = absl::StrCat(service, ".", owner);
      }
    }
  }
  return uses;
}

std::string WhyKept(const v1::VolumeInfo& info, bool own, const Uses& uses,
                    const std::string& project) {
  const std::string& name = info.volume().name();
  if (uses.external.contains(name) && uses.external.at(name)) return "it is external";
  if (uses.stranger.contains(name)) return uses.stranger.at(name) + " uses it";
  for (const std::string& container : info.volume().used_by()) {
    if (!absl::StartsWith(container, project + ".")) return container + " uses it";
  }
  if (!info.moving_to().empty()) return "it is being moved";
  // Nobody can tell who made one whose machine is away.
  return own || !info.absence().empty() ? "" : "the project did not make it";
}

}  // namespace

absl::StatusOr<v1::ProjectVolumes> ListProjectVolumes(const ClusterView& view,
                                                      const v1::FindVolumesResponse& found,
                                                      const std::string& project) {
  if (!view.projects.rows.contains(project) && view.LastRollout(project) == nullptr) {
    std::vector<std::string> projects;
    for (const auto& [name, row] : view.projects.rows) projects.push_back(name);
    return absl::NotFoundError(
        absl::StrCat("there is no project ", QuoteInput(project), Suggestion(project, projects)));
  }
  const Uses uses = ListUses(view, project);
  v1::ProjectVolumes list;
  *list.mutable_warnings() = found.warnings();
  for (const v1::VolumeInfo& info : found.volumes()) {
    const std::string& name = info.volume().name();
    const auto& labels = info.volume().labels();
    // One that was imported, or made by hand, has no label.
    const bool own = labels.contains(kProjectLabel)
                         ? labels.at(kProjectLabel) == project
                         : uses.external.contains(name) && absl::StartsWith(name, project + "_");
    if (!own && !uses.current.contains(name)) continue;
    v1::ProjectVolumes::Entry& entry = *list.add_volumes();
    *entry.mutable_info() = info;
    entry.set_kept_because(WhyKept(info, own, uses, project));
  }
  return list;
}

}  // namespace uc
