// The implementation of IngressAdmin.SetMaintenancePage.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/ingress.pb.h"

namespace uc::lifecycle {

// Stores or removes the service's page, and waits until each machine with an ingress follows. A
// page replaces the earlier one, together with its addresses. The call is safe to repeat.
absl::StatusOr<v1::SetMaintenancePageResponse> SetMaintenancePage(
    const store::Mirror& mirror, peers::Peers& peers, const v1::SetMaintenancePageRequest& request,
    absl::Time now, const Cancellation& cancellation);

}  // namespace uc::lifecycle
