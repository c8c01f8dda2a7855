#include "machine/server/daemon/cluster_report.h"

#include <map>
#include <optional>

#include "absl/time/clock.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/operations/tasks/task_calls.h"
#include "machine/server/control/report.h"
#include "machine/telemetry/webhooks/webhooks.h"
#include "proto/convert.h"

namespace uc::daemon {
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

// Adds up the ingresses' counts. A service under maintenance is meant to answer 503.
void AddErrors(const store::ClusterView& view, const std::vector<v1::MachineReply>& replies,
               v1::ClusterReport& report) {
  std::map<std::string, v1::CountErrorsResponse::Entry> sums;
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().count_errors().services()) {
      auto& sum = sums[entry.project() + "/" + entry.service()];
      sum.set_project(entry.project());
      sum.set_service(entry.service());
      sum.set_recent_responses(sum.recent_responses() + entry.recent_responses());
      sum.set_recent_errors(sum.recent_errors() + entry.recent_errors());
      sum.set_earlier_responses(sum.earlier_responses() + entry.earlier_responses());
      sum.set_earlier_errors(sum.earlier_errors() + entry.earlier_errors());
    }
  }
  for (const auto& [id, sum] : sums) {
    if (sum.recent_errors() > 0 && !view.maintenance_pages.rows.contains(id))
      *report.add_errors() = sum;
  }
}

void AddTasksAndWebhooks(const store::ClusterView& view, v1::ClusterReport& report) {
  *report.mutable_tasks() = tasks::ListTasks(view, "", FromProto(report.time())).tasks();
  for (v1::TaskInfo& task : *report.mutable_tasks()) task.clear_runs();
  report.set_webhooks_off(webhooks::AreWebhooksOff(view) && !view.webhooks.rows.empty());
  const v1::ListWebhooksResponse list = webhooks::ListWebhooks(view);
  for (const v1::WebhookInfo& hook : list.webhooks()) {
    if (hook.failures() > 0) *report.add_failing_webhooks() = hook;
  }
}

}  // namespace

v1::ClusterReport GatherReport(const Member& member) {
  store::Mirror& mirror = member.mirror();
  const v1::Machine self = member.machine();
  const std::vector<peers::Recipient> active = mirror.Read(
      [](const store::ClusterView& view) { return peers::AllRecipients(view, kReportTimeout); });
  const std::vector<peers::Recipient> ingresses =
      mirror.Read([&](const store::ClusterView& view) { return ChooseIngresses(view, self.id()); });
  bool synced = false;
  rollout::ClusterSnapshot snapshot;
  std::vector<v1::MachineReply> disks;
  std::vector<v1::MachineReply> errors;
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
  queries.Run([&](const Cancellation&) {
    v1::Query query;
    query.mutable_count_errors();
    errors = peers::Broadcast(member.peers(), active, query);
  });
  const std::vector<v1::MachineReply> pings = control::PingMachines(member);
  queries.Wait();

  v1::ClusterReport report = mirror.Read(
      [&](const store::ClusterView& view) { return control::MakeReport(view, pings, snapshot); });
  *report.mutable_time() = ToProto(absl::Now());
  *report.mutable_machine() = self;
  report.mutable_machines()->set_quorum(synced);
  report.mutable_disks()->Add(disks.begin(), disks.end());
  mirror.Read([&](const store::ClusterView& view) {
    AddErrors(view, errors, report);
    AddTasksAndWebhooks(view, report);
  });
  report.set_certificates_known(ingress.has_value());
  if (ingress) *report.mutable_certificates() = ingress->certificates();
  return report;
}

}  // namespace uc::daemon
