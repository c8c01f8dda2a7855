#include "machine/telemetry/alerts/problem_watcher.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace uc::alerts {
namespace {

// A report asks every machine, so a large cluster is looked at less often.
constexpr absl::Duration kWatchInterval = absl::Seconds(15);
constexpr absl::Duration kWatchIntervalPerMachine = absl::Milliseconds(250);

}  // namespace

ProblemWatcher::ProblemWatcher(store::Mirror& mirror, std::string machine_id,
                               std::function<v1::ClusterReport()> gather_report)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      gather_report_(std::move(gather_report)),
      worker_([this](const Cancellation&) { return RunPass(); }) {}

absl::Duration ProblemWatcher::RunPass() {
  absl::Duration interval = kWatchInterval;
  v1::ProblemList open;
  int64_t revision = 0;
  const bool coordinates = mirror_.Read([&](const store::ClusterView& view) {
    interval = std::max(interval, kWatchIntervalPerMachine * view.machines.rows.size());
    open = view.problems.Get("");
    revision = view.problems.ModRevision("");
    return view.connected && view.IsCoordinator(machine_id_);
  });
  // A cluster that has just got a new coordinator is given time to settle.
  if (!std::exchange(was_coordinator_, coordinates) || !coordinates) {
    tracker_ = {};
    return interval;
  }
  const v1::ClusterReport report = gather_report_();
  // The loss of quorum is the QuorumAlarm's to tell.
  if (!report.machines().quorum()) return interval;
  const v1::ProblemList next = tracker_.Update(open, report);
  if (next.SerializeAsString() == open.SerializeAsString()) return interval;
  const absl::Status written = mirror_.Commit(
      {.guards = {{store::keys::kProblems, store::Transaction::Guard::kChangedAt, revision}},
       .puts = {mirror_.codec().Put(store::keys::kProblems, next)}});
  if (!absl::IsAborted(written)) LogIfError("recording the cluster's problems", written);
  return interval;
}

}  // namespace uc::alerts
