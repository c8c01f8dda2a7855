// The names that plans and snippets share with the DNS zone behind the ingress.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::routes {

// The longest hostname that still fits in the DNS question that Caddy asks about a site.
inline constexpr size_t kMaxSiteHostnameLength = 240;

// The port of Caddy's own loopback listeners. Only root can bind it.
inline constexpr uint16_t kLoopbackPort = 1019;

// A pool is a DNS name for the addresses of a service or a site. Every transport of Caddy can use a
// pool, whereas only one transport can look up the target of an SRV answer.
inline constexpr absl::string_view kPoolZone = ".pool._uc";

// Returns the DNS name of a service's pool. `service` is a name or an alias, in lower case.
std::string PoolName(const std::string& project, const std::string& service);
bool IsPoolName(absl::string_view name);

}  // namespace uc::routes
