#pragma once

#include <functional>
#include <string>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::tasks {

// Chooses the machine for a run of a job. It may block.
using Placer = std::function<absl::StatusOr<v1::OneOffPlace>(const v1::TaskName&)>;

// The result of one look at all tasks.
struct SchedulerPass {
  // Each write is guarded, so the transaction fails if the view was out of date.
  store::Transaction writes;
  absl::Time next = absl::InfiniteFuture();
};

// Works out the writes that bring the tasks up to `now`. `read` calls its argument with the view.
// Runs that need no particular machine go to `machine_id`.
SchedulerPass PlanPass(
    const std::function<void(const std::function<void(const store::ClusterView&)>&)>& read,
    const store::Codec& codec, const Placer& place, const std::string& machine_id, absl::Time now);

// Adds the runs that are due, and gives them machines. Every machine has a scheduler, and the
// coordinator's does the work, on a thread of its own. The mirror must outlive it.
class Scheduler {
 public:
  // `make_placer` is called for each pass, so a placer may keep what it has learnt of the machines.
  Scheduler(store::Mirror& mirror, std::string machine_id, std::function<Placer()> make_placer);

 private:
  absl::Duration RunPass(const Cancellation& stopping);

  store::Mirror& mirror_;
  const std::string machine_id_;
  const std::function<Placer()> make_placer_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::tasks
