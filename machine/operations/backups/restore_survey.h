// Works out what a restore would do.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/operations/storage/inventory.h"
#include "uc/v1/backup.pb.h"

namespace uc::backups {

struct RestoreSurvey {
  v1::RestorePlan plan;
  storage::MachineVolumes target;
  // The machines outside the cluster that the store still takes to have one of the volumes.
  std::vector<storage::MachineVolumes> gone;
  // The services that use the volumes, by project.
  std::map<std::string, std::set<std::string>> services;
};

// `snapshots` is oldest first.
absl::StatusOr<RestoreSurvey> SurveyRestore(const store::ClusterView& view,
                                            const std::vector<storage::MachineVolumes>& machines,
                                            const std::vector<v1::Snapshot>& snapshots,
                                            const v1::RestoreBackupRequest& request);

}  // namespace uc::backups
