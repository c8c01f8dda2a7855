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
struct Surroundings {
  Aws& aws;
  Cluster& cluster;
  // The watcher's name, which differs between watchers and between runs.
  std::string watcher;
  Timing timing;
  std::function<absl::Time()> now;
  // Runs a long call in the background.
  std::function<void(std::function<void()>)> spawn;
  std::function<void(const std::string&)> info;
  std::function<void(const std::string&)> warn;
};

// An exponential backoff, from 1 s to 20 s, between the tries of something that has failed.
struct Pause {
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
class Cases {
 public:
  explicit Cases(const Surroundings& world) : world_(world) {}

  // Reads the records from the cluster. Listing the machines costs a call to each of them, so they
  // are read only if `with_machines` is true or a record may need them.
  absl::Status Refresh(bool with_machines);
  // Add and Reconcile may be called only after a Refresh that has succeeded. Add stores a notice in
  // its instance's record. Reconcile takes the due steps of every record that no other watcher has
  // claimed.
  absl::Status Add(const Notice& notice);
  void Advance();

  // Cancels this watcher's drains and removals, and releases its records to the other watchers.
  void Release();

  // These return the instance's machine and record as last read, or null if there is none.
  const Machine* FindMachine(const std::string& instance) const;
  const Record* FindRecord(const std::string& instance) const;
  // Returns the lifecycle actions that still wait, in the records that this watcher has claimed.
  std::vector<Entry> OwnPending() const;
  // Returns whether any watcher has claimed a record.
  bool AnyAtWork() const;

 private:
  struct Job;

  // One instance's record, with what this watcher keeps about the instance in memory.
  struct Case {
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
    Step failed;
    Pause pause;
  };

  absl::Status Advance(const std::string& instance, Case& one);
  bool IsAnothers(const Case& one) const;
  // Claims, renews or releases a record that no other watcher has claimed, depending on `has_work`.
  // Returns whether this watcher now has the claim.
  absl::StatusOr<bool> Hold(const std::string& instance, Case& one, bool has_work);
  // Runs a short step on the calling thread. Drains and removals go through StartJob instead.
  absl::Status Take(const std::string& instance, Case& one, const Step& step);
  void Start(const Machine& machine, Case& one, const Step& step);
  absl::Status Collect(const std::string& instance, Case& one);
  void Fail(const std::string& instance, Case& one, const Step& step, const absl::Status& status);
  absl::Status Write(const std::string& instance, Case& one, Record record);
  std::string Label(const std::string& instance) const;

  const Surroundings& world_;
  // Both maps are keyed by instance id.
  std::map<std::string, Case> cases_;
  std::map<std::string, Machine> machines_;
  bool machines_are_fresh_ = false;
};

}  // namespace uc::aws
