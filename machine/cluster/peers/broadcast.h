// Sends one query to many machines in parallel.
#pragma once

#include <functional>
#include <vector>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/view.h"

namespace uc::peers {

struct Recipient {
  std::string machine_id;
  std::string name;
  absl::Duration timeout;
};

// Returns the recipient for `machine`. A machine whose lease has ended is very likely dead, so it
// gets a short timeout instead of `timeout`.
Recipient RecipientFor(const store::ClusterView& view, const v1::Machine& machine,
                       absl::Duration timeout);

// Returns a recipient for every active machine, sorted by name.
std::vector<Recipient> AllRecipients(const store::ClusterView& view, absl::Duration timeout);

// Calls `on_reply` once for each recipient, on this thread, as the replies arrive. If `on_reply`
// returns false, the remaining calls are cancelled.
void Broadcast(Peers& peers, const std::vector<Recipient>& recipients, const v1::Query& query,
               const std::function<bool(const v1::MachineReply&)>& on_reply);

// Waits for all the replies, and returns them in the order of `recipients`.
std::vector<v1::MachineReply> Broadcast(Peers& peers, const std::vector<Recipient>& recipients,
                                        const v1::Query& query);

}  // namespace uc::peers
