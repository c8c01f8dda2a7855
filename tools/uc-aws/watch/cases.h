// Carries the records forward. Any watcher adds notices to a record; one at a time works on it, and
// keeps writing it meanwhile. Every step is safe to run twice, so a wrong takeover does no harm.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/uc-aws/watch/cluster.h"

namespace uc::aws {

// The world, as one watcher has it.
struct Surroundings {
  Aws& aws;
  Cluster& cluster;
  // Differs between watchers, and between runs.
  std::string watcher;
  Timing timing;
  std::function<absl::Time()> now;
  // Runs a long call beside the caller.
  std::function<void(std::function<void()>)> spawn;
  std::function<void(const std::string&)> info;
  std::function<void(const std::string&)> warn;
};

// The pause before the next try of something that has failed.
struct Pause {
  void Grow(absl::Time now);

  absl::Duration length;
  absl::Time until = absl::InfinitePast();
};

class Cases {
 public:
  explicit Cases(const Surroundings& world) : world_(world) {}

  // Reads the records; and the machines, which costs a call to each, if they may be needed or
  // `with_machines`.
  absl::Status Refresh(bool with_machines);
  // These need a Refresh that has succeeded.
  absl::Status Add(const Notice& notice);
  void Advance();

  // Cancels this watcher's long calls, and frees its records for the others.
  void Release();

  // As last read. Null if there is none.
  const Machine* FindMachine(const std::string& instance) const;
  const Record* FindRecord(const std::string& instance) const;
  // The lifecycle actions that wait, in the records that this watcher works on.
  std::vector<Entry> OwnPending() const;
  bool AnyAtWork() const;

 private:
  struct Job;

  struct Case {
    Record record;
    uint64_t version = 0;
    // By this watcher's clock, so that clocks need not agree.
    absl::Time changed_at;
    absl::Time down_since = absl::InfiniteFuture();
    // Of another release, or damaged. It is left alone until a new notice replaces it.
    bool unreadable = false;
    std::shared_ptr<Job> job;
    Step failed;
    Pause pause;
  };

  absl::Status Advance(const std::string& instance, Case& one);
  bool IsAnothers(const Case& one) const;
  // Takes, renews or frees a record that is not another's. Returns whether this watcher has it now.
  absl::StatusOr<bool> Hold(const std::string& instance, Case& one, bool has_work);
  absl::Status Take(const std::string& instance, Case& one, const Step& step);
  void Start(const Machine& machine, Case& one, const Step& step);
  absl::Status Collect(const std::string& instance, Case& one);
  void Fail(const std::string& instance, Case& one, const Step& step, const absl::Status& status);
  absl::Status Write(const std::string& instance, Case& one, Record record);
  std::string Label(const std::string& instance) const;

  const Surroundings& world_;
  // Both by instance.
  std::map<std::string, Case> cases_;
  std::map<std::string, Machine> machines_;
  bool machines_are_fresh_ = false;
};

}  // namespace uc::aws
