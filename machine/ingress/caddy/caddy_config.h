// Generates Caddy's configuration. The configuration names no replica and no site's certificate, so
// it changes only when the snippets do.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// How long Caddy caches an answer from the DNS server.
inline constexpr absl::Duration kUpstreamRefresh = absl::Milliseconds(100);

// The name in the certificate that Caddy shows to HAProxy, which does not check it.
inline constexpr char kOwnHostname[] = "uc-snippets.invalid";

// Returns the loopback address at which Caddy takes the requests for the sites on `port`. It is
// 127.212.X.Y, where X.Y is that port.
routes::Backend ListenerFor(uint16_t port);

// The parts of the configuration that do not come from snippets.
struct CaddySettings {
  std::string admin_socket;
  std::string storage_folder;
  // The file with the certificate for kOwnHostname, and its key.
  std::string certificate_file;
  // The value that a request must have in X-Uc-Secret.
  std::string secret;
};

// Returns JSON that Caddy 2.6 and later accept. `snippets` comes from AdaptedSnippets::config. If
// it is empty, Caddy listens only on its admin socket.
std::string CaddyConfig(const CaddySettings& settings, const std::string& snippets);

}  // namespace uc::caddy
