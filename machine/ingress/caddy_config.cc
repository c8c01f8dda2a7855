#include "machine/ingress/caddy_config.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "machine/dns/ingress_zone.h"
#include "machine/mesh/mesh.h"

namespace uc {
namespace {

using Json = nlohmann::json;

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;
constexpr char kPublicServerPrefix[] = "port-";
constexpr char kHostname[] = "{uc_hostname}";

std::string AddressOf(const Backend& backend) {
  return absl::StrCat(backend.address.ToString(), ":", backend.port);
}

Json ListOf(const Json& item) { return Json::array({item}); }

Json Resolver(Ipv4Address dns_address) {
  return {{"addresses", ListOf("udp/" + AddressOf({dns_address, kIngressDnsPort}))}};
}

// Sets kHostname from the visitor's text, if that is a name that can be looked up.
Json ReadHostname(const std::string& source) {
  const std::string label = "[A-Za-z0-9_](?:[A-Za-z0-9_-]{0,61}[A-Za-z0-9_])?";
  const Json too_long = {{"input_regexp", absl::StrCat("^.{", kMaxSiteHostnameLength, "}\\.?[^.]")},
                         {"outputs", ListOf(kUnusableHostname)}};
  const Json name = {{"input_regexp", absl::StrCat("^(", label, "(?:\\.", label, ")*)\\.?$")},
                     {"outputs", ListOf("${1}")}};
  return {{"handler", "map"},
          {"source", source},
          {"destinations", ListOf(kHostname)},
          {"mappings", Json::array({too_long, name})},
          {"defaults", ListOf(kUnusableHostname)}};
}

// SRV and not A: an answer carries ports, and Caddy caps only the SRV cache (at 100 names), which
// matters when visitors choose the names.
Json ProxyTo(const std::string& question, Ipv4Address dns_address) {
  return {{"handler", "reverse_proxy"},
          {"dynamic_upstreams",
           {{"source", "srv"},
            {"name", question + "."},
            {"refresh", absl::FormatDuration(kUpstreamRefresh)},
            {"resolver", Resolver(dns_address)}}},
          // A failed dial is tried again for any request, a later failure only for GET.
          {"load_balancing",
           {{"selection_policy", {{"policy", "round_robin"}}},
            {"retries", 20},
            {"try_duration", "20s"},
            {"try_interval", "25ms"}}},
          {"transport",
           {{"protocol", "http"},
            {"dial_timeout", "1s"},
            {"keep_alive",
             {{"probe_interval", "3s"}, {"max_idle_conns_per_host", 128}, {"idle_timeout", "2m"}}},
            {"resolver", Resolver(dns_address)}}}};
}

// A failed dial closes the request's body, and the next try then fails too. Naming the body in a
// placeholder makes Caddy keep it in memory instead, which is safe for one of under 100 kB.
Json KeepSmallBody() {
  const Json is_small = {
      {"header_regexp", {{"Content-Length", {{"pattern", "^[1-9][0-9]{0,4}$"}}}}}};
  return {{"match", ListOf(is_small)},
          {"handle", ListOf({{"handler", "vars"}, {"uc_body", "{http.request.body}"}})}};
}

Json Route(const Json& handlers) { return {{"handle", handlers}}; }

Json Server(const std::string& address, const Json& routes) {
  return {{"listen", ListOf(address)},
          {"routes", routes},
          {"protocols", Json::array({"h1", "h2"})},
          {"read_header_timeout", "1m"},
          {"automatic_https", {{"disable", true}}}};
}

Json PublicServer(uint16_t port, bool https, Ipv4Address dns_address) {
  const Json catch_all =
      Route(Json::array({ReadHostname("{http.request.host}"),
                         ProxyTo(SiteQuestion(https, port, kHostname), dns_address)}));
  Json server = Server(absl::StrCat(":", port), Json::array({KeepSmallBody(), catch_all}));
  if (https) server["tls_connection_policies"] = ListOf(Json::object());
  return server;
}

Json FixedServer(const Backend& backend, Json response) {
  response["handler"] = "static_response";
  return Server(AddressOf(backend), ListOf(Route(ListOf(response))));
}

Json TextServer(const Backend& backend, int status, const char* text) {
  return FixedServer(backend, {{"status_code", status}, {"body", text}});
}

Json RedirectServer(uint16_t port) {
  const std::string location =
      absl::StrCat("https://{http.request.host}", port == kHttpsPort ? "" : absl::StrCat(":", port),
                   "{http.request.uri}");
  return FixedServer(RedirectBackend(port),
                     {{"status_code", 308}, {"headers", {{"Location", ListOf(location)}}}});
}

Json CertificateGate(Ipv4Address dns_address) {
  return Server(AddressOf(kCertificateGate),
                ListOf(Route(Json::array({ReadHostname("{http.request.uri.query.domain}"),
                                          ProxyTo(CertificateQuestion(kHostname), dns_address)}))));
}

Json Servers(const CaddySettings& settings) {
  Json servers = {
      {"not-found", TextServer(kNotFoundBackend, 404, "No site has this hostname.\n")},
      {"no-replica", TextServer(kNoReplicaBackend, 503, "This site has no ready replica.\n")},
      {"allowed", TextServer(kAllowedBackend, 200, "")},
      {"certificate-gate", CertificateGate(settings.dns_address)}};
  for (const auto& [port, https] : settings.listeners) {
    servers[absl::StrCat(kPublicServerPrefix, port)] =
        PublicServer(port, https, settings.dns_address);
    if (https) servers[absl::StrCat("redirect-", port)] = RedirectServer(port);
  }
  return servers;
}

// Certificates are made at a name's first handshake, if the gate allows it.
Json Certificates() {
  const Json policy = {{"on_demand", true}, {"issuers", ListOf({{"module", "internal"}})}};
  return {{"automation",
           {{"policies", ListOf(policy)},
            {"on_demand", {{"ask", "http://" + AddressOf(kCertificateGate) + "/"}}}}}};
}

}  // namespace

Listeners ListenersFor(const RoutingTable& routes) {
  Listeners listeners = {{kHttpPort, false}, {kHttpsPort, true}};
  for (const auto& [site, backends] : routes.sites) {
    if (site.port != 0 && site.port != kLoopbackPort) listeners.try_emplace(site.port, site.https);
  }
  return listeners;
}

absl::Status CheckSites(const RoutingTable& routes, const Listeners& listeners) {
  for (const auto& [site, backends] : routes.sites) {
    const auto listener = listeners.find(site.port);
    std::string problem;
    if (site.hostname.size() > kMaxSiteHostnameLength) {
      problem = absl::StrCat("its name is longer than ", kMaxSiteHostnameLength, " characters");
    } else if (listener == listeners.end()) {
      problem = "that port is reserved";
    } else if (listener->second != site.https) {
      problem = absl::StrCat("that port serves ", listener->second ? "HTTPS" : "plain HTTP");
    } else {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat("cannot serve ", site.https ? "https" : "http",
                                                   "://", site.hostname, ":", site.port, ": ",
                                                   problem));
  }
  return absl::OkStatus();
}

std::string CaddyConfig(const CaddySettings& settings) {
  const Json config = {
      {"admin",
       {{"listen", "unix/" + settings.admin_socket},
        {"origins", ListOf("localhost")},
        {"config", {{"persist", false}}}}},
      {"logging", {{"logs", {{"default", {{"level", "WARN"}}}}}}},
      {"storage", {{"module", "file_system"}, {"root", settings.storage_folder}}},
      {"apps",
       {{"http", {{"grace_period", "5s"}, {"servers", Servers(settings)}}},
        {"tls", Certificates()},
        {"pki", {{"certificate_authorities", {{"local", {{"install_trust", false}}}}}}}}}};
  return config.dump(2, ' ', false, Json::error_handler_t::replace);
}

std::vector<uint16_t> PublicPortsIn(const std::string& config) {
  const Json parsed = Json::parse(config, nullptr, /*allow_exceptions=*/false);
  const Json::json_pointer servers("/apps/http/servers");
  std::vector<uint16_t> ports;
  if (!parsed.contains(servers)) return ports;
  for (const auto& server : parsed[servers].items()) {
    absl::string_view name = server.key();
    uint32_t port = 0;
    if (absl::ConsumePrefix(&name, kPublicServerPrefix) && absl::SimpleAtoi(name, &port)) {
      ports.push_back(port);
    }
  }
  return ports;
}

}  // namespace uc
