#include "machine/ingress/caddy/adapted_snippets.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "machine/ingress/caddy/caddy_json.h"
#include "machine/ingress/caddy/caddy_program.h"
#include "machine/network/dns/ingress_zone.h"
#include "resolver/validate.h"

namespace uc::caddy {
namespace {

using Pools = std::map<std::string, uint16_t>;

constexpr int kMaxDepth = 128;

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Returns the value at `path`, or null if there is none.
Json At(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json[pointer] : Json();
}

bool ListContains(const Json& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

bool MentionsPool(const std::string& text) { return absl::StrContains(text, routes::kPoolZone); }

absl::Status MisplacedPool() {
  return Invalid(
      "replicas come and go without a reload, so their addresses can only be the upstreams of "
      "reverse_proxy or the like, with one port each and beside no fixed upstream");
}

// Rejects an upstream that looks like a service's name. Caddy resolves a fixed upstream with the
// host's resolver, which knows no services.
absl::Status CheckFixedUpstream(const std::string& dial) {
  const size_t colon = dial.rfind(':');
  const std::string host = absl::AsciiStrToLower(dial.substr(0, colon));
  const auto dots = std::ranges::count(host, '.');
  const bool service = dots == 0 ? host != "localhost" : dots <= 2 && host.ends_with(".internal");
  if (!service || host.empty() || host.find_first_of("{[/") != std::string::npos) {
    return absl::OkStatus();
  }
  return Invalid("Caddy cannot look up ", host, ". For a service, write {{upstreams \"",
                 dots == 1 ? host.substr(0, host.find('.')) : host, "\"",
                 colon == std::string::npos ? "" : " " + dial.substr(colon + 1),
                 "}}; for another host, its address or its full name with a final dot");
}

// Replaces the pools among a reverse proxy's upstreams with DNS lookups, and adds them to `pools`.
absl::Status RewritePoolUpstreams(Json& proxy, Ipv4Address dns_address, Pools& pools) {
  const Json upstreams = At(proxy, "/upstreams");
  if (!MentionsPool(upstreams.dump())) {
    for (const Json& upstream : upstreams) {
      UC_RETURN_IF_ERROR(CheckFixedUpstream(upstream.value("dial", "")));
    }
    return absl::OkStatus();
  }
  Json sources = Json::array();
  for (const Json& upstream : upstreams) {
    const std::string dial = upstream.value("dial", "");
    const std::string pool = dial.substr(0, dial.rfind(':'));
    uint32_t port = 0;
    if (!routes::IsPoolName(pool) || pool == dial ||
        !absl::SimpleAtoi(dial.substr(pool.size() + 1), &port)) {
      return MisplacedPool();
    }
    pools.try_emplace(pool, port);
    sources.push_back(
        DynamicUpstreams("a", dns::PoolQuestion(pool, absl::StrCat(port)), dns_address));
    sources.back()["port"] = absl::StrCat(port);
  }
  Json& transport = proxy["transport"];
  transport.emplace("protocol", "http");
  if (transport["protocol"] == "http" || transport["protocol"] == "fastcgi") {
    transport.emplace("dial_timeout", "1s");
  }
  proxy.erase("upstreams");
  proxy["dynamic_upstreams"] =
      sources.size() == 1 ? sources[0] : Json{{"source", "multi"}, {"sources", sources}};
  return absl::OkStatus();
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
absl::Status RewriteAllPoolUpstreams(Json& json, Ipv4Address dns_address, Pools& pools,
                                     int depth = 0) {
  if (json.is_string() && MentionsPool(json)) return MisplacedPool();
  if (!json.is_structured()) return absl::OkStatus();
  if (depth == kMaxDepth) return Invalid("its blocks nest too deep");
  const bool proxy = json.is_object() && json.value("handler", Json()) == "reverse_proxy";
  if (proxy) UC_RETURN_IF_ERROR(RewritePoolUpstreams(json, dns_address, pools));
  for (const auto& item : json.items()) {
    if (proxy && item.key() == "dynamic_upstreams") continue;
    UC_RETURN_IF_ERROR(RewriteAllPoolUpstreams(item.value(), dns_address, pools, depth + 1));
  }
  return absl::OkStatus();
}

// Returns a route that strips a final dot from the Host header, because Caddy would treat the
// dotted name as another hostname.
Json DropFinalDot(const std::set<std::string>& hostnames) {
  Json dotted = Json::array();
  for (const std::string& hostname : hostnames) dotted.push_back(hostname + ".");
  const Json edit = {{"search_regexp", R"(\.(:[0-9]+)?$)"}, {"replace", "$1"}};
  const Json handler = {{"handler", "headers"},
                        {"request", {{"replace", {{"Host", ListOf(edit)}}}}}};
  return {{"match", ListOf({{"host", dotted}})}, {"handle", ListOf(handler)}};
}

// Returns a route that answers 404 for the paths that a site's address leaves out, such as /other
// for example.com/v1/*.
Json NotFoundRoute(const std::set<std::string>& hostnames) {
  const Json handler = {{"handler", "static_response"}, {"status_code", 404}};
  return {{"match", ListOf({{"host", hostnames}})}, {"handle", ListOf(handler)}};
}

// The TLS server name decides whether a client must show a certificate, so the Host header must
// equal that name. Caddy would demand this of every site on the port; the returned routes demand it
// only of the sites with client authentication. Caddy's behaviour is kept if a snippet sets
// strict_sni_host, or if such a site has a wildcard.
Json NarrowStrictSni(Json& server) {
  Json routes = Json::array();
  if (server.contains("strict_sni_host")) return routes;
  for (const Json& policy : At(server, "/tls_connection_policies")) {
    if (!policy.contains("client_authentication")) continue;
    const Json names = At(policy, "/match/sni");
    if (names.empty()) return Json::array();
    for (const std::string name : names) {
      if (!ValidateHostname(name).ok()) return Json::array();
      const Json pattern = {{"pattern", absl::StrCat("(?i)^\\Q", name, "\\E$")}};
      const Json same = {{"vars_regexp", {{"{http.request.tls.server_name}", pattern}}}};
      const Json refuse = {{"handler", "static_response"}, {"status_code", 421}};
      routes.push_back({{"match", ListOf({{"host", ListOf(name)}, {"not", ListOf(same)}})},
                        {"handle", ListOf(refuse)}});
    }
  }
  if (!routes.empty()) server["strict_sni_host"] = false;
  return routes;
}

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

// Rewrites Caddy's JSON server by server, and collects the sites. Its methods may throw
// Json::exception.
class AdaptedConfigReader {
 public:
  AdaptedConfigReader(const std::string& json, Ipv4Address dns_address)
      : config_(Json::parse(json)), dns_address_(dns_address) {}

  absl::StatusOr<AdaptedSnippets> Read(const std::string& acme_ca) {
    UC_RETURN_IF_ERROR(ReadIssuers(acme_ca));
    Json servers = Json::object();
    for (const Json& server : At(config_, "/apps/http/servers")) {
      for (const std::string address : At(server, "/listen")) {
        uint32_t port = 0;
        if (!address.starts_with(':') || !absl::SimpleAtoi(address.substr(1), &port)) {
          return Invalid("the ingress listens on every address, so `bind` is not supported");
        }
        UC_RETURN_IF_ERROR(
            ReadServer(servers[absl::StrCat(kPublicServerPrefix, port)] = server, port));
      }
    }
    if (probes_ != 2) return Invalid("a block is not closed, or a site's has no braces");
    config_["apps"]["http"]["servers"] = std::move(servers);
    Json& tls = config_["apps"]["tls"];
    tls["automation"] = Json::object();
    if (tls.contains("certificates")) tls["certificates"].erase("automate");
    result_.config = Dump(config_);
    return std::move(result_);
  }

 private:
  absl::Status ReadIssuers(const std::string& acme_ca) {
    for (const Json& policy : At(config_, "/apps/tls/automation/policies")) {
      const Json issuer = At(policy, "/issuers/0");
      if (At(issuer, "/module") == "internal") {
        for (const std::string subject : At(policy, "/subjects")) internal_.insert(subject);
      } else if (!At(issuer, "/challenges/dns").is_null() ||
                 (issuer.contains("ca") && issuer["ca"] != acme_ca)) {
        return Invalid(
            "a site cannot choose its ACME directory or challenge; set the cluster's directory "
            "with: uc caddy deploy --acme-ca URL");
      }
      if (policy.contains("on_demand") || policy.contains("get_certificate")) {
        return Invalid("on_demand and get_certificate are not supported: name each hostname");
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadServer(Json& server, uint16_t port) {
    Json routes = NarrowStrictSni(server);
    std::set<std::string> named;
    const Json unlogged = At(server, "/logs/skip_hosts");
    for (Json route : At(server, "/routes")) {
      const std::set<std::string> hostnames = HostnamesOf(route);
      if (hostnames == std::set<std::string>{kProbeHostname}) {
        ++probes_;
        continue;
      }
      Pools pools;
      UC_RETURN_IF_ERROR(RewriteAllPoolUpstreams(route, dns_address_, pools));
      for (const std::string& hostname : hostnames) {
        UC_RETURN_IF_ERROR(
            AddSite(server, {IsHttps(server, port, hostname), port, hostname}, pools));
      }
      named.insert(hostnames.begin(), hostnames.end());
      // Caddy's own skip_hosts list misses a Host header that is spelt differently.
      if (std::ranges::all_of(hostnames, [&](const std::string& hostname) {
            return ListContains(unlogged, hostname) ||
                   ListContains(unlogged, absl::StrCat(hostname, ":", port));
          })) {
        Json& handlers = route.emplace("handle", Json::array()).first.value();
        handlers.insert(handlers.begin(), SkipLog());
      }
      route["terminal"] = true;
      routes.push_back(std::move(route));
    }
    named.erase("");
    if (!named.empty()) {
      routes.insert(routes.begin(), DropFinalDot(named));
      routes.push_back(NotFoundRoute(named));
    }
    server.erase("routes");
    Pools others;
    UC_RETURN_IF_ERROR(RewriteAllPoolUpstreams(server, dns_address_, others));
    server["routes"] = std::move(routes);
    return absl::OkStatus();
  }

  // Returns whether the site uses HTTPS, as Caddy's automatic HTTPS would decide.
  static bool IsHttps(const Json& server, uint16_t port, const std::string& hostname) {
    if (port == kHttpPort || port == kHttpsPort) return port == kHttpsPort;
    return server.contains("tls_connection_policies") ||
           (!hostname.empty() && !ListContains(At(server, "/automatic_https/skip"), hostname));
  }

  absl::Status AddSite(const Json& server, const routes::RoutingTable::Site& site,
                       const Pools& pools) {
    const std::string& hostname = site.hostname;
    if (hostname.empty() && (site.https || site.port == kHttpPort)) {
      return Invalid("a site on port ", site.port,
                     " needs a hostname; for those that no site claims, publish a service on "
                     "port 80");
    }
    if (hostname.rfind('*') != std::string::npos &&
        (hostname.rfind('*') != 0 || !hostname.starts_with("*."))) {
      return Invalid(hostname, ": a wildcard can only be a hostname's first part");
    }
    result_.sites[site].insert(pools.begin(), pools.end());
    if (!site.https) return absl::OkStatus();
    for (const Json& policy : At(server, "/tls_connection_policies")) {
      if (policy.contains("certificate_selection") &&
          ListContains(At(policy, "/match/sni"), hostname)) {
        return absl::OkStatus();
      }
    }
    if (const absl::Status usable = ValidateHostname(hostname); !usable.ok()) {
      return Invalid(usable.message(), ". Such a site needs http:// or `tls CERTIFICATE KEY`");
    }
    result_.secure_hostnames[hostname] = !internal_.contains(hostname);
    return absl::OkStatus();
  }

  Json config_;
  const Ipv4Address dns_address_;
  std::set<std::string> internal_;
  int probes_ = 0;
  AdaptedSnippets result_;
};

}  // namespace

absl::StatusOr<AdaptedSnippets> ReadAdaptedSnippets(const std::string& json,
                                                    const std::string& acme_ca,
                                                    Ipv4Address dns_address) {
  try {
    return AdaptedConfigReader(json, dns_address).Read(acme_ca);
  } catch (const Json::exception& error) {
    return absl::InternalError(absl::StrCat("Caddy's JSON has an unknown shape: error ", error.id));
  }
}

}  // namespace uc::caddy
