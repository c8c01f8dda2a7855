// Changes to the contexts of the config file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/config.h"

namespace uc {

// Replaces the connection that has the same address, in its place, or adds one at the end.
void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const std::string& machine_id);

// "default", or else the first of "default-1", "default-2", ... that is not taken.
std::string FreeContextName(const Config& config);

// Drops the machine's connections from every context, and a context that this leaves empty.
absl::Status ForgetConnections(const std::string& config_path, const std::string& machine_id);

}  // namespace uc
