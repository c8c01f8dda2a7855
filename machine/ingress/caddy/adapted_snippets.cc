#include "machine/ingress/caddy/adapted_snippets.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "machine/ingress/caddy/caddy_config.h"
#include "machine/ingress/caddy/caddy_json.h"
#include "machine/ingress/caddy/caddy_program.h"
#include "machine/ingress/caddy/tls_policies.h"
#include "machine/ingress/caddy/upstreams.h"
#include "machine/ingress/caddy/visitor.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::caddy {
namespace {

using Pools = std::map<std::string, uint16_t>;

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

// Returns a route that strips a final dot from the Host header, because Caddy would treat the
// dotted name as another hostname.
Json DropFinalDot(const std::set<std::string>& hostnames) {
  Json dotted = Json::array();
  for (const std::string& hostname : hostnames) dotted.push_back(hostname + ".");
  const Json edit = {{"search_regexp", R"(\.(:[0-9]+)?$)"}, {"replace", "$1"}};
  return Route({{"host", dotted}},
               {{"handler", "headers"}, {"request", {{"replace", {{"Host", ListOf(edit)}}}}}});
}

// Returns a handler that keeps the request out of the access log. It sets two variables, because
// Caddy 2.8 renamed skip_log.
Json SkipLog() { return {{"handler", "vars"}, {"skip_log", true}, {"log_skip", true}}; }

// Returns the hostnames that a route matches. An empty hostname stands for any.
std::set<std::string> HostnamesOf(const Json& route) {
  std::set<std::string> hostnames;
  for (const Json& matchers : At(route, "/match")) {
    if (!matchers.contains("host")) hostnames.insert("");
    for (const Json& host : At(matchers, "/host")) {
      hostnames.insert(absl::AsciiStrToLower(host.get<std::string>()));
    }
  }
  if (hostnames.empty()) hostnames.insert("");
  return hostnames;
}

// Returns whether the site uses HTTPS, as Caddy's automatic HTTPS would decide.
bool IsHttps(const Json& server, uint16_t port, const std::string& hostname) {
  if (port == kHttpPort || port == kHttpsPort) return port == kHttpsPort;
  return server.contains("tls_connection_policies") ||
         (!hostname.empty() && !ListContains(At(server, "/automatic_https/skip"), hostname));
}

absl::Status CheckSite(const routes::RoutingTable::Site& site) {
  const std::string& hostname = site.hostname;
  if (site.port == 0 || site.port == routes::kLoopbackPort) {
    return Invalid("port ", site.port, " is reserved; choose another");
  }
  if (hostname.empty() && (site.https || site.port == kHttpPort)) {
    return Invalid("a site on port ", site.port,
                   " needs a hostname; for those that no site claims, publish a service on "
                   "port 80");
  }
  if (hostname.rfind('*') != std::string::npos &&
      (hostname.rfind('*') != 0 || !hostname.starts_with("*."))) {
    return Invalid(hostname, ": a wildcard can only be a hostname's first part");
  }
  return absl::OkStatus();
}

// Rewrites Caddy's JSON server by server, and collects the sites. Its methods may throw
// Json::exception.
class AdaptedConfigReader {
 public:
  AdaptedConfigReader(const std::string& json, const AdaptOptions& options)
      : config_(Json::parse(json)), tls_app_(At(config_, "/apps/tls")), options_(options) {}

  absl::StatusOr<AdaptedSnippets> Read() {
    UC_RETURN_IF_ERROR(CheckIssuers(tls_app_, options_.acme_ca));
    Json servers = Json::object();
    for (const Json& adapted : At(config_, "/apps/http/servers")) {
      for (const std::string address : At(adapted, "/listen")) {
        uint32_t port = 0;
        if (!address.starts_with(':') || !absl::SimpleAtoi(address.substr(1), &port)) {
          return Invalid("the ingress listens on every address, so `bind` is not supported");
        }
        Json server = adapted;
        UC_RETURN_IF_ERROR(ReadServer(server, port));
        if (!server.is_null()) servers[absl::StrCat("port-", port)] = std::move(server);
      }
    }
    if (probes_ != 2) return Invalid("a block is not closed, or a site's has no braces");
    config_["apps"]["http"]["servers"] = std::move(servers);
    config_["apps"].erase("tls");
    result_.config = Dump(config_);
    return std::move(result_);
  }

