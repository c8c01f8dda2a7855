// What the ingress does with a service's requests, apart from passing them on. The values come from
// the service's HttpOptions and its MaintenancePage, which describe the fields.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace uc::routes {

struct HttpPolicy {
  struct Maintenance {
    bool operator==(const Maintenance&) const = default;

    std::string html;
    std::vector<std::string> allow;
  };

  bool operator==(const HttpPolicy&) const = default;

  bool strip_prefix = false;
  // Set if visitors must log in, to the SHA-256 of each USER:PASSWORD in hex.
  std::optional<std::vector<std::string>> logins;
  std::vector<std::string> allow;
  // Zero requests means no limit.
  uint32_t rate_requests = 0;
  absl::Duration rate_period;
  uint64_t max_body_bytes = 0;
  absl::Duration response_timeout = absl::Hours(1);
  absl::Duration stream_timeout = absl::Hours(24);
  std::map<std::string, std::string> headers;
  bool sticky = false;
  std::optional<Maintenance> maintenance;
};

// The CDNs and load balancers that may name a visitor's address. See v1::TrustedProxies.
struct TrustedProxies {
  bool operator==(const TrustedProxies&) const = default;

  std::vector<std::string> ranges;
  bool proxy_protocol = false;
  std::string header;
};

}  // namespace uc::routes
