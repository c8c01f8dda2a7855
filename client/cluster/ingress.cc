#include "client/ingress.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/transport/transport.h"
#include "uc/v1/ingress.pb.h"

namespace uc {
namespace {

constexpr absl::Duration kIngressTimeout = absl::Seconds(30);

// A change of ingress restarts the machine's daemon, which may therefore not answer for a moment.
absl::Status AwaitIngress(Client& client, const std::vector<std::string>& machines, bool running,
                          const Cancellation& cancellation) {
  if (machines.empty()) return absl::OkStatus();
  v1::Query query;
  query.mutable_inspect_ingress();
  const absl::Time deadline = absl::Now() + kIngressTimeout;
  while (true) {
    const auto replies = client.Ask(machines, query, cancellation);
    std::string problem(replies.status().message());
    for (const v1::MachineReply& reply : replies.value_or(std::vector<v1::MachineReply>())) {
      const bool absent =
          reply.status().code() == static_cast<int>(absl::StatusCode::kFailedPrecondition);
      if (running ? reply.has_payload() : absent) continue;
      problem =
          absl::StrCat("the ingress has not ", running ? "started" : "stopped", " on ",
                       reply.machine(), reply.has_payload() ? "" : ": ", reply.status().message());
    }
    if (replies.ok() && problem.empty()) return absl::OkStatus();
    if (absl::Now() > deadline) return absl::DeadlineExceededError(problem);
    if (!cancellation.Sleep(absl::Milliseconds(200))) return absl::CancelledError("cancelled");
  }
}

}  // namespace

absl::Status SetIngressMachines(Client& client, const std::vector<std::string>& machines,
                                const Cancellation& cancellation) {
  if (machines.empty()) return absl::InvalidArgumentError("name at least one machine");
  v1::ConfigureIngressRequest request;
  request.mutable_machines()->Add(machines.begin(), machines.end());
  request.set_keep_others(true);
  UC_RETURN_IF_ERROR(client.ConfigureIngress(request, cancellation).status());
  UC_RETURN_IF_ERROR(AwaitIngress(client, machines, /*running=*/true, cancellation));

  // A dry run names the machines to stop, because a repeated real call would find them stopped
  // already.
  request.set_keep_others(false);
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client.ConfigureIngress(request, cancellation));
  if (plan.stopping().empty()) return absl::OkStatus();
  // The machines are pinged first: afterwards, one that is away looks like one whose daemon
  // restarts.
  v1::Query ping;
  ping.mutable_ping();
  UC_ASSIGN_OR_RETURN(
      const auto replies,
      client.Ask({plan.stopping().begin(), plan.stopping().end()}, ping, cancellation));
  request.set_dry_run(false);
  UC_RETURN_IF_ERROR(client.ConfigureIngress(request, cancellation).status());
  std::vector<std::string> present;
  for (const v1::MachineReply& reply : replies) {
    if (reply.has_payload()) {
      present.push_back(reply.machine_id());
    } else {
      TransportOf(client).Warn(reply.machine() +
                               " does not answer; its ingress stops when it is back");
    }
  }
  return AwaitIngress(client, present, /*running=*/false, cancellation);
}

}  // namespace uc
