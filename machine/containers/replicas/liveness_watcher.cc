#include "machine/containers/replicas/liveness_watcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/log.h"
#include "machine/containers/replicas/freezer.h"
#include "machine/containers/replicas/readiness.h"
#include "resolver/probed_ports.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kLivenessInterval = absl::Seconds(2);
// How soon a problem that has been seen once is looked at again.
constexpr absl::Duration kLivenessRecheck = absl::Milliseconds(500);
constexpr absl::Duration kLivenessProbeTimeout = absl::Seconds(1);

LivenessFacts ReadProcessFacts(int pid) {
  if (pid == 0) return {};
  // The first line of the table is its heading.
  const std::string routes = ReadFile(absl::StrCat("/proc/", pid, "/net/route")).value_or("");
  const std::optional<Freezer> freezer = Freezer::Of(pid);
  return {.process = process::ProcessStat::Read(pid),
          .frozen = freezer && freezer->IsFrozen(),
          .has_route = std::ranges::count(routes, '\n') > 1};
}

}  // namespace

absl::Duration LivenessWatcher::Check(const std::vector<std::shared_ptr<Controller>>& controllers,
                                      const store::Mirror& mirror) {
  struct Watched {
    Controller* controller;
    LivenessTarget target;
    LivenessFacts facts;
  };
  std::vector<Watched> watched;
  std::vector<process::ProbeTarget> probes;
  for (const std::shared_ptr<Controller>& controller : controllers) {
    std::optional<LivenessTarget> target = controller->liveness_target();
    if (!target) continue;
    const v1::ReplicaStatus status = controller->status();
    // A deploy that changes only the ports updates the store's record, and not the machine's.
    mirror.Read([&](const store::ClusterView& view) {
      const v1::Replica* replica = view.replicas.Find(controller->name());
      if (replica != nullptr && target && target->endpoint)
        target->endpoint->ports = ProbedPorts(*replica, status);
    });
    watched.push_back({controller.get(), *target, ReadProcessFacts(target->pid)});
    if (target->endpoint && NeedsProbe(*target, watched.back().facts))
      probes.push_back(*target->endpoint);
    if (target->endpoint && !target->idle_ports.empty())
      probes.push_back({target->endpoint->address, target->idle_ports});
  }
  const std::vector<process::ProbeResult> results =
      process::ProbePorts(probes, kLivenessProbeTimeout);

  auto result = results.begin();
  auto before = std::exchange(trackers_, {});
  absl::Duration pause = kLivenessInterval;
  for (Watched& one : watched) {
    if (NeedsProbe(one.target, one.facts)) one.facts.probe = *result++;
    if (one.target.endpoint && !one.target.idle_ports.empty())
      LogIfError(one.controller->name(), one.controller->MarkOpen((result++)->open));
    const std::pair run(one.controller->name(), one.target.pid);
    LivenessTracker& tracker = trackers_[run] = std::move(before[run]);
    if (one.target.may_be_task && tracker.LooksForListener() && ListensOnAnyPort(one.target.pid))
      LogIfError(one.controller->name(), one.controller->MarkServer());
    if (const std::optional<std::string> problem = tracker.Record(one.target, one.facts)) {
      LogIfError(one.controller->name(), one.controller->SetProblem(one.target.pid, *problem));
    } else {
      pause = kLivenessRecheck;
    }
  }
  return pause;
}

}  // namespace uc::replicas
