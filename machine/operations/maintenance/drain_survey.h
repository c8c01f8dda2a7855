// Works out what a drain has to do from the cluster's current state, so an interrupted drain needs
// no special handling.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::maintenance {

// The replicas and volumes that are on a machine, sorted by whether a drain can move them.
struct DrainSurvey {
  // The relocations of the replicas that can move, by project. The first covers all services that
  // stay up meanwhile. Each stop-first service then has its own, so that another service's failure
  // does not stop it twice.
  std::map<std::string, std::vector<v1::Deployment>> relocations;
  // The replicas by name. `movable` holds those that can move, and any that an open or paused
  // rollout may yet bring back. `staying` holds those that cannot move, each with the reason.
  std::map<std::string, v1::DrainReport::Entry> movable;
  std::map<std::string, v1::DrainReport::Entry> staying;
  // The volumes that only this machine has or that its staying replicas use, and the named ones
  // among them that a move can take along.
  std::set<std::string> volumes;
  std::set<std::string> movable_volumes;
  // The projects whose open rollouts have a replica on the machine, or are about to.
  std::set<std::string> rolling_projects;
  // Whether the machine is up, without which no volume can move.
  bool live = false;
};

DrainSurvey SurveyDrain(const store::ClusterView& view, const std::string& machine_id);

// Computes DrainReport.down_on_shutdown for a report whose entries are filled in.
std::set<std::string> DownOnShutdown(const store::ClusterView& view, const std::string& machine_id,
                                     const v1::DrainReport& report);

// Returns the names of the machines on which every user of the volume could run, the best first. A
// machine that already has the volume comes first, then those with services that its users are tied
// to, then machines that are not spot instances, then the least loaded. Only the machines, claims
// and volumes of `observed` are used.
std::vector<std::string> CandidateMachinesFor(const store::ClusterView& view,
                                              plan::ClusterState observed,
                                              const std::string& volume,
                                              const std::string& leaving_id);

}  // namespace uc::maintenance
