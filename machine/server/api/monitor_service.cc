// Serves the report from which `uc status` is made, and the metrics.
#include "absl/time/clock.h"
#include "machine/host/ports/ports.h"
#include "machine/operations/retention/pruner.h"
#include "machine/server/api/servers.h"
#include "machine/server/api/services.h"
#include "machine/server/control/listings.h"
#include "machine/server/control/report.h"
#include "machine/server/daemon/cluster_report.h"
#include "machine/telemetry/metrics/metrics.h"
#include "machine/telemetry/metrics/page_server.h"
#include "uc/v1/monitor.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Monitoring of monitor.proto.
class MonitorService final : public DaemonService<v1::Monitoring::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status GetReport(grpc::ServerContext*, const v1::GetReportRequest*,
                         v1::ClusterReport* report) override {
    return RespondAsMember(report, daemon::GatherReport);
  }
};

// Serves /metrics and /targets over HTTP until it is destroyed. It asks no other machine, so a
// scrape costs the same in a cluster of any size.
class MetricsServer final : public daemon::Member::Server {
 public:
  MetricsServer(const daemon::Member& member, Ipv4Address address)
      : member_(member),
        counting_worker_([this](const Cancellation&) {
          member_.mirror().Read(
              [&](const store::ClusterView& view) { rollout_counter_.Count(view); });
          return absl::InfiniteDuration();
        }),
        changes_(member.mirror(), {store::keys::kAdmission}, [this] { counting_worker_.Wake(); }),
        server_(process::SocketAddress(address, ports::kMetricsPort),
                {{"/metrics",
                  {"text/plain; version=0.0.4; charset=utf-8", [this] { return Metrics(); }}},
                 {"/targets", {"application/json", [this] { return Targets(); }}}}) {}

 private:
  // Syncing only a mirror that sleeps spares the store a call for each scrape of the others.
  void SyncIfAsleep() const {
    if (member_.mirror().asleep()) control::TrySync(member_.mirror());
  }

  std::string Metrics() {
    SyncIfAsleep();
    metrics::MetricsInputs inputs = {
        .machine = member_.machine(),
        .disks = member_.pruner().InspectDisks(),
        .ingress = member_.router().InspectIngress({}).value_or(v1::InspectIngressResponse()),
        .traffic = member_.router().Traffic(),
        .engine_up = member_.replicas().EngineStatus().ok()};
    inputs.statuses = member_.replicas().Statuses();
    const std::string text = member_.mirror().Read([&](const store::ClusterView& view) {
      rollout::ClusterSnapshot snapshot = control::SnapshotFromStore(view);
      for (const v1::ReplicaStatus& status : inputs.statuses)
        snapshot.statuses[status.name()] = status;
      inputs.services = control::ListServices(view, snapshot, "");
      inputs.rollouts = rollout_counter_.Count(view);
      return metrics::FormatMetrics(view, inputs);
    });
    return text + metrics::FormatProcessMetrics();
  }

  std::string Targets() const {
    SyncIfAsleep();
    return member_.mirror().Read([](const store::ClusterView& view) {
      return metrics::FormatTargets(view, ports::kMetricsPort);
    });
  }

  const daemon::Member& member_;
  metrics::RolloutCounter rollout_counter_{absl::Now()};
  // Counts the ended rollouts at each admission too, because old records are dropped when a rollout
  // is admitted.
  Worker counting_worker_;
  store::Mirror::Subscription changes_;
  metrics::PageServer server_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeMonitorService(daemon::Daemon& daemon) {
  return std::make_unique<MonitorService>(daemon);
}

absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServeMetrics(const daemon::Member& member) {
  UC_ASSIGN_OR_RETURN(const Ipv4Prefix subnet, Ipv4Prefix::Parse(member.machine().subnet()));
  return std::make_unique<MetricsServer>(member, ports::MachineAddress(subnet));
}

}  // namespace uc::api