 private:
  // Makes `server` null if it has no site.
  absl::Status ReadServer(Json& server, uint16_t port) {
    Json site_routes = Json::array();
    std::set<routes::RoutingTable::Site> sites;
    for (Json route : At(server, "/routes")) {
      if (HostnamesOf(route) == std::set<std::string>{kProbeHostname}) {
        ++probes_;
        continue;
      }
      UC_RETURN_IF_ERROR(ReadRoute(server, port, route, sites));
      site_routes.push_back(std::move(route));
    }
    if (sites.empty()) {
      server = nullptr;
      return absl::OkStatus();
    }
    const bool https = sites.begin()->https;
    if (https != sites.rbegin()->https) {
      return Invalid("port ", port, " cannot serve both HTTPS and plain HTTP");
    }
    // HAProxy sends no server name, and decides how long its idle connections stay open.
    for (const char* key :
         {"routes", "tls_connection_policies", "strict_sni_host", "idle_timeout"}) {
      server.erase(key);
    }
    TrustOnlyHaproxy(server, options_.has_client_ip, result_.objection);
    Pools others;
    UC_RETURN_IF_ERROR(Rewrite(server, others));
    const routes::Backend listener = ListenerFor(port);
    server["listen"] = ListOf(absl::StrCat(listener.address.ToString(), ":", listener.port));
    if (https) server["tls_connection_policies"] = Json::array();
    Json& all_routes = server["routes"] = FirstRoutes(sites);
    all_routes.insert(all_routes.end(), site_routes.begin(), site_routes.end());
    // This answers for the paths that a site's address leaves out, as example.com/v1/* does.
    all_routes.push_back(Route(Respond(404)));
    return absl::OkStatus();
  }

  // Rewrites the route of one site block, and adds its sites to `sites`.
  absl::Status ReadRoute(const Json& server, uint16_t port, Json& route,
                         std::set<routes::RoutingTable::Site>& sites) {
    const std::set<std::string> hostnames = HostnamesOf(route);
    Pools pools;
    UC_RETURN_IF_ERROR(Rewrite(route, pools));
    for (const std::string& hostname : hostnames) {
      const routes::RoutingTable::Site site = {IsHttps(server, port, hostname), port, hostname};
      UC_RETURN_IF_ERROR(CheckSite(site));
      sites.insert(site);
      result_.sites[site].insert(pools.begin(), pools.end());
      if (!site.https) continue;
      UC_ASSIGN_OR_RETURN(result_.tls[site],
                          ReadTlsSettings(tls_app_, server, hostname, result_.objection));
    }
    // Caddy's own skip_hosts list misses a Host header that is spelt differently.
    const Json unlogged = At(server, "/logs/skip_hosts");
    if (std::ranges::all_of(hostnames, [&](const std::string& hostname) {
          return ListContains(unlogged, hostname) ||
                 ListContains(unlogged, absl::StrCat(hostname, ":", port));
        })) {
      Json& handlers = route.emplace("handle", Json::array()).first.value();
      handlers.insert(handlers.begin(), SkipLog());
    }
    route["terminal"] = true;
    return absl::OkStatus();
  }

  absl::Status Rewrite(Json& json, Pools& pools) {
    UC_RETURN_IF_ERROR(RewriteForVisitor(json, options_.has_client_ip, result_.objection));
    return RewriteProxies(json, options_.dns_address, pools);
  }

  // Returns the routes that every request passes before those of `sites`.
  Json FirstRoutes(const std::set<routes::RoutingTable::Site>& sites) const {
    std::set<std::string> named;
    std::set<std::string> verified;
    std::set<std::string> required;
    for (const routes::RoutingTable::Site& site : sites) {
      if (!site.hostname.empty()) named.insert(site.hostname);
      if (!site.https) continue;
      const auto& auth = result_.tls.at(site).client_auth;
      if (auth) verified.insert(site.hostname);
      if (auth && auth->required) required.insert(site.hostname);
    }
    Json first = VisitorRoutes(named, verified, required);
    if (!named.empty()) first.insert(first.begin(), DropFinalDot(named));
    return first;
  }

  Json config_;
  const Json tls_app_;
  const AdaptOptions& options_;
  int probes_ = 0;
  AdaptedSnippets result_;
};

}  // namespace

absl::StatusOr<AdaptedSnippets> ReadAdaptedSnippets(const std::string& json,
                                                    const AdaptOptions& options) {
  try {
    return AdaptedConfigReader(json, options).Read();
  } catch (const Json::exception& error) {
    return absl::InternalError(absl::StrCat("Caddy's JSON has an unknown shape: error ", error.id));
  }
}

}  // namespace uc::caddy
