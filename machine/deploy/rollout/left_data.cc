#include "machine/deploy/rollout/left_data.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "resolver/traits.h"

namespace uc::rollout {
namespace {

// Returns the volumes that the step's container may have written to.
std::set<std::string> VolumesWrittenBy(const v1::Step& step, const store::ClusterView& view) {
  const v1::Replica& replica = step.replica();
  std::set<std::string> volumes;
  const v1::ServiceSpec& spec =
      view.specs.Get(store::keys::SpecId(replica.project(), replica.revision(), replica.service()));
  for (const v1::Mount& mount : spec.container().mounts()) {
    if (HoldsData(mount) && std::ranges::count(step.volumes(), mount.source()) > 0)
      volumes.insert(mount.source());
  }
  const std::string own = SlotVolumePrefix(replica.project(), replica.service(), replica.slot());
  for (const auto& [id, row] : view.volume_locations.rows) {
    if (row.value.machine_id() == step.machine_id() && row.value.volume().starts_with(own))
      volumes.insert(row.value.volume());
  }
  return volumes;
}

// Returns the starts and jobs that have begun, of the services that the project does not have.
std::vector<const v1::Step*> FirstStarts(const Journal& journal, const store::ClusterView& view) {
  const auto& committed = view.projects.Get(journal.record.project()).services();
  std::vector<const v1::Step*> starts;
  for (const auto& [index, progress] : journal.progress) {
    const v1::Step& step = journal.steps.at(index);
    if ((step.kind() == v1::Step::KIND_START || step.kind() == v1::Step::KIND_RUN_JOB) &&
        !committed.contains(step.replica().service())) {
      starts.push_back(&step);
    }
  }
  return starts;
}

}  // namespace

LeftData DescribeLeftData(const Journal& journal, const store::ClusterView& view) {
  // By service, the phrases that name its data.
  std::map<std::string, std::set<std::string>> data;
  // By the machine's name, the volumes that the rollout has made.
  std::map<std::string, std::set<std::string>> made;
  for (const v1::Step* step : FirstStarts(journal, view)) {
    const std::string& service = step->replica().service();
    for (const std::string& volume : VolumesWrittenBy(*step, view)) {
      data[service].insert(absl::StrCat("the volume ", volume, " on ", step->machine()));
      if (std::ranges::count(step->existing_volumes(), volume) == 0)
        made[step->machine()].insert(volume);
    }
    for (const auto& [id, row] : view.path_locations.rows) {
      const v1::PathLocation& path = row.value;
      if (path.writable() && path.machine_id() == step->machine_id() &&
          path.project() == journal.record.project() && path.service() == service) {
        data[service].insert(absl::StrCat("the path ", path.path(), " on ", step->machine()));
      }
    }
  }
  LeftData left;
  for (const auto& [service, places] : data) {
    absl::StrAppend(&left.standing, "\n", service, " has left ", absl::StrJoin(places, ", "),
                    ". If it was setting up its data, that was cut short.");
  }
  for (const auto& [machine, volumes] : made) {
    absl::StrAppend(&left.advice, "To set up afresh, remove what this deploy made: uc volume rm ",
                    absl::StrJoin(volumes, " "), " -m ", machine, "\n");
  }
  return left;
}

}  // namespace uc::rollout
