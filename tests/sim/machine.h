// A model of a machine: it obeys orders as peer.proto says, and follows the store with a lag.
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

struct Container {
  enum Goal { kRun, kStop, kRemove };

  v1::Replica replica;
  // The one that it writes to, if any.
  std::string volume;
  Goal goal = kRun;
  bool running = false;
  bool stopping = false;
  // In this life.
  bool has_been_ready = false;
  bool failed = false;
  // Of all its lives. It tells the events of one run from those of the next.
  int runs = 0;
  // Of a job that has ended.
  std::optional<v1::OrderResult> result;
};

// What outlives a schedule.
struct MachineState {
  std::string id;
  std::string name;
  std::map<std::string, Container> containers;
  // The replicas that it sends traffic to.
  std::set<std::string> routes;
  // For each volume, the image that last started on it.
  std::map<std::string, std::string> volumes;
  int64_t fence = 0;
};

class Machine {
 public:
  using Done = std::function<void(absl::StatusOr<v1::OrderResult>)>;

  struct Observers {
    std::function<void(const Machine&, const Container&)> before_start;
    std::function<void(const Machine&, const Container&)> before_stop;
  };

  Machine(World& world, MachineState state, const Observers& observers)
      : world_(world), observers_(observers), state_(std::move(state)) {}

  const MachineState& state() const { return state_; }
  const std::string& id() const { return state_.id; }
  // Whether its daemon runs, and reaches the store and the others.
  bool connected() const { return up_ && !cut_off_; }
  bool ever_failed() const { return failures_ > 0; }
  // Goes up when its daemon dies.
  int incarnation() const { return incarnation_; }

  void Obey(const v1::Order& order, const Done& done);
  v1::MachineReply Report() const;
  // Catches up with the store, if it can.
  void Sync();

  // `on_lease_end` runs when its lease does end: after some seconds away, or at a new start.
  void Kill(bool containers_too, const std::function<void()>& on_lease_end);
  void CutOff(const std::function<void()>& on_lease_end);
  // Returns whether it had been away.
  bool Return(const std::function<void()>& on_lease_end);

 private:
  struct Waiter {
    // Gives the answer, once there is one.
    std::function<std::optional<v1::OrderResult>()> poll;
    Done done;
  };

  std::function<std::optional<v1::OrderResult>()> Begin(const v1::Order& order);
  Container* Adopt(const std::string& name);
  void Vanish(const std::function<void()>& on_lease_end);
  void Tend();
  bool MayStart(const Container& container) const;
  void Start(Container& container);
  void Later(const Container& container, absl::Duration most,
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
