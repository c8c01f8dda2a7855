// The simulated world that the real planner and leader run in: a clock, a store, and chance.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"

namespace uc::sim {

inline constexpr char kProject[] = "shop";

// Faults in the system itself, to show that the simulation finds them.
enum class Bug {
  kNone,
  // Neither the store nor the machines turn away a leader that has lost its lock.
  kMissingFence,
  // Machines confirm routes that they do not have yet.
  kEarlyConfirmation,
  // A plan lets a replica start before the one whose volume it needs has stopped.
  kEarlyStart,
  // A plan lets all replicas be unrouted at once.
  kEarlyUnroute,
};

// A value with no pending events can be copied, to run many schedules from one beginning.
class World {
 public:
  // Runs `action` that much later.
  void After(absl::Duration delay, std::function<void()> action);
  // False if nothing is left to happen.
  bool RunNext();

  bool OneIn(int n) { return random() % n == 0; }
  int Below(int n) { return static_cast<int>(random() % n); }
  absl::Duration Within(absl::Duration most) { return most * (1 + Below(1000)) / 1000; }

  // Aborted if a guard does not hold.
  absl::Status Commit(const Transaction& transaction);
  void Put(const std::string& key, const google::protobuf::MessageLite& message);
  void Delete(const std::string& key);

  // Notes that a promise was broken. The first one stands.
  void Violate(const std::string& what);

  const ClusterView& view() const { return view_; }
  absl::Time now() const { return now_; }
  const std::string& violation() const { return violation_; }

  Codec codec = Codec(std::string(32, 'k'));
  std::mt19937 random;
  Bug bug = Bug::kNone;
  // Images that never become ready, or as jobs fail; and images that end soon after they do.
  std::set<std::string> broken;
  std::set<std::string> crashing;
  // Services that the user has let an undo start on newer data.
  std::set<std::string> released;

 private:
  struct Revisions {
    int64_t created = 0;
    int64_t changed = 0;
  };

  absl::Time now_ = absl::UnixEpoch();
  std::multimap<absl::Time, std::function<void()>> events_;
  ClusterView view_;
  std::map<std::string, Revisions> keys_;
  std::string violation_;
};

}  // namespace uc::sim
