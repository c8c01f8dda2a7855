// The checks that a Caddyfile snippet must pass before it is stored.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc::snippets {

// Adds the sites of each service's snippet to the service, as ports in MODE_SNIPPET. New and
// changed snippets are first checked by a machine's Caddy, together with the cluster's other
// snippets.
absl::Status AddSnippetSites(const store::Mirror& mirror, peers::Peers& peers,
                             v1::Deployment& deployment);

// Checks `caddyfile` as the cluster's global snippet, and returns its sites.
absl::StatusOr<v1::CheckSnippetsResponse::Entry> CheckGlobalSnippet(const store::Mirror& mirror,
                                                                    peers::Peers& peers,
                                                                    const std::string& caddyfile);

}  // namespace uc::snippets
