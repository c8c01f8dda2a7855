// One question to many machines, at the same time.
#pragma once

#include <functional>
#include <vector>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/view.h"

namespace uc {

struct Recipient {
  std::string machine_id;
  std::string name;
  absl::Duration timeout;
};

// One whose lease has ended is very likely dead, and gets a short timeout instead of `timeout`.
Recipient RecipientFor(const ClusterView& view, const v1::Machine& machine, absl::Duration timeout);

// Every active machine, by name.
std::vector<Recipient> Everyone(const ClusterView& view, absl::Duration timeout);

// Calls `on_reply` once for each recipient, on this thread, as the replies come. If it returns
// false, the rest are given up.
void Broadcast(Peers& peers, const std::vector<Recipient>& recipients, const v1::Query& query,
               const std::function<bool(const v1::MachineReply&)>& on_reply);

// The replies, in the order of `recipients`.
std::vector<v1::MachineReply> Broadcast(Peers& peers, const std::vector<Recipient>& recipients,
                                        const v1::Query& query);

}  // namespace uc
