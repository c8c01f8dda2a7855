// Functions that change the contexts in the config file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/config.h"

namespace uc {

// Replaces the connection that has the same address, or appends the connection if there is none.
void PutConnection(std::vector<Connection>& connections, Connection connection,
                   const std::string& machine_id);

// Returns the first of "default", "default-1", "default-2" and so on that is not taken.
std::string FreeContextName(const Config& config);

// Saves a context for the cluster that `connection` leads to, makes it current, and returns its
// name. The context gets a connection to every machine, each with the user, port and key of
// `connection`. If `name` is empty, the function reuses a context that already lists one of the
// machines, or else picks a free name.
absl::StatusOr<std::string> AddContext(const std::string& config_path, const std::string& name,
                                       const Connection& connection, const DialOptions& dial,
                                       const Cancellation& cancellation = Cancellation::Never());

absl::Status UseContext(const std::string& config_path, const std::string& name);

// Moves the connection with this address to the front of the context.
absl::Status PreferConnection(const std::string& config_path, const std::string& context,
                              const std::string& address);

// Removes the machine's connections from every context, or only from `only_context`. A context that
// becomes empty is removed too.
absl::Status ForgetConnections(const std::string& config_path, const std::string& machine_id,
                               const std::optional<std::string>& only_context = std::nullopt);

}  // namespace uc
