#include "machine/ingress/caddy/caddy_config.h"

#include <algorithm>

#include "machine/ingress/caddy/caddy_json.h"
#include "machine/ingress/caddy/visitor.h"
#include "machine/network/routes/ingress_names.h"

namespace uc::caddy {
namespace {

// A failed dial closes the request's body, so the retry would fail too. Naming the body in a
// placeholder makes Caddy keep it in memory, which is safe for a body under 100 kB.
Json KeepSmallBody() {
  return Route({{"header_regexp", {{"Content-Length", {{"pattern", "^[1-9][0-9]{0,4}$"}}}}}},
               {{"handler", "vars"}, {"uc_body", "{http.request.body}"}});
}

void CompleteServer(Json& server, const CaddySettings& settings) {
  const Json has_secret = {{"header", {{kSecretHeader, ListOf(settings.secret)}}}};
  Json& routes = server["routes"];
  routes.insert(routes.begin(), KeepSmallBody());
  routes.insert(routes.begin(), Route(Not(has_secret), Respond(403)));
  server["automatic_https"] = {{"disable", true}};
  server["protocols"] = Json::array({"h1", "h2"});
  if (server.contains("tls_connection_policies")) {
    server["tls_connection_policies"] = ListOf(
        {{"default_sni", kOwnHostname}, {"certificate_selection", {{"any_tag", ListOf("uc")}}}});
  } else {
    server["protocols"].push_back("h2c");
  }
}

void CompleteLogs(Json& logs, const Json& servers) {
  Json& standard = logs["default"];
  // An access log without its own file goes to the default log at level INFO, so the level is
  // raised only if there are no access logs.
  const auto has_logs = [](const Json& server) { return server.contains("logs"); };
  if (std::none_of(servers.begin(), servers.end(), has_logs)) standard.emplace("level", "WARN");
  for (Json& log : logs) FilterLog(log);
}

}  // namespace

routes::Backend ListenerFor(uint16_t port) { return {{0x7fd40000U | port}, routes::kLoopbackPort}; }

std::string CaddyConfig(const CaddySettings& settings, const std::string& snippets) {
  Json config = snippets.empty() ? Json::object() : Json::parse(snippets);
  config["admin"] = {{"listen", "unix/" + settings.admin_socket},
                     {"origins", ListOf("localhost")},
                     {"config", {{"persist", false}}}};
  config["storage"] = {{"module", "file_system"}, {"root", settings.storage_folder}};
  CompleteLogs(config["logging"]["logs"], At(config, "/apps/http/servers"));
  if (snippets.empty()) return Dump(config);

  Json& apps = config["apps"];
  for (Json& server : apps["http"]["servers"]) CompleteServer(server, settings);
  apps["http"].emplace("grace_period", "5s");
  const Json own = {{"certificate", settings.certificate_file},
                    {"key", settings.certificate_file},
                    {"tags", ListOf("uc")}};
  apps["tls"] = {{"certificates", {{"load_files", ListOf(own)}}}, {"disable_ocsp_stapling", true}};
  // A snippet's acme_server must not add its root to the machine's own.
  apps["pki"] = {{"certificate_authorities", {{"local", {{"install_trust", false}}}}}};
  return Dump(config);
}

}  // namespace uc::caddy
