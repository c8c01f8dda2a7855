#include "machine/ingress/caddy/caddy_config.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "machine/ingress/caddy/caddy_json.h"
#include "machine/network/dns/ingress_zone.h"

namespace uc::caddy {
namespace {

constexpr char kHostname[] = "{uc_hostname}";

// Returns a handler that sets the placeholder kHostname from `source`, which the client controls. A
// text that cannot be looked up in DNS becomes kUnusableHostname.
Json ReadHostname(const std::string& source) {
  const std::string label = "[A-Za-z0-9_](?:[A-Za-z0-9_-]{0,61}[A-Za-z0-9_])?";
  const Json too_long = {
      {"input_regexp", absl::StrCat("^.{", routes::kMaxSiteHostnameLength, "}\\.?[^.]")},
      {"outputs", ListOf(dns::kUnusableHostname)}};
  const Json name = {{"input_regexp", absl::StrCat("^(", label, "(?:\\.", label, ")*)\\.?$")},
                     {"outputs", ListOf("${1}")}};
  return {{"handler", "map"},
          {"source", source},
          {"destinations", ListOf(kHostname)},
          {"mappings", Json::array({too_long, name})},
          {"defaults", ListOf(dns::kUnusableHostname)}};
}

Json Proxy(const Json& upstreams, const Json& transport) {
  return {{"handler", "reverse_proxy"},
          {"dynamic_upstreams", upstreams},
          // Caddy retries a failed dial for any request, but a later failure only for GET.
          {"load_balancing",
           {{"selection_policy", {{"policy", "round_robin"}}},
            {"retries", 20},
            {"try_duration", "20s"},
            {"try_interval", "25ms"}}},
          {"transport", transport}};
}

// The lookup uses SRV rather than A records. An SRV answer carries ports, and Caddy limits only its
// SRV cache (to 100 names), which matters because clients choose the names.
Json ProxyTo(const std::string& question, Ipv4Address dns_address) {
  return Proxy(
      DynamicUpstreams("srv", question, dns_address),
      {{"protocol", "http"},
       {"dial_timeout", "1s"},
       {"keep_alive",
        {{"probe_interval", "3s"}, {"max_idle_conns_per_host", 128}, {"idle_timeout", "2m"}}},
       {"resolver", Resolver(dns_address)}});
}

Json Route(const Json& handlers) { return {{"handle", handlers}}; }

Json Route(const Json& matchers, const Json& handlers) {
  return {{"match", ListOf(matchers)}, {"handle", handlers}};
}

// Returns the route for gRPC. Caddy 2.6 ignores the resolver for h2c, so it needs plain addresses
// and a port. The route first proxies an empty request, and reads the pool and the port from the
// name of that request's upstream. See DetourQuestion.
Json GrpcRoute(uint16_t port, bool https, Ipv4Address dns_address) {
  const Json read_name = {
      {"handler", "map"},
      {"source", "{http.reverse_proxy.upstream.host}"},
      {"destinations", Json::array({"{uc_pool}", "{uc_port}"})},
      {"mappings",
       ListOf({{"input_regexp", absl::StrCat("^(p([0-9]+)\\..*)", dns::kPoolLookupZone, ".*$")},
               {"outputs", Json::array({"${1}", "${2}"})}})}};
  // Caddy evaluates a map at each use, and the next proxy changes the map's source, so the results
  // are copied into variables.
  const Json keep = {{"handler", "vars"}, {"pool", "{uc_pool}"}, {"port", "{uc_port}"}};
  Json detour = ProxyTo(dns::PoolLookupQuestion(https, port, kHostname), dns_address);
  detour["rewrite"] = {{"method", "GET"}};
  detour["handle_response"] = ListOf({{"match", {{"status_code", ListOf(200)}}},
                                      {"routes", ListOf(Route(Json::array({read_name, keep})))}});
  Json pool = DynamicUpstreams("a", "{http.vars.pool}", dns_address);
  pool["port"] = "{http.vars.port}";
  const Json h2c = {
      {"protocol", "http"}, {"dial_timeout", "1s"}, {"versions", Json::array({"h2c", "2"})}};
  return Route({{"header_regexp", {{"Content-Type", {{"pattern", "^application/grpc($|[+;])"}}}}}},
               Json::array({ReadHostname("{http.request.host}"), detour, Proxy(pool, h2c)}));
}

// A challenge that is not uc's is passed on to the site, which may be obtaining its own
// certificate.
Json ChallengeRoute(const std::string& root) {
  const Json serve =
      Route({{"file", {{"root", root}}}}, ListOf({{"handler", "file_server"}, {"root", root}}));
  return Route({{"path_regexp", {{"pattern", R"(^/\.well-known/acme-challenge/[\w-]+$)"}}}},
               ListOf({{"handler", "subroute"}, {"routes", ListOf(serve)}}));
}

// Returns the health route for load balancers. A file decides the answer, so a change needs no
// reload.
Json HealthRoute(const std::string& root) {
  const auto answer = [](int status, const char* text) {
    return ListOf({{"handler", "static_response"}, {"status_code", status}, {"body", text}});
  };
  const Json routes =
      Json::array({Route({{"file", {{"root", root}, {"try_files", ListOf(kDrainedFile)}}}},
                         answer(503, "drained\n")),
                   Route(answer(200, "ok\n"))});
  return Route({{"path", ListOf("/.well-known/uc/health")}},
               ListOf({{"handler", "subroute"}, {"routes", routes}}));
}

// A failed dial closes the request's body, so the retry would fail too. Naming the body in a
// placeholder makes Caddy keep it in memory, which is safe for a body under 100 kB.
Json KeepSmallBody() {
  const Json is_small = {
      {"header_regexp", {{"Content-Length", {{"pattern", "^[1-9][0-9]{0,4}$"}}}}}};
  return {{"match", ListOf(is_small)},
          {"handle", ListOf({{"handler", "vars"}, {"uc_body", "{http.request.body}"}})}};
}

Json Server(const std::string& address, const Json& routes) {
  return {{"listen", ListOf(address)},
          {"routes", routes},
          {"protocols", Json::array({"h1", "h2"})},
          {"read_header_timeout", "1m"},
          {"automatic_https", {{"disable", true}}}};
}

// `snippets` is the server that the snippets define for this port, or null.
Json PublicServer(uint16_t port, bool https, const CaddySettings& settings, Json snippets) {
  Json routes = Json::array({KeepSmallBody()});
  if (port == kHttpPort) {
    routes.push_back(ChallengeRoute(settings.challenge_root));
    routes.push_back(HealthRoute(settings.challenge_root));
  }
  for (const Json& route : snippets["routes"]) routes.push_back(route);
  // A `log` in one snippet turns on access logs for the whole server, so other requests skip the
  // log.
  if (snippets.contains("logs")) routes.push_back(Route(ListOf(SkipLog())));
  routes.push_back(GrpcRoute(port, https, settings.dns_address));
  routes.push_back(Route(
      Json::array({ReadHostname("{http.request.host}"),
                   ProxyTo(dns::SiteQuestion(https, port, kHostname), settings.dns_address)})));
  Json server = Server(absl::StrCat(":", port), routes);
  for (const auto& item : snippets.items()) {
    if (!server.contains(item.key()) || item.key() == "read_header_timeout") {
      server[item.key()] = item.value();
    }
  }
  if (!https) {
    server["protocols"].push_back("h2c");
    server.erase("tls_connection_policies");
  } else if (Json& policies = server["tls_connection_policies"];
             policies.empty() || policies.back().contains("match")) {
    policies.push_back(Json::object());
  }
  return server;
}

Json FixedServer(const routes::Backend& backend, Json response) {
  response["handler"] = "static_response";
  return Server(AddressOf(backend), ListOf(Route(ListOf(response))));
}

Json TextServer(const routes::Backend& backend, int status, const char* text) {
  return FixedServer(backend, {{"status_code", status}, {"body", text}});
}

Json RedirectServer(uint16_t port) {
  const std::string location =
      absl::StrCat("https://{http.request.host}", port == kHttpsPort ? "" : absl::StrCat(":", port),
                   "{http.request.uri}");
  return FixedServer(dns::RedirectBackend(port),
                     {{"status_code", 308}, {"headers", {{"Location", ListOf(location)}}}});
}

// Returns the loopback server from which Caddy fetches certificates. It uses a template, because
// nothing else in Caddy can convert a name to lower case.
Json CertificateServer(const CaddySettings& settings) {
  const Json text = {
      {"handler", "static_response"},
      {"headers", {{"Content-Type", ListOf("text/plain")}}},
      {"body", R"({{$name := placeholder "uc_hostname" | lower}})"
               "{{if fileExists $name}}{{include $name}}{{else}}{{httpError 204}}{{end}}"}};
  const Json handlers =
      Json::array({ReadHostname("{http.request.uri.query.server_name}"),
                   {{"handler", "templates"}, {"file_root", settings.certificate_folder}},
                   text});
  return Server(AddressOf(dns::kCertificateServer),
                ListOf(Route({{"path", ListOf("/" + settings.secret)}}, handlers)));
}

Json Servers(const CaddySettings& settings, Json snippets) {
  Json servers = {
      {"not-found", TextServer(dns::kNotFoundBackend, 404, "No site has this hostname.\n")},
      {"no-replica", TextServer(dns::kNoReplicaBackend, 503, "This site has no ready replica.\n")},
      {"agreeing", TextServer(dns::kAlwaysOkBackend, 200, "")},
      {"certificates", CertificateServer(settings)}};
  for (const auto& [port, https] : settings.listeners) {
    const std::string name = absl::StrCat(kPublicServerPrefix, port);
    servers[name] = PublicServer(port, https, settings, snippets[name]);
    if (https) servers[absl::StrCat("redirect-", port)] = RedirectServer(port);
  }
  return servers;
}

// Caddy fetches the certificate at each handshake and never obtains one itself. The internal issuer
// only displaces Caddy's default issuers, and the `ask` endpoint always refuses.
Json Automation(const CaddySettings& settings) {
  const std::string url =
      absl::StrCat("http://", AddressOf(dns::kCertificateServer), "/", settings.secret);
  const Json policy = {{"get_certificate", ListOf({{"via", "http"}, {"url", url}})},
                       {"issuers", ListOf({{"module", "internal"}})}};
  return {{"policies", ListOf(policy)},
          {"on_demand", {{"ask", "http://" + AddressOf(dns::kNotFoundBackend) + "/"}}}};
}

// Caddy prefers any loaded certificate that covers the hostname, even another site's. A policy that
// asks for a tag which no certificate has makes Caddy fetch uc's certificate instead.
void KeepCertificatesToTheirSites(Json& servers) {
  for (Json& server : servers) {
    if (!server.contains("tls_connection_policies")) continue;
    for (Json& policy : server["tls_connection_policies"]) {
      policy.emplace("certificate_selection", Json{{"any_tag", ListOf("none")}});
    }
  }
}

}  // namespace

Listeners ListenersFor(const routes::RoutingTable& routes) {
  Listeners listeners = {{kHttpPort, false}, {kHttpsPort, true}};
  for (const auto& [site, backends] : routes.sites) {
    if (site.port != 0 && site.port != routes::kLoopbackPort)
      listeners.try_emplace(site.port, site.https);
  }
  return listeners;
}

absl::Status CheckSites(const routes::RoutingTable& routes, const Listeners& listeners) {
  for (const auto& [site, backends] : routes.sites) {
    const auto listener = listeners.find(site.port);
    std::string problem;
    if (site.hostname.size() > routes::kMaxSiteHostnameLength) {
      problem =
          absl::StrCat("its name is longer than ", routes::kMaxSiteHostnameLength, " characters");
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
  Json config = settings.snippets.empty() ? Json::object() : Json::parse(settings.snippets);
  config["admin"] = {{"listen", "unix/" + settings.admin_socket},
                     {"origins", ListOf("localhost")},
                     {"config", {{"persist", false}}}};
  config["storage"] = {{"module", "file_system"}, {"root", settings.storage_folder}};
  Json& http = config["apps"]["http"];
  http["servers"] = Servers(settings, http["servers"]);
  http.emplace("grace_period", "5s");
  if (config.contains(Json::json_pointer("/apps/tls/certificates/load_files"))) {
    KeepCertificatesToTheirSites(http["servers"]);
  }
  // An access log without its own file goes to the default log at level INFO, so the level is
  // raised only if there are no access logs.
  const auto has_logs = [](const Json& server) { return server.contains("logs"); };
  if (std::none_of(http["servers"].begin(), http["servers"].end(), has_logs)) {
    config["logging"]["logs"]["default"].emplace("level", "WARN");
  }
  config["apps"]["tls"]["automation"] = Automation(settings);
  config["apps"]["pki"] = {{"certificate_authorities", {{"local", {{"install_trust", false}}}}}};
  return Dump(config);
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

}  // namespace uc::caddy
