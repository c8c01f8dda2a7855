// Changes to the list of machines. Each is safe to repeat.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/admin.pb.h"

namespace uc {

// The candidate's own subnet if it has one, else the lowest that no machine has.
absl::StatusOr<std::string> ChooseSubnet(const ClusterView& view, const v1::Machine& candidate);

v1::JoinTicket MakeTicket(const ClusterView& view, const v1::ClusterKeys& keys);

// Says why a machine that a restore has evicted cannot rejoin, and what to do instead.
absl::Status CannotRejoin(const ClusterView& view, const v1::Machine& machine);

absl::Status AdmitMachine(const Mirror& mirror, const v1::AdmitRequest& request);

// Forgets the machine if it is still joining. The mirror should be in sync.
absl::Status WithdrawMachine(const Mirror& mirror, const std::string& machine_id);

absl::StatusOr<v1::Machine> UpdateMachine(const Mirror& mirror,
                                          const v1::UpdateMachineRequest& request);

// Changes a machine's record, if `edit` does, and returns it.
absl::StatusOr<v1::Machine> EditMachine(
    const Mirror& mirror, const std::string& name_or_id,
    const std::function<absl::Status(const ClusterView&, v1::Machine&)>& edit);

// Deletes the machine with its replicas, in one transaction. It must have no seat. The records of
// the replicas that `outlives` picks stay, for a repair to replace.
absl::Status ForgetMachine(
    const Mirror& mirror, const std::string& machine_id,
    const std::function<bool(const ClusterView&, const v1::Replica&)>& outlives = {});

}  // namespace uc
