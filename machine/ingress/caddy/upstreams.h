// Rewrites the reverse proxies in a snippet's JSON: how they find replicas, and when they retry.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "base/ipv4.h"
#include "machine/ingress/caddy/caddy_json.h"

namespace uc::caddy {

// The block that snippets import as common_proxy. Its passive health check needs several failures
// and soon forgets them, because requests fail while every replica is marked as down. The block
// names no transport, so that a snippet can. RewriteProxies knows the block by its retry matcher.
inline constexpr char kCommonProxy[] = R"((common_proxy) {
  lb_retries 20
  lb_try_duration 20s
  lb_try_interval 25ms
  lb_retry_match {
    method UC-COMMON-PROXY
  }
  fail_duration 2s
  max_fails 3
}
)";

// Makes each proxy under `json` look its pools up in the DNS server, and gives those that import
// common_proxy their retries. Adds each pool to `pools`, with the first port at which it is
// reached.
absl::Status RewriteProxies(Json& json, Ipv4Address dns_address,
                            std::map<std::string, uint16_t>& pools);

}  // namespace uc::caddy
