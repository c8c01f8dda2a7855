#include "machine/cluster/peers/broadcast.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "base/queue.h"
#include "proto/convert.h"

namespace uc::peers {
namespace {

constexpr absl::Duration kTimeoutWithoutLease = absl::Seconds(1);

}  // namespace

Recipient RecipientFor(const store::ClusterView& view, const v1::Machine& machine,
                       absl::Duration timeout) {
  if (!view.IsLive(machine.id())) timeout = std::min(timeout, kTimeoutWithoutLease);
  return {.machine_id = machine.id(), .name = machine.name(), .timeout = timeout};
}

std::vector<Recipient> AllRecipients(const store::ClusterView& view, absl::Duration timeout) {
  std::vector<Recipient> recipients;
  for (const v1::Machine& machine : view.ActiveMachines()) {
    recipients.push_back(RecipientFor(view, machine, timeout));
  }
  return recipients;
}

void Broadcast(Peers& peers, const std::vector<Recipient>& recipients, const v1::Query& query,
               const std::function<bool(const v1::MachineReply&)>& on_reply) {
  Cancellation given_up;
  const auto replies = std::make_shared<Queue<v1::MachineReply>>();
  for (const Recipient& recipient : recipients) {
    peers.SendQuery({recipient.machine_id, recipient.timeout, &given_up}, query,
                    [replies, recipient](absl::StatusOr<v1::Answer> answer) {
                      v1::MachineReply reply;
                      reply.set_machine_id(recipient.machine_id);
                      reply.set_machine(recipient.name);
                      *reply.mutable_status() = ToProto(answer.status());
                      if (answer.ok()) *reply.mutable_payload() = *std::move(answer);
                      replies->Push(std::move(reply));
                    });
  }
  for (size_t left = recipients.size(); left > 0;) {
    for (const v1::MachineReply& reply : replies->PopAll()) {
      --left;
      if (!given_up.cancelled() && !on_reply(reply)) given_up.Cancel();
    }
  }
}

std::vector<v1::MachineReply> Broadcast(Peers& peers, const std::vector<Recipient>& recipients,
                                        const v1::Query& query) {
  std::map<std::string, v1::MachineReply> by_id;
  Broadcast(peers, recipients, query, [&](const v1::MachineReply& reply) {
    by_id[reply.machine_id()] = reply;
    return true;
  });
  std::vector<v1::MachineReply> replies;
  replies.reserve(recipients.size());
  for (const Recipient& recipient : recipients) replies.push_back(by_id[recipient.machine_id]);
  return replies;
}

}  // namespace uc::peers
