// What a move has to do, from how things stand. A move that was cut off is surveyed like any other.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/operations/storage/inventory.h"

namespace uc {

struct MoveSurvey {
  v1::MovePlan ToPlan() const;

  // Its id is empty if every volume has arrived.
  Stock source;
  Stock target;
  // Those still on the source. Anonymous ones come first: no plan looks for them, so they must be
  // on the target before a named one draws their service there.
  std::vector<std::string> volumes;
  // Those that are on the target alone.
  std::vector<std::string> arrived;
  // By project: the services that use any of them. A project may have only jobs, which are not
  // here.
  std::map<std::string, std::set<std::string>> services;
  // Those of them whose placement rules the target out, each as SERVICE.PROJECT.
  std::set<std::string> barred;
  std::vector<std::string> warnings;
};

// An error says why the volume cannot go to that machine.
absl::StatusOr<MoveSurvey> SurveyMove(const ClusterView& view, const std::vector<Stock>& stocks,
                                      const v1::MoveVolumeRequest& request);

}  // namespace uc
