// Chooses the machines that serve HTTP and HTTPS.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"

namespace uc {

// Makes the ingress run on exactly these machines, which are given by name or id. It stops on the
// other machines only after it runs on all of these; a machine that is away stops its ingress when
// it returns. After an error, call the function again to finish.
absl::Status SetIngressMachines(Client& client, const std::vector<std::string>& machines,
                                const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
