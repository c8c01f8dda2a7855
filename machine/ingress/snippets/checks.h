// Checking snippets before they are stored.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Gives each service with a snippet that snippet's sites, as ports in MODE_SNIPPET. Snippets that
// are new or changed are checked first, together with the cluster's others.
absl::Status AddSnippetSites(const Mirror& mirror, Peers& peers, v1::Deployment& deployment);

absl::StatusOr<v1::CheckSnippetsResponse::Entry> CheckGlobalSnippet(const Mirror& mirror,
                                                                    Peers& peers,
                                                                    const std::string& caddyfile);

}  // namespace uc
