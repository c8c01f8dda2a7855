// Gives each service an address for as long as it exists. docs/design/service-addresses.md has the
// design.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"

namespace uc::admission {

// Returns the services of a project's revision that are to have an address, and have none yet.
std::set<std::string> UnaddressedServices(const store::ClusterView& view,
                                          const std::string& project,
                                          const v1::ProjectRecord& revision);

// Returns the rows for the services of the rollout's target that have no address yet. They must be
// written in the transaction that admits the rollout, whose guard keeps the addresses unique.
std::vector<store::Transaction::Put> AllocateAddresses(const store::ClusterView& view,
                                                       const store::Codec& codec,
                                                       const v1::RolloutRecord& rollout);

// Returns the deletion of the addresses whose services the finished rollout has left gone.
std::vector<store::Transaction::Delete> ReleaseAddresses(const store::ClusterView& view,
                                                         const v1::RolloutRecord& rollout);

}  // namespace uc::admission
