// Changes to the cluster's list of machines. Each change is safe to repeat.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/admin.pb.h"

namespace uc::membership {

// Returns the candidate's own subnet if it has one, and otherwise the lowest free subnet.
absl::StatusOr<std::string> ChooseSubnet(const store::ClusterView& view,
                                         const v1::Machine& candidate);

// Returns what a machine needs to join: the cluster's settings, keys and machines.
v1::JoinTicket MakeTicket(const store::ClusterView& view, const v1::ClusterKeys& keys);

// Returns an error that says why a machine evicted by a restore cannot rejoin, and what to do
// instead.
absl::Status CannotRejoinError(const store::ClusterView& view, const v1::Machine& machine);

// Records the candidate as joining, with a unique name and subnet. An active machine is left as it
// is.
absl::Status AdmitMachine(const store::Mirror& mirror, const v1::AdmitRequest& request);

// Undoes the admission of a machine that is still joining. The caller should sync the mirror first.
absl::Status WithdrawMachine(const store::Mirror& mirror, const std::string& machine_id);

absl::StatusOr<v1::Machine> UpdateMachine(const store::Mirror& mirror,
                                          const v1::UpdateMachineRequest& request);

// Applies `edit` to a machine's record, stores the record if it changed, and returns it.
absl::StatusOr<v1::Machine> EditMachine(
    const store::Mirror& mirror, const std::string& name_or_id,
    const std::function<absl::Status(const store::ClusterView&, v1::Machine&)>& edit);

// Deletes the machine and its replicas in one transaction. The machine must not be an etcd member.
// A replica for which `keep_replica` returns true keeps its record, so that a repair replaces it.
absl::Status ForgetMachine(
    const store::Mirror& mirror, const std::string& machine_id,
    const std::function<bool(const store::ClusterView&, const v1::Replica&)>& keep_replica = {});

}  // namespace uc::membership
