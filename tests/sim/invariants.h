// The invariants that must hold in every schedule of the simulation.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/sim/cluster.h"

namespace uc::sim {

// Checks the invariants at each start, stop and write, and when the rollout has ended. It reports
// violations to World::ReportViolation.
class Invariants {
 public:
  explicit Invariants(World& world) : world_(world) {}

  // Works out how many replicas each service may have down. Call it when the rollout of `plan` has
  // been admitted.
  void OnAdmitted(Cluster& cluster, const v1::Deployment& deployment, const v1::Plan& plan);

  // Checks that a volume never has two writers, no container starts on an empty volume in place of
  // a full one, no old image starts on newer data without consent, no job runs twice, and a
  // stop-first singleton never runs twice.
  void BeforeStart(Cluster& cluster, const Machine& machine, const Container& container);
  // Checks that no connected machine that has a caller still routes to the container.
  void BeforeStop(Cluster& cluster, const Container& container);
  // BeforeWrite and AfterWrite check that a write takes down no more ready replicas than the plan
  // allows.
  void BeforeWrite(Cluster& cluster);
  void AfterWrite(Cluster& cluster);
  // Checks that the rollout has a valid outcome, and that the running containers match that
  // outcome.
  void AfterRollout(Cluster& cluster);

 private:
  struct Allowance {
    bool global = false;
    // The lesser of the numbers of replicas before and after the rollout.
    int replicas = 0;
    // How many of those replicas may be down at once.
    int down = 0;
    // After a paused scale-up, more replicas serve than the undo is to leave.
    int replicas_after_undo = 0;
  };

  // Returns for each service the replicas that are routed and have been ready.
  std::map<std::string, std::set<std::string>> Serving(Cluster& cluster) const;
  void CheckNoJoinerServes(Cluster& cluster, const Container& owner);
  void CheckRunning(Cluster& cluster);

  World& world_;
  std::map<std::string, Allowance> allowances_;
  std::map<std::string, std::set<std::string>> serving_;
  std::set<std::string> jobs_started_;
  std::set<std::string> services_started_;
};

}  // namespace uc::sim
