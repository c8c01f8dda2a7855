// The daemon's servers. Their handlers only translate requests and call the other components.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/server/daemon/daemon.h"

namespace uc::api {

// Serves the clients' calls on a unix socket that only root and `group` can open.
absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServeClients(daemon::Daemon& daemon,
                                                                     const std::string& socket,
                                                                     const std::string& group);

// Serves other daemons' calls on the mesh address. A caller needs a certificate from the cluster's
// authority.
absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServePeers(daemon::Member& member);

// Serves /metrics and /targets over HTTP, on the machine's mesh address.
absl::StatusOr<std::unique_ptr<daemon::Member::Server>> ServeMetrics(const daemon::Member& member);

}  // namespace uc::api
