// Works out what a volume move has to do from the cluster's current state, so an interrupted move
// needs no special handling.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/operations/storage/inventory.h"

namespace uc::storage {

// The volumes and services that one move takes from its source to its target.
struct MoveSurvey {
  v1::MovePlan ToPlan() const;

  // The machine that the volumes leave. Its id is empty if every volume has arrived.
  MachineVolumes source;
  MachineVolumes target;
  // The volumes that are still on the source. Anonymous volumes come first: no plan looks for them,
  // so they must be on the target before a named volume draws their service there.
  std::vector<std::string> volumes;
  // The volumes that are on the target alone.
  std::vector<std::string> arrived;
  // The services that use any of the volumes, by project. Jobs are left out, so a project's set may
  // be empty.
  std::map<std::string, std::set<std::string>> services;
  // The services whose placement rules the target out, each as SERVICE.PROJECT.
  std::set<std::string> excluded_services;
  std::vector<std::string> warnings;
};

// Surveys the requested move. An error says why the volume cannot go to that machine.
absl::StatusOr<MoveSurvey> SurveyMove(const store::ClusterView& view,
                                      const std::vector<MachineVolumes>& machines,
                                      const v1::MoveVolumeRequest& request);

}  // namespace uc::storage
