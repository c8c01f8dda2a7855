// Hands the sites' ports from the Caddy that release 0.1 ran as the ingress to HAProxy. Once no
// upgrade from that release is supported, this folder and dns/released_caddy.h can be deleted.
#pragma once

#include "absl/status/status.h"
#include "base/cancellation.h"
#include "machine/host/process/folders.h"
#include "machine/network/dns/server.h"

namespace uc::handover {

// Returns whether the released Caddy runs. It then holds the sites' ports, which HAProxy can share.
bool IsPending(const process::Folders& folders);

// Has that Caddy close its ports, waits up to ten minutes for its last requests, and then calls
// Remove. Call this once HAProxy serves every site and certificate. It is safe to repeat, and only
// deletes files if that Caddy does not run.
absl::Status Finish(const process::Folders& folders, dns::Server& dns,
                    const Cancellation& cancellation);

// Ends that Caddy, and deletes its files and keys.
absl::Status Remove(const process::Folders& folders);

}  // namespace uc::handover
