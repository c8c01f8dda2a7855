// Machines and leaders in one World, with a network that loses, delays and repeats. It stands where
// Deployer and LeadRollout do in a daemon, around the same planner, journal and Leader.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "machine/deploy/rollout/leader.h"
#include "machine/deploy/rollout/steering.h"
#include "tests/sim/machine.h"

namespace uc::sim {

class Cluster {
 public:
  struct Hooks {
    Machine::Observers machines;
    // Around each write of a leader's that the store takes.
    std::function<void()> before_write;
    std::function<void()> after_write;
  };

  Cluster(World& world, const std::vector<MachineState>& machines, Hooks hooks);

  std::deque<Machine>& machines() { return machines_; }
  // The one that holds the project's lock. Null if none does.
  Machine* leader();

  // Plans the deployment on a machine that can, and starts its rollout.
  absl::StatusOr<v1::Plan> Deploy(const v1::Deployment& deployment);
  absl::Status SteerRollout(Steer steer, const v1::SteerRolloutRequest& request = {});

  // Until it returns, which it does by itself after `absence`.
  void Kill(Machine& machine, bool containers_too, absl::Duration absence);
  void CutOff(Machine& machine, absl::Duration absence);

  // Whether messages get lost, delayed and repeated.
  bool unreliable = false;

 private:
  struct Lead {
    Machine& machine;
    int incarnation;
    Leader leader;
    std::vector<Leader::Reply> inbox;
    std::deque<Transaction> writes;
    bool busy = false;
    bool over = false;
    absl::Time timer = absl::InfiniteFuture();
  };
  using LeadRef = std::shared_ptr<Lead>;

  Machine* PickConnected();
  Census TakeCensus() const;
  std::function<void()> ReleaseLockOf(const Machine& machine);
  void ReturnLater(Machine& machine, absl::Duration absence);
  void Adopt();
  void BeginLeading(Machine& machine);
  bool IsAlive(const Lead& lead) const;
  void Turn(const LeadRef& lead);
  void WriteNext(const LeadRef& lead);
  absl::Status Write(const Transaction& transaction);
  void Send(const LeadRef& lead, const Leader::Call& call);
  void Resign(Lead& lead);
  absl::Duration Latency();

  World& world_;
  const Hooks hooks_;
  std::deque<Machine> machines_;
  // The latest.
  LeadRef lead_;
};

}  // namespace uc::sim
