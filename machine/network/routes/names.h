// The names that plans and snippets share with the DNS zone behind the ingress.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace uc {

// A longer hostname would not fit in a question.
inline constexpr size_t kMaxSiteHostnameLength = 240;

// Of Caddy's own listeners. Only root can bind it.
inline constexpr uint16_t kLoopbackPort = 1019;

// A pool is the addresses of a service, or of a site. They suit each of Caddy's transports, where
// only one can look up the target of an SRV answer.
inline constexpr absl::string_view kPoolZone = ".pool._uc";

// `service` is a name or an alias, in lower case.
std::string PoolName(const std::string& project, const std::string& service);
bool IsPoolName(absl::string_view name);

}  // namespace uc
