#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/containers/replicas/decision.h"
#include "machine/containers/replicas/verdicts.h"
#include "tests/sim/world.h"

namespace uc::sim {

// A replica on a simulated machine: the daemon's own state for it, and a model of its container.
struct Container {
  explicit Container(const v1::LocalReplica& record) : state(record) {}

  const v1::Replica& replica() const { return state.record.replica(); }
  bool running() const { return engine && engine->running; }
  bool has_been_ready() const { return !state.record.ready_run().empty(); }

  replicas::ReplicaState state;
  // The volume that the replica writes to, if any.
  std::string volume;
  // What Docker would report. Unset while the container does not exist.
  std::optional<docker::ContainerInfo> engine;
  // When the current run begins to pass its health check.
  absl::Time ready_at;
  bool has_crashed = false;
  // The driver's state, as in replicas::Controller.
  bool in_round = false;
  bool woken = false;
  int rounds = 0;
};

// The part of a machine that lasts from one schedule to the next.
struct MachineState {
  std::string id;
  std::string name;
  std::map<std::string, Container> containers;
  // The replicas that the machine sends traffic to.
  std::set<std::string> routes;
  // For each volume, the image that last started on it.
  std::map<std::string, std::string> volumes;
  int64_t fence = 0;
  int engine_instance = 0;
};

// A simulated machine. It follows the store with a lag, and drives the daemon's own replica policy
// (decision.h and verdicts.h) on simulated time. Only Docker and the programs in the containers are
// modelled.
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
  // Whether the daemon runs, and reaches the store and the other machines.
  bool connected() const { return up_ && !cut_off_; }
  bool ever_failed() const { return failures_ > 0; }
  // Goes up each time that the daemon dies.
  int incarnation() const { return incarnation_; }

  void Execute(const v1::MachineCommand& command, const Done& done);
  v1::MachineReply Report() const;
  // Catches up with the store, if the machine is connected.
  void Sync();

  // `on_lease_end` runs when the machine's lease ends: after some seconds away, or when a new
  // daemon starts.
  void Kill(bool containers_too, const std::function<void()>& on_lease_end);
  void CutOff(const std::function<void()>& on_lease_end);
  // Returns whether the machine had been away.
  bool Return(const std::function<void()>& on_lease_end);

 private:
  using Judge = std::function<replicas::Verdict(Container&)>;

  // A command that waits for its verdict.
  struct Waiter {
    std::string replica;
    Judge judge;
    Done done;
    absl::Time recheck_at = absl::InfiniteFuture();
  };

  // Waits for an unrouted replica, which now and then has a stream that stays open.
  void Drain(const v1::MachineCommand& command, const Done& done);
  Container* Find(const std::string& name);
  void AddContainer(const std::string& name, const v1::MachineCommand& command);
  Judge JudgeOf(const v1::MachineCommand& command, Container& container);
  Judge CheckJudge(const v1::MachineCommand& command);
  Judge MonitorJudge(const v1::MachineCommand& command, Container& container);
  void AnswerWaiters();
  void Disconnect(const std::function<void()>& on_lease_end);

  // The driver.
  void Wake(Container& container);
  void Follow(Container& container, const replicas::Observation& observed, replicas::Action action);
  void EndRound(Container& container, absl::Duration delay);
  replicas::Owners OwnersOf(const Container& joiner) const;
  void WakeJoiners(const Container& owner);
  bool IsBlocked(const Container& container) const;
  // Runs `work` that much later, unless the daemon has died or the replica is gone by then.
  void InDaemonAfter(absl::Duration delay, const Container& container,
                     const std::function<void(Container&)>& work);

  // The model of Docker.
  replicas::ActionResult Perform(Container& container, const replicas::Action& action);
  absl::Status Probe(const Container& container) const;
  void StartContainer(Container& container);
  void ExitAfter(absl::Duration delay, const Container& container, int code);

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
