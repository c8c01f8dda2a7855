// The parts of Router that find out what the store does not know: whether a machine with no lease
// is alive, and whether programs on this machine itself call services.

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/jitter.h"
#include "base/log.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/ingress/router/router.h"

namespace uc::router {
namespace {

constexpr absl::Duration kHostCallerCheckInterval = absl::Seconds(1);
// The kernel remembers a closed connection for two minutes.
constexpr absl::Duration kFlowCheckInterval = absl::Seconds(30);

}  // namespace

absl::Duration Router::ProbeMachines() {
  std::set<std::string> urgent;
  bool calls_any = dns::Server::HasHostCaller(options_.folders);
  {
    const absl::MutexLock lock(&mutex_);
    calls_any = calls_any || unisolated_;
    urgent.swap(awaited_machines_);
  }
  const FailureDetector::Round round = mirror_.Read([&](const store::ClusterView& view) {
    return failure_detector_.NextRound(view, absl::Now(), urgent, calls_any);
  });
  if (round.delay > absl::ZeroDuration()) return Jitter(round.delay);

  v1::Query query;
  query.mutable_inspect_replicas();
  std::vector<process::ProbeResult> results;
  TaskGroup probing;
  if (!round.probes.empty()) {
    probing.Run([&](const Cancellation&) {
      results = process::ProbePorts(round.probes, FailureDetector::kTimeout);
    });
  }
  const std::vector<v1::MachineReply> replies = peers::Broadcast(peers_, round.machines, query);
  probing.Wait();
  ObservedStatuses observed = failure_detector_.RecordReplies(replies, results);
  bool changed = false;
  {
    const absl::MutexLock lock(&mutex_);
    // This machine's own statuses are always among them.
    changed = !observed.dead.empty() || !observed.statuses.empty() || !observed_.dead.empty() ||
              observed_.statuses.size() > 1;
    observed_ = std::move(observed);
  }
  if (changed) refresher_->Wake();
  return Jitter(failure_detector_.Pause());
}

bool Router::HasCallFromHost() const {
  const auto flows = options_.list_flows();
  const absl::MutexLock lock(&mutex_);
  return flows.ok() &&
         std::ranges::any_of(
             *flows, [&](const firewall::Flow& flow) ABSL_NO_THREAD_SAFETY_ANALYSIS {
               return routes::kServiceRange.Contains(flow.original_destination.address) &&
                      !routes_->networks.contains(flow.client.address);
             });
}

absl::Duration Router::PublishHostCaller() {
  const bool connected =
      mirror_.Read([](const store::ClusterView& view) { return view.connected; });
  if ((mirror_.asleep() || !connected) && absl::Now() >= next_flow_check_) {
    next_flow_check_ = absl::Now() + Jitter(kFlowCheckInterval);
    if (HasCallFromHost())
      LogIfError("noting a call to a service", dns::Server::NoteHostCaller(options_.folders));
  }
  const bool calls = dns::Server::HasHostCaller(options_.folders);
  const store::Key key = store::keys::kHostCallers + options_.machine_id;
  const auto is_outdated = [&](const store::ClusterView& view) {
    return view.connected && view.IsLive(options_.machine_id) &&
           calls != view.host_callers.rows.contains(options_.machine_id);
  };
  if (!mirror_.Read(is_outdated)) return kHostCallerCheckInterval;
  LogIfError("announcing that this machine calls services",
             mirror_.Update([&](const store::ClusterView& view, store::Transaction& write) {
               if (!is_outdated(view)) return absl::OkStatus();
               if (calls) {
                 write.puts.push_back(mirror_.codec().Put(key, v1::LeaseHolder()));
               } else {
                 write.deletes.push_back({key});
               }
               return absl::OkStatus();
             }));
  return kHostCallerCheckInterval;
}

}  // namespace uc::router
