#include "machine/telemetry/alerts/quorum_alarm.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/telemetry/events/selection.h"
#include "machine/telemetry/webhooks/webhooks.h"
#include "proto/convert.h"
#include "proto/diagnosis/diagnosis.h"

namespace uc::alerts {
namespace {

constexpr char kNoQuorum[] = "no_quorum";
constexpr size_t kNonVotersInLine = 3;
// A machine takes 5 s to find out that it has no quorum.
constexpr absl::Duration kInspectStoreTimeout = absl::Seconds(8);

std::vector<peers::Recipient> LineOf(const store::ClusterView& view) {
  std::vector<peers::Recipient> voters;
  std::vector<peers::Recipient> others;
  for (const v1::Machine& machine : view.ActiveMachines())
    (view.IsVoter(machine.id()) ? voters : others)
        .push_back({machine.id(), machine.name(), kInspectStoreTimeout});
  others.resize(std::min(others.size(), kNonVotersInLine));
  voters.insert(voters.end(), others.begin(), others.end());
  return voters;
}

}  // namespace

QuorumAlarm::QuorumAlarm(store::Mirror& mirror, peers::Peers& peers, Options options)
    : mirror_(mirror),
      peers_(peers),
      options_(std::move(options)),
      worker_([this](const Cancellation& stopping) { return RunPass(stopping); }),
      subscription_(mirror, {store::keys::kProblems}, [this] { worker_.Wake(); }) {}

absl::Duration QuorumAlarm::RunPass(const Cancellation& stopping) {
  if (mirror_.Read([](const store::ClusterView& view) { return view.connected; })) {
    lost_at_ = absl::InfiniteFuture();
    if (problem_ && !Record(*problem_).ok()) return absl::Seconds(1);
    problem_.reset();
    return absl::InfiniteDuration();
  }
  lost_at_ = std::min(lost_at_, absl::Now());
  if (const absl::Duration left = lost_at_ + options_.delay - absl::Now();
      left > absl::ZeroDuration())
    return left;
  if (!problem_ && IsFirstInLine()) {
    for (const Finding& finding : Diagnose(options_.gather_report()).problems) {
      if (finding.kind != kNoQuorum) continue;
      v1::Problem& problem = problem_.emplace();
      problem.set_kind(finding.kind);
      problem.set_message(finding.message);
      problem.set_advice(finding.advice);
      problem.set_command(finding.command);
      *problem.mutable_began_at() = ToProto(lost_at_);
    }
  }
  if (problem_) Tell(*problem_, stopping);
  return options_.delay;
}

bool QuorumAlarm::IsFirstInLine() const {
  const std::vector<peers::Recipient> line = mirror_.Read(LineOf);
  if (std::ranges::count(line, options_.machine_id, &peers::Recipient::machine_id) == 0)
    return false;
  v1::Query query;
  query.mutable_inspect_store();
  const std::vector<v1::MachineReply> replies = peers::Broadcast(peers_, line, query);
  const auto first = std::ranges::find_if(replies, [&](const v1::MachineReply& reply) {
    return reply.has_payload() || reply.machine_id() == options_.machine_id;
  });
  return first->machine_id() == options_.machine_id &&
         std::ranges::none_of(replies, [](const v1::MachineReply& reply) {
           return reply.payload().inspect_store().quorum();
         });
}

void QuorumAlarm::Tell(v1::Problem& problem, const Cancellation& stopping) const {
  v1::Event event;
  event.set_kind(v1::Event::KIND_PROBLEM);
  event.set_status(v1::Event::STATUS_BEGAN);
  event.set_machine_id(options_.machine_id);
  *event.mutable_time() = problem.began_at();
  *event.mutable_problem() = problem;
  v1::ClusterSettings cluster;
  std::vector<v1::AddWebhookRequest> untold;
  mirror_.Read([&](const store::ClusterView& view) {
    cluster = view.settings.Get("");
    event.set_id(
        absl::StrCat("no-quorum-", cluster.epoch().id(), "-", problem.began_at().seconds()));
    event.set_machine(view.MachineName(options_.machine_id));
    for (const auto& [name, row] : view.webhooks.rows) {
      const v1::AddWebhookRequest& webhook = row.value.request();
      if (!webhooks::AreWebhooksOff(view) && events::Selects(webhook.selector(), event) &&
          webhooks::IsWorthPosting(webhook, event))
        untold.push_back(webhook);
    }
  });
  for (const v1::AddWebhookRequest& webhook : untold) {
    const absl::Status posted = webhooks::Post(webhook, event, cluster, options_.send, stopping);
    LogIfError("posting to the webhook " + webhook.name(), posted);
    if (posted.ok()) problem.add_told(webhook.name());
  }
}

absl::Status QuorumAlarm::Record(const v1::Problem& problem) const {
  return mirror_.Update([&](const store::ClusterView& view, store::Transaction& writes) {
    v1::ProblemList list = view.problems.Get("");
    if (std::ranges::count(list.problems(), kNoQuorum, &v1::Problem::kind) > 0)
      return absl::OkStatus();
    *list.add_problems() = problem;
    writes.puts.push_back(mirror_.codec().Put(store::keys::kProblems, list));
    return absl::OkStatus();
  });
}

}  // namespace uc::alerts
