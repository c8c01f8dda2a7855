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

// Returns the ingresses to ask about certificates. All have the same ones, so a few are enough.
std::vector<peers::Recipient> ChooseIngresses(const store::ClusterView& view,
                                              const std::string& self) {
  std::multimap<int, peers::Recipient> ranked;
  for (const auto& [id, row] : view.machines.rows) {
    const int rank = id == self ? 0 : view.IsLive(id) ? 1 : 2;
    if (row.value.ingress())
      ranked.emplace(rank, peers::RecipientFor(view, row.value, kReportTimeout));
  }
  std::vector<peers::Recipient> ingresses;
  for (const auto& [rank, one] : ranked) {
    if (ingresses.size() < kIngressesQueried) ingresses.push_back(one);
  }
  return ingresses;
}

v1::ClusterReport GatherReport(const daemon::Member& member) {
  store::Mirror& mirror = member.mirror();
  const v1::Machine self = member.machine();
  const std::vector<peers::Recipient> active = mirror.Read(
      [](const store::ClusterView& view) { return peers::AllRecipients(view, kReportTimeout); });
  const std::vector<peers::Recipient> ingresses =
      mirror.Read([&](const store::ClusterView& view) { return ChooseIngresses(view, self.id()); });
  bool synced = false;
  rollout::ClusterSnapshot snapshot;
  std::vector<v1::MachineReply> disks;
  std::optional<v1::InspectIngressResponse> ingress;
  if (ingresses.empty()) ingress.emplace();

  TaskGroup queries;
  queries.Run([&](const Cancellation&) { synced = control::TrySync(mirror); });
  queries.Run(
      [&](const Cancellation&) { snapshot = rollout::TakeSnapshot(mirror, member.peers(), ""); });
  queries.Run([&](const Cancellation&) {
    v1::Query query;
    query.mutable_inspect_disks();
    disks = peers::Broadcast(member.peers(), active, query);
  });
  queries.Run([&](const Cancellation&) {
    v1::Query query;
    query.mutable_inspect_ingress();
    peers::Broadcast(member.peers(), ingresses, query, [&](const v1::MachineReply& reply) {
      if (reply.has_payload()) ingress = reply.payload().inspect_ingress();
      return !ingress;
    });
  });
  const std::vector<v1::MachineReply> pings = control::PingMachines(member);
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
class MonitorService final : public DaemonService<v1::Monitoring::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status GetReport(grpc::ServerContext*, const v1::GetReportRequest*,
                         v1::ClusterReport* report) override {
    return RespondAsMember(report, GatherReport);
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
