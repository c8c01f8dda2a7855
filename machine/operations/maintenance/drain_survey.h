// What a drain has to do, from how things stand. One that was cut off is surveyed like any other.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/upkeep.pb.h"

namespace uc {

struct DrainSurvey {
  // By project, the relocations of those that can move: first of all that stay up meanwhile, and
  // then one for each stop-first service, so that another's failure does not stop it twice.
  std::map<std::string, std::vector<v1::Deployment>> relocations;
  // By name: those replicas, with any that an open or paused rollout may yet bring back; and those
  // that stay, each with why.
  std::map<std::string, v1::DrainReport::Entry> free;
  std::map<std::string, v1::DrainReport::Entry> tied;
  // The named volumes that only this machine has, and those of them that a move can take along.
  std::set<std::string> volumes;
  std::set<std::string> portable;
  // The projects whose open rollouts have a replica there, or are about to.
  std::set<std::string> rolling;
  // Whether the machine is up, without which no volume can move.
  bool live = false;
};

DrainSurvey SurveyDrain(const ClusterView& view, const std::string& machine_id);

// As DrainReport.down_on_shutdown, for a report that has its entries.
std::set<std::string> DownOnShutdown(const ClusterView& view, const std::string& machine_id,
                                     const v1::DrainReport& report);

// The machines that every user of the volume could run on, the best first: one that has it already,
// then those that are not spot, by load. Of `observed` it uses the machines, claims and volumes.
std::vector<std::string> HomesFor(const ClusterView& view, ClusterState observed,
                                  const std::string& volume, const std::string& leaving_id);

}  // namespace uc
