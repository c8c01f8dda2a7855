// Serves the report from which `uc status` is made, and the metrics.
#include <map>
#include <optional>

#include "absl/time/clock.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/host/ports/ports.h"
#include "machine/operations/retention/pruner.h"
#include "machine/server/api/servers.h"
#include "machine/server/api/services.h"
#include "machine/server/control/listings.h"
#include "machine/server/control/report.h"
#include "machine/telemetry/metrics/metrics.h"
#include "machine/telemetry/metrics/page_server.h"
#include "machine/telemetry/webhooks/webhooks.h"
#include "proto/convert.h"
#include "uc/v1/monitor.grpc.pb.h"

namespace uc::api {
namespace {

constexpr absl::Duration kReportTimeout = absl::Seconds(3);
constexpr size_t kIngressesQueried = 3;

// The machines that get each query of a report.
struct ReportRecipients {
  std::vector<peers::Recipient> members;
  std::vector<peers::Recipient> active;
  // All ingresses have the same certificates, so asking a few of them is enough.
  std::vector<peers::Recipient> ingresses;
};

ReportRecipients ChooseReportRecipients(const store::ClusterView& view, const std::string& self) {
  ReportRecipients recipients = {.active = peers::AllRecipients(view, kReportTimeout)};
  std::multimap<int, peers::Recipient> ingresses;
  for (const auto& [id, row] : view.machines.rows) {
    const peers::Recipient& one =
        recipients.members.emplace_back(peers::RecipientFor(view, row.value, kReportTimeout));
    if (row.value.ingress()) ingresses.emplace(id == self ? 0 : view.IsLive(id) ? 1 : 2, one);
  }
  for (const auto& [rank, one] : ingresses) {
    if (recipients.ingresses.size() < kIngressesQueried) recipients.ingresses.push_back(one);
  }
  return recipients;
}

v1::ClusterReport GatherReport(const daemon::Member& member) {
  store::Mirror& mirror = member.mirror();
  const v1::Machine self = member.machine();
  const ReportRecipients recipients = mirror.Read(
      [&](const store::ClusterView& view) { return ChooseReportRecipients(view, self.id()); });
  bool synced = false;
  rollout::ClusterSnapshot snapshot;
  std::vector<v1::MachineReply> pings;
  std::vector<v1::MachineReply> disks;
  std::optional<v1::InspectIngressResponse> ingress;
  if (recipients.ingresses.empty()) ingress.emplace();

  TaskGroup queries;
  queries.Run([&](const Cancellation&) {
    synced = mirror.Read([](const store::ClusterView& view) { return view.connected; }) &&
             mirror.Sync().ok();
  });
  queries.Run(
      [&](const Cancellation&) { snapshot = rollout::TakeSnapshot(mirror, member.peers(), ""); });
  queries.Run([&](const Cancellation&) {
    v1::Query query;
    query.mutable_inspect_disks();
    disks = peers::Broadcast(member.peers(), recipients.active, query);
  });
  queries.Run([&](const Cancellation&) {
    v1::Query query;
    query.mutable_inspect_ingress();
    peers::Broadcast(member.peers(), recipients.ingresses, query,
                     [&](const v1::MachineReply& reply) {
                       if (reply.has_payload()) ingress = reply.payload().inspect_ingress();
                       return !ingress;
                     });
  });
  v1::Query ping;
  ping.mutable_ping();
  pings = peers::Broadcast(member.peers(), recipients.members, ping);
  queries.Wait();

  v1::ClusterReport report = mirror.Read(
      [&](const store::ClusterView& view) { return control::MakeReport(view, pings, snapshot); });
  *report.mutable_time() = ToProto(absl::Now());
  *report.mutable_machine() = self;
  report.mutable_machines()->set_quorum(synced);
  report.mutable_disks()->Add(disks.begin(), disks.end());
  report.set_webhooks_off(mirror.Read([](const store::ClusterView& view) {
    return webhooks::AreWebhooksOff(view) && !view.webhooks.rows.empty();
  }));
  report.set_certificates_known(ingress.has_value());
  if (ingress) *report.mutable_certificates() = ingress->certificates();
  return report;
}

// Implements the service Monitoring of monitor.proto.
class MonitorService final : public v1::Monitoring::Service {
 public:
  explicit MonitorService(daemon::Daemon& daemon) : daemon_(daemon) {}

  grpc::Status GetReport(grpc::ServerContext*, const v1::GetReportRequest*,
                         v1::ClusterReport* report) override {
    return control::RespondAsMember(daemon_, report, GatherReport);
  }

 private:
  daemon::Daemon& daemon_;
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
  std::string Metrics() {
    metrics::MetricsInputs inputs = {
        .machine = member_.machine(),
        .disks = member_.pruner().InspectDisks(),
        .ingress = member_.router().InspectIngress({}).value_or(v1::InspectIngressResponse()),
        .engine_up = member_.replicas().EngineStatus().ok()};
    for (replicas::ReplicaHost::LocalStatus& local : member_.replicas().List())
      inputs.statuses.push_back(std::move(local.status));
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
