// The simulation's model of a machine and its containers.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/sim/world.h"
#include "uc/v1/peer.pb.h"

namespace uc::sim {

// A replica's container on a simulated machine.
struct Container {
  enum Goal { kRun, kStop, kRemove };

  v1::Replica replica;
  // The volume that the container writes to. Empty if there is none.
  std::string volume;
  Goal goal = kRun;
  bool running = false;
  bool stopping = false;
  // `has_been_ready` and `failed` describe the replica's current generation.
  bool has_been_ready = false;
  bool failed = false;
  // A counter that changes with each run, over all generations. It tells the events of one run from
  // those of the next.
  int runs = 0;
  // The result of a job that has ended.
  std::optional<v1::CommandResult> result;
};

// The part of a machine that is carried over from one schedule to the next.
struct MachineState {
  std::string id;
  std::string name;
  std::map<std::string, Container> containers;
  // The replicas that the machine sends traffic to.
  std::set<std::string> routes;
  // For each volume, the image that last started on it.
  std::map<std::string, std::string> volumes;
  int64_t fence = 0;
};

// A simulated machine. It executes commands as peer.proto says, and follows the store with a lag.
// The world and the observers must outlive it.
class Machine {
 public:
  using Done = std::function<void(absl::StatusOr<v1::CommandResult>)>;

  struct Observers {
    std::function<void(const Machine&, const Container&)> before_start;
    std::function<void(const Machine&, const Container&)> before_stop;
  };

  Machine(World& world, MachineState state, const Observers& observers)
      : world_(world), observers_(observers), state_(std::move(state)) {}

  const MachineState& state() const { return state_; }
  const std::string& id() const { return state_.id; }
  // Returns whether the machine's daemon runs, and reaches the store and the other machines.
  bool connected() const { return up_ && !cut_off_; }
  bool ever_failed() const { return failures_ > 0; }
  // Returns a number that goes up each time the daemon dies.
  int incarnation() const { return incarnation_; }

  void Execute(const v1::MachineCommand& command, const Done& done);
  v1::MachineReply Report() const;
  // Catches up with the store, if the machine is connected.
  void Sync();

  // `on_lease_end` runs when the machine's lease ends: after some seconds away, or when a new
  // daemon starts.
  void Kill(bool containers_too, const std::function<void()>& on_lease_end);
  void CutOff(const std::function<void()>& on_lease_end);
  // Brings the machine back. Returns whether it had been away.
  bool Return(const std::function<void()>& on_lease_end);

 private:
  struct Waiter {
    // Returns the command's result, once there is one.
    std::function<std::optional<v1::CommandResult>()> poll;
    Done done;
  };

  std::function<std::optional<v1::CommandResult>()> BeginCommand(const v1::MachineCommand& command);
  Container* EnsureContainer(const std::string& name);
  void Disconnect(const std::function<void()>& on_lease_end);
  void Reconcile();
  bool MayStart(const Container& container) const;
  void Start(Container& container);
  // Applies `change` after a random delay of up to `most`, unless the container's run is over by
  // then.
  void ChangeLater(const Container& container, absl::Duration most,
                   const std::function<void(Container&)>& change);

  World& world_;
  const Observers& observers_;
  MachineState state_;
  bool up_ = true;
  bool cut_off_ = false;
  bool lost_lease_ = false;
  int failures_ = 0;
  int incarnation_ = 0;
  std::list<Waiter> waiters_;
};

}  // namespace uc::sim
