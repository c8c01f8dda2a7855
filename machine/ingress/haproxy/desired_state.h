// What HAProxy is to serve on one machine.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/network/routes/routing_table.h"
#include "machine/network/routes/site_tls.h"

namespace uc::haproxy {

inline constexpr uint16_t kHttpPort = 80;
inline constexpr uint16_t kHttpsPort = 443;

// The key of the pool that gets the connections on port 443 which no site claims. While that pool
// exists, HAProxy reads each handshake's server name before it ends TLS.
inline constexpr char kOwnProxyPool[] = "own-proxy";

// The settings of HAProxy's frontends. HAProxy must be reloaded to change any of them.
struct Frontends {
  bool operator==(const Frontends&) const = default;

  // For each port, whether it serves HTTPS.
  std::map<uint16_t, bool> ports = {{kHttpPort, false}, {kHttpsPort, true}};
  bool ipv6 = false;
  // Whether any route has a path. The rules for paths cost every request a little.
  bool paths = false;
  routes::TrustedProxies trusted_proxies;
  std::map<routes::RoutingTable::Site, routes::ClientAuth> client_auth;
};

// The settings of a pool's backends. HAProxy must be reloaded to change any of them.
struct BackendSettings {
  bool operator==(const BackendSettings&) const = default;

  routes::HttpPolicy policy;
  // If the pool's server is Caddy, the value of X-Uc-Secret, and whether Caddy expects TLS.
  std::string caddy_secret;
  bool tls = false;
};

// A set of servers that can all answer the same requests.
struct Pool {
  // Both are empty if the pool belongs to no service.
  std::string project;
  std::string service;
  BackendSettings settings;
  std::vector<routes::Backend> servers;
  // How long a request waits while there is no server.
  absl::Duration hold;
};

// A route with neither field set is answered with 503.
struct Destination {
  std::string pool;
  // The hostname that the route is redirected to.
  std::string redirect_to;
};

struct DesiredState {
  Frontends frontends;
  std::map<std::string, Pool> pools;
  std::map<routes::RoutingTable::Route, Destination> routes;
  std::shared_ptr<const routes::Certificates> certificates =
      std::make_shared<routes::Certificates>();
  // Why load balancers should send this machine no traffic, in one word. Empty if they should.
  std::string unhealthy;
};

}  // namespace uc::haproxy
