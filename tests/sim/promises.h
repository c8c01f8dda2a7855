// What must hold in every schedule. A breach goes to World::Violate.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/sim/cluster.h"

namespace uc::sim {

class Promises {
 public:
  explicit Promises(World& world) : world_(world) {}

  // The rollout of `plan` has just been admitted.
  void Expect(Cluster& cluster, const v1::Deployment& deployment, const v1::Plan& plan);

  // Never two writers on a volume, no start on an empty volume in place of a full one, no old image
  // on newer data unasked, no job twice, and never two of a stop-first singleton.
  void BeforeStart(Cluster& cluster, const Machine& machine, const Container& container);
  // No reachable machine routes to it.
  void BeforeStop(Cluster& cluster, const Container& container);
  // No more ready replicas are taken down than the plan allows.
  void BeforeWrite(Cluster& cluster);
  void AfterWrite(Cluster& cluster);
  // The rollout has one of its endings, and what runs is what that says.
  void AtRest(Cluster& cluster);

 private:
  struct Allowance {
    bool global = false;
    // The fewer of the replicas before and after, and how many of those may be down at once.
    int replicas = 0;
    int down = 0;
  };

  // By service, the replicas that are routed and have been ready.
  std::map<std::string, std::set<std::string>> Serving(Cluster& cluster) const;
  void CheckRunning(Cluster& cluster);

  World& world_;
  std::map<std::string, Allowance> allowances_;
  std::map<std::string, std::set<std::string>> serving_;
  std::set<std::string> jobs_started_;
};

}  // namespace uc::sim
