// Chooses the machines that serve HTTP and HTTPS.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"

namespace uc {

// Has Caddy run on these machines, by name or id, and on no others. It stops nowhere until it runs
// on all of these, and on a machine that is away, when that is back. After an error, calling this
// again goes on.
absl::Status SetIngressMachines(Client& client, const std::vector<std::string>& machines,
                                const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
