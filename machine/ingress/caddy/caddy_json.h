// Helpers that build pieces of Caddy's JSON configuration. The header is private to this folder.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/ipv4.h"
#include "machine/host/ports/ports.h"
#include "machine/ingress/caddy/caddy_config.h"

namespace uc::caddy {

using Json = nlohmann::json;

inline constexpr uint16_t kHttpPort = 80;
inline constexpr uint16_t kHttpsPort = 443;
inline constexpr char kPublicServerPrefix[] = "port-";

inline Json ListOf(const Json& item) { return Json::array({item}); }

inline std::string AddressOf(const routes::Backend& backend) {
  return absl::StrCat(backend.address.ToString(), ":", backend.port);
}

inline Json Resolver(Ipv4Address dns_address) {
  return {{"addresses", ListOf("udp/" + AddressOf({dns_address, ports::kIngressDnsPort}))}};
}

// Returns upstreams that Caddy looks up in the DnsServer. `source` is "srv" or "a"; for "a", the
// caller must add a port.
inline Json DynamicUpstreams(const char* source, const std::string& question,
                             Ipv4Address dns_address) {
  return {{"source", source},
          {"name", question + "."},
          {"refresh", absl::FormatDuration(kUpstreamRefresh)},
          {"resolver", Resolver(dns_address)}};
}

// Returns a handler that keeps the request out of the access log. It sets two variables, because
// Caddy 2.8 renamed skip_log.
inline Json SkipLog() { return {{"handler", "vars"}, {"skip_log", true}, {"log_skip", true}}; }

inline std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace uc::caddy
