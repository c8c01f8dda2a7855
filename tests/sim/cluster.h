// The simulated cluster, which runs the real planner, journal and Leader.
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

// The machines and rollout leaders of one World, joined by a network that can lose, delay and
// repeat messages. It takes the place that Deployer and LeadRollout have in a daemon. The world
// must outlive it.
class Cluster {
 public:
  struct Hooks {
    Machine::Observers machines;
    // `before_write` runs before each write of a leader, and `after_write` after each that the
    // store accepts.
    std::function<void()> before_write;
    std::function<void()> after_write;
  };

  Cluster(World& world, const std::vector<MachineState>& machines, Hooks hooks);

  std::deque<Machine>& machines() { return machines_; }
  // Returns the machine that holds the project's lock, or null if none does.
  Machine* leader();
  // Returns what the current leader knows of its steps, and has not written yet.
  const std::vector<v1::StepProgress>& unwritten_progress() const {
    return leadership_->leader.unwritten_progress();
  }

  // Plans the deployment, and starts its rollout on a connected machine.
  absl::StatusOr<v1::Plan> Deploy(const v1::Deployment& deployment);
  absl::Status SteerRollout(rollout::SteerAction action,
                            const v1::SteerRolloutRequest& request = {});

  // Kill and CutOff take a machine away. The machine returns by itself after `absence`.
  void Kill(Machine& machine, bool containers_too, absl::Duration absence);
  void CutOff(Machine& machine, absl::Duration absence);

  // Whether messages get lost, delayed and repeated.
  bool unreliable = false;

 private:
  // One machine's time as the leader, from taking the lock until it resigns or its daemon dies.
  struct Leadership {
    Leadership(Machine& leading, const World& world, const store::Transaction::Guard& lock)
        : machine(leading),
          incarnation(leading.incarnation()),
          leader(world.view(), *world.view().LastRollout(kProject), world.codec, lock) {}

    Machine& machine;
    int incarnation;
    rollout::Leader leader;
    std::vector<rollout::Leader::Reply> inbox;
    std::deque<store::Transaction> writes;
    bool busy = false;
    bool over = false;
    absl::Time timer = absl::InfiniteFuture();
  };
  using LeadershipRef = std::shared_ptr<Leadership>;

  Machine* PickConnected();
  rollout::ClusterSnapshot TakeSnapshot() const;
  std::function<void()> ReleaseLockOf(const Machine& machine);
  void ReturnLater(Machine& machine, absl::Duration absence);
  // Has a connected machine lead the rollout, if the rollout is open and has no leader.
  void TakeOverIfLeaderless();
  void BeginLeading(Machine& machine);
  bool IsAlive(const Leadership& leadership) const;
  void AdvanceLeader(const LeadershipRef& leadership);
  void WriteNext(const LeadershipRef& leadership);
  absl::Status Write(const store::Transaction& transaction);
  void Send(const LeadershipRef& leadership, const rollout::Leader::Call& call);
  void Resign(Leadership& leadership);
  absl::Duration Latency();

  World& world_;
  const Hooks hooks_;
  std::deque<Machine> machines_;
  // The latest leader.
  LeadershipRef leadership_;
};

}  // namespace uc::sim
