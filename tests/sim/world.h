// The simulated world that the real planner and leader run in: a clock, a store and a random
// source.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "base/status.h"
#include "machine/cluster/store/view.h"

namespace uc::sim {

inline constexpr char kProject[] = "shop";

// Bugs that a test can plant in the system, to show that the simulation finds them.
enum class Bug {
  kNone,
  // Neither the store nor the machines reject a leader that has lost its lock.
  kMissingFence,
  // Machines confirm routes that they do not have yet.
  kEarlyConfirmation,
  // A plan lets a replica start before the one whose volume it needs has stopped.
  kEarlyStart,
  // A plan lets all replicas be unrouted at once.
  kEarlyUnroute,
};

// A single-threaded event loop with a simulated clock and store, so that a seed determines a whole
// run. A world with no pending events can be copied, to run many schedules from one starting point.
class World {
 public:
  // Schedules `action` to run after `delay`.
  void After(absl::Duration delay, std::function<void()> action);
  // Runs the next event. Returns false if no event is left.
  bool RunNext();

  bool OneIn(int n) { return random() % n == 0; }
  int Below(int n) { return static_cast<int>(random() % n); }
  absl::Duration Within(absl::Duration most) { return most * (1 + Below(1000)) / 1000; }

  // Applies the transaction to the store. Aborted if a guard does not hold.
  absl::Status Commit(const store::Transaction& transaction);
  template <typename Message>
  void Put(const store::KeyFor<Message>& key, const Message& message) {
    UC_CHECK(Commit({.puts = {codec.Put(key, message)}}).ok());
  }
  void Delete(const std::string& key);

  // Records that an invariant was violated. Only the first violation is kept.
  void ReportViolation(const std::string& what);

  const store::ClusterView& view() const { return view_; }
  absl::Time now() const { return now_; }
  const std::string& violation() const { return violation_; }

  store::Codec codec = store::Codec(std::string(32, 'k'));
  std::mt19937 random;
  Bug bug = Bug::kNone;
  // The images that never become ready, or that fail as jobs.
  std::set<std::string> broken;
  // The images whose containers exit soon after they become ready.
  std::set<std::string> crashing;
  // The services for which the user has allowed an undo to start the old image on newer data.
  std::set<std::string> released;

 private:
  struct Revisions {
    int64_t created = 0;
    int64_t changed = 0;
  };

  absl::Time now_ = absl::UnixEpoch();
  std::multimap<absl::Time, std::function<void()>> events_;
  store::ClusterView view_;
  std::map<std::string, Revisions> keys_;
  std::string violation_;
};

}  // namespace uc::sim
