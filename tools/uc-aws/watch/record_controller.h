// Carries out the steps that the instances' records call for, and coordinates that work among the
// watchers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/uc-aws/watch/cluster.h"

namespace uc::aws {

// Everything that a watcher uses of the outside world. Tests pass fakes, a simulated clock and
// their own `spawn`.
struct WatcherDependencies {
  Aws& aws;
  Cluster& cluster;
  // The watcher's name, which differs between watchers and between runs.
  std::string watcher_name;
  Timing timing;
  std::function<absl::Time()> now;
  // Runs a long call in the background.
  std::function<void(std::function<void()>)> spawn;
  std::function<void(const std::string&)> info;
  std::function<void(const std::string&)> warn;
};

// An exponential backoff, from 1 s to 20 s, between the tries of something that has failed.
struct RetryBackoff {
  // Records a failure at `now`: doubles the pause, and sets `until` to its end.
  void Grow(absl::Time now);

  absl::Duration length;
  absl::Time until = absl::InfinitePast();
};

// Reconciles the record of each instance, by running the steps that NextStep returns. Any watcher
// may add notices to a record, but only one at a time claims it, and that watcher keeps rewriting
// the record to show that it is alive. Every step is safe to run twice, so a mistaken takeover does
// no harm.
//
// Not thread-safe. `deps` must outlive this object.
class RecordController {
 public:
  explicit RecordController(const WatcherDependencies& deps) : deps_(deps) {}

  // Reads the records from the cluster. Listing the machines costs a call to each of them, so they
  // are read only if `with_machines` is true or a record may need them.
  absl::Status Refresh(bool with_machines);
  // Add and Reconcile may be called only after a Refresh that has succeeded. Add stores a notice in
  // its instance's record. Reconcile takes the due steps of every record that no other watcher has
  // claimed.
  absl::Status Add(const Notice& notice);
  void Reconcile();

  // Cancels this watcher's drains and removals, and releases its records to the other watchers.
  void Release();

  // These return the instance's machine and record as last read, or null if there is none.
  const Machine* FindMachine(const std::string& instance) const;
  const Record* FindRecord(const std::string& instance) const;
  // Returns the lifecycle actions that still wait, in the records that this watcher has claimed.
  std::vector<Entry> ClaimedPendingActions() const;
  // Returns whether any watcher has claimed a record.
  bool AnyRecordClaimed() const;

 private:
  struct Job;

  // One instance's record, with what this watcher keeps about the instance in memory.
  struct InstanceState {
    Record record;
    uint64_t version = 0;
    // When this watcher last saw the record change. It uses its own clock, so clocks need not
    // agree.
    absl::Time changed_at;
    absl::Time down_since = absl::InfiniteFuture();
    // Whether the note is damaged or comes from another release. Such a note is left alone until a
    // new notice replaces it.
    bool unreadable = false;
    std::shared_ptr<Job> job;
    // The last step that failed. `backoff` delays the next try of that step.
    Step failed_step;
    RetryBackoff backoff;
  };

  absl::Status Reconcile(const std::string& instance, InstanceState& state);
  bool IsClaimedByAnother(const InstanceState& state) const;
  // Claims, renews or releases a record that no other watcher has claimed, depending on `has_work`.
  // Returns whether this watcher now has the claim.
  absl::StatusOr<bool> UpdateClaim(const std::string& instance, InstanceState& state,
                                   bool has_work);
  // Runs a short step on the calling thread. Drains and removals go through StartJob instead.
  absl::Status RunStep(const std::string& instance, InstanceState& state, const Step& step);
  void StartJob(const Machine& machine, InstanceState& state, const Step& step);
  absl::Status CollectJob(const std::string& instance, InstanceState& state);
  void HandleFailure(const std::string& instance, InstanceState& state, const Step& step,
                     const absl::Status& status);
  absl::Status WriteRecord(const std::string& instance, InstanceState& state, Record record);
  std::string LogPrefix(const std::string& instance) const;

  const WatcherDependencies& deps_;
  // Both maps are keyed by instance id.
  std::map<std::string, InstanceState> instances_;
  std::map<std::string, Machine> machines_;
  bool machines_are_fresh_ = false;
};

}  // namespace uc::aws
