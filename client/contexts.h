// Changes to the contexts of the config file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/config.h"

namespace uc {

// Replaces the connection that has the same address, in its place, or adds one at the end.
void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const std::string& machine_id);

// "default", or else the first of "default-1", "default-2", ... that is not taken.
std::string FreeContextName(const Config& config);

// Saves a context with a connection to every machine of the cluster that `connection` leads to, and
// makes it the current one. The others get its user, port and key. An empty `name` means the
// context that has one of the machines already, or else a free name. Gives the name.
absl::StatusOr<std::string> AddContext(const std::string& config_path, const std::string& name,
                                       const Connection& connection, const DialOptions& dial,
                                       const Cancellation& cancellation = Cancellation::Never());

absl::Status UseContext(const std::string& config_path, const std::string& name);

// Makes the connection with that address the first that the context tries.
absl::Status PreferConnection(const std::string& config_path, const std::string& context,
                              const std::string& address);

// Drops the machine's connections from every context, or from `only_context`, and a context that
// this leaves empty.
absl::Status ForgetConnections(const std::string& config_path, const std::string& machine_id,
                               const std::optional<std::string>& only_context = std::nullopt);

}  // namespace uc
