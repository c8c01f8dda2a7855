#include "machine/ingress/haproxy/frontend_config.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "machine/ingress/haproxy/runtime_maps.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

// How many trusted proxies in a row may stand between a visitor and the ingress.
constexpr int kMaxTrustedHops = 4;
constexpr char kInnerSocket[] = " user haproxy mode 600 accept-proxy";

// Finds the route of txn.host and txn.rest: that of the hostname, of a wildcard, or of the port. $0
// is a further condition.
constexpr char kFindRoute[] =
    R"(  http-request set-var(txn.route) var(txn.host),concat(,txn.rest),map_beg($$FOLDER/routes.map)$0
  http-request set-var(txn.route) var(txn.host),regsub(^[^.]*,*),concat(,txn.rest),map_beg($$FOLDER/routes.map) unless routed
  http-request set-var(txn.route) var(txn.rest),map_beg($$FOLDER/routes.map) unless routed
)";

// An app may read //admin or /%61dmin as /admin. On a site with paths, such a spelling is refused
// if it would take a request past the route that guards /admin.
constexpr char kCheckSpelling[] =
    R"(  http-request set-var(txn.clean) path,url_dec,regsub(//+,/,g) if { path -m sub // /. % } { var(txn.host),map($FOLDER/split-sites.map) -m found }
  acl respelt var(txn.clean) -m found
  http-request deny deny_status 400 if { var(txn.clean),concat(/) -m sub /./ /../ }
  http-request set-var-fmt(txn.key) %[var(txn.host)]%[var(txn.rest),field(1,/)]%[var(txn.clean)]/ if respelt
  http-request set-var(txn.matched) var(txn.route),field(3,|),length if respelt
  http-request deny deny_status 400 if respelt { var(txn.key),map_beg($FOLDER/routes.map),field(3,|),length,sub(txn.matched) gt 0 }
)";

// A gRPC call is held here, because HTTP/2 does not pass reliably through the frontend `retry`.
// gRPC-Web is plain HTTP, so its content types do not count.
constexpr char kFindPool[] = R"(  http-request set-var(txn.pool) var(txn.route),field(1,|)
  acl grpc req.fhdr(content-type) -m reg ^application/grpc($|[+;])
  acl held var(txn.id) -m found
  http-request set-var(txn.id) var(txn.route),field(2,|) if grpc { var(txn.pool),map($FOLDER/pools.map),field(3,|) -m int gt 0 }
  http-request track-sc2 var(txn.pool) table held if held
  http-request deny deny_status 503 if held { sc2_conn_cur gt 1000 }
  http-request lua.hold if held
  http-request set-var(txn.pool) var(txn.id),map($FOLDER/route-ids.map) if held
  http-request set-var(txn.state) var(txn.pool),map($FOLDER/pools.map)
)";

constexpr char kChooseBackend[] =
    R"(  use_backend well-known if { path,map($FOLDER/well-known.map) -m found }
  use_backend %[var(txn.state),field(1,|)]:grpc if grpc { var(txn.state) -m found }
  use_backend %[var(txn.state),field(1,|)] if { var(txn.state) -m found }
  default_backend no-pool
)";

// Every request goes to the access log, whose reader relies on this format, and those that end in
// an error go to HAProxy's own log too. The query is left out, because it may hold a secret.
constexpr char kLogging[] = R"(  log global
  option log-separate-errors
  option dontlognull
  log-format "%ci %HM %{+E}[var(txn.host)]%{+E}HPO %ST %{+E}[var(txn.pool)] %si %tsc %Ta ms"
  error-log-format "%ci port %fp: %[fc_err_str]"
)";

// After a reload, the old worker passes each further request to the new one, so it never routes by
// outdated maps.
constexpr char kSuccessor[] = R"(
backend successor from http
  timeout server 7d
  timeout tunnel 7d
  http-request set-log-level silent
  http-request set-header X-Uc-Port %[so_name]
  http-request set-header X-Uc-Server-Name %[ssl_fc_sni,lower]
  use-server grpc if { req.fhdr(content-type) -m reg ^application/grpc($|[+;]) }
  server new unix@/relay.sock pool-max-conn 0
  server grpc unix@/relay.sock pool-max-conn 0 proto h2 weight 0
)";

// The PROXY header names the request's route and guard, followed by a + for each earlier pass
// through here. A held request looks its pool up again, because its route may have moved meanwhile.
constexpr char kRetry[] = R"(
frontend retry from http
  bind unix@$$FOLDER/jail/retry.sock$0
  unique-id-format %[fc_pp_unique_id]+
  acl held var(txn.id),map($$FOLDER/route-ids.map),map($$FOLDER/pools.map),field(3,|) -m int gt 0
  http-request set-var(txn.id) fc_pp_unique_id,field(1,:+)
  http-request del-header X-Uc-Secret
  http-request deny deny_status 503 if { fc_pp_unique_id,length gt 80 }
  http-request track-sc0 var(txn.id),map($$FOLDER/route-ids.map) table held if held
  http-request deny deny_status 503 if { sc0_conn_cur gt 1000 }
  http-request lua.hold if held
  http-request set-var(txn.state) var(txn.id),map($$FOLDER/route-ids.map),map($$FOLDER/pools.map)
  acl has_servers var(txn.state),field(2,|) -m int gt 0
  use_backend retry-in-successor if { stopping }
  use_backend %[var(txn.state),field(1,|)]:retry if has_servers

backend retry-in-successor from http
  timeout server 7d
  timeout tunnel 7d
  server new unix@/retry.sock send-proxy-v2 proxy-v2-options unique-id pool-max-conn 0

backend held from http
  stick-table type string len 160 size 100k expire 1m store conn_cur

backend turns from http
  stick-table type integer size 100k store gpc0
)";

constexpr char kFixedAnswers[] = R"(
backend well-known from http
  http-request set-log-level silent
  http-request set-var(txn.answer) path,map($FOLDER/well-known.map)
  http-request return content-type text/plain lf-string %[var(txn.answer)] unless { path -m end /uc/health }
  http-request return content-type text/plain string "ok\n" if { var(txn.answer) -m str ok }
  http-request return status 503 content-type text/plain lf-string "%[var(txn.answer)]\n"

backend no-pool from http
  http-request deny deny_status 503 if { var(txn.pool) -m found } !{ var(txn.pool) -m str redirect to-https }
  http-request set-log-level info
  http-request redirect code 308 prefix %[var(txn.route),field(2,|)] if { var(txn.pool) -m str redirect }
  http-request redirect code 308 prefix https://%[var(txn.host)]%[var(txn.route),field(3,|)] if { var(txn.pool) -m str to-https }
  http-request return status 404 content-type text/plain string "No site has this hostname.\n"
)";

constexpr char kSharedHttpsPort[] = R"(
frontend shared-443 from tcp
$0  tcp-request inspect-delay 5s
  tcp-request content accept if { req.ssl_hello_type 1 }
  use_backend sites-443 if { req.ssl_sni,lower,map($$FOLDER/server-names.map) -m found }
  use_backend sites-443 if { req.ssl_sni,lower,regsub(^[^.]*,*),map($$FOLDER/server-names.map) -m found }
  default_backend own-proxy

backend sites-443 from tcp
  server sites unix@/https.sock send-proxy-v2
)";

// What Caddy learns about a visitor's certificate.
constexpr char kClientHeaders[] = R"(  http-request set-var(txn.server_name) ssl_fc_sni,lower
  http-request set-header X-Uc-Client-Der %[ssl_c_der,base64] if { ssl_c_used }
  http-request set-header X-Uc-Client-Subject %[ssl_c_s_dn(,0,rfc2253)] if { ssl_c_used }
  http-request set-header X-Uc-Client-Issuer %[ssl_c_i_dn(,0,rfc2253)] if { ssl_c_used }
  http-request set-header X-Uc-Client-Serial %[ssl_c_serial,hex] if { ssl_c_used }
  http-request set-header X-Uc-Client-Fingerprint %[ssl_c_der,sha2,hex,lower] if { ssl_c_used }
)";

std::string BindPrefix(uint16_t port) { return absl::StrCat("  bind 0.0.0.0:", port, " "); }

std::string PublicBinds(const Frontends& frontends, uint16_t port, absl::string_view options) {
  const std::string rest = absl::StrCat("name ", port, options, "\n");
  return absl::StrCat(BindPrefix(port), rest,
                      frontends.ipv6 ? absl::StrCat("  bind :::", port, " v6only ", rest) : "");
}

std::string Binds(const Frontends& frontends, bool shares_https_port) {
  std::string text;
  for (const auto& [port, https] : frontends.ports) {
    // A session that was verified for one site must not be resumed for another.
    const std::string tls = absl::StrCat(" ssl crt-list $FOLDER/", CertificateList(port),
                                         " strict-sni alpn h2,http/1.1",
                                         frontends.client_auth.empty() ? "" : " no-tls-tickets");
    if (port == kHttpsPort && shares_https_port) {
      absl::StrAppend(&text, "  bind unix@$FOLDER/jail/https.sock", kInnerSocket, " name ", port,
                      tls, "\n");
    } else {
      text += PublicBinds(frontends, port, https ? tls : "");
    }
  }
  return text;
}

std::string ProxyProtocolRule(const routes::TrustedProxies& trusted) {
  if (!trusted.proxy_protocol) return "";
  return "  tcp-request connection expect-proxy layer4 if { src -f $FOLDER/trusted.list }\n";
}

// Sets the source address and X-Forwarded-Proto to the visitor's. Each proxy appends its own client
// to the header, so the entries are believed from the right, for as long as they are trusted.
std::string VisitorRules(const routes::TrustedProxies& trusted) {
  constexpr char kOwnScheme[] =
      "  http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]";
  if (trusted.ranges.empty()) return absl::StrCat(kOwnScheme, "\n");
  std::string text =
      absl::StrCat("  acl trusted src -f $FOLDER/trusted.list\n",
                   "  http-request set-header X-Forwarded-Proto https if trusted { "
                   "req.hdr(x-forwarded-proto) -i https }\n",
                   kOwnScheme, " unless trusted { req.hdr(x-forwarded-proto) https }\n");
  if (trusted.header.empty() && trusted.proxy_protocol) return text;
  const std::string header = trusted.header.empty() ? "X-Forwarded-For" : trusted.header;
  const auto entry = [&](int hop) {
    return Quote(absl::StrCat("req.hdr_ip(\"", header, "\",-", hop, ")"));
  };
  std::string believed = "trusted";
  for (int hop = 1; hop <= kMaxTrustedHops; ++hop) {
    absl::StrAppend(&text, "  http-request set-src ", entry(hop), " if ", believed, "\n");
    absl::StrAppend(&believed, " { ", entry(hop), " -f $FOLDER/trusted.list }");
  }
  return text;
}

// The handshake's server name decides whether a visitor must show a certificate, so the Host header
// must equal that name.
std::string ClientAuthRules(const Frontends& frontends) {
  std::string text;
  for (const auto& [site, auth] : frontends.client_auth) {
    const std::string id = RouteId({site});
    absl::SubstituteAndAppend(&text, R"(  acl site-$0 var(txn.route),field(2,|) -m str $0
  http-request deny status 421 if site-$0 !{ var(txn.server_name),strcmp(txn.host) eq 0 }
)",
                              id);
    const std::string known = "req.fhdr(x-uc-client-fingerprint)";
    if (auth.required)
      absl::StrAppend(&text, "  http-request deny if site-", id, " !{ ", known, " -m found }\n");
    if (auth.fingerprints.empty()) continue;
    for (const std::string& fingerprint : auth.fingerprints)
      absl::StrAppend(&text, "  acl listed-", id, " ", known, " -i ", Quote(fingerprint), "\n");
    absl::StrAppend(&text, "  http-request deny if site-", id, " { ", known, " -m found } !listed-",
                    id, "\n");
  }
  return text;
}

// Returns the rules that find a request's pool. `port` is an expression for the port that was
// called.
std::string RoutingRules(const Frontends& frontends, absl::string_view port) {
  std::string text =
      absl::StrCat(kLogging, "  unique-id-format %[var(txn.route),field(2,|),concat(,txn.guard)]\n",
                   "  acl routed var(txn.route) -m found\n",
                   "  http-request set-var(txn.host) req.fhdr(host),field(1,:),rtrim(.),lower\n",
                   "  http-request set-var-fmt(txn.rest) :%[", port, "]%[path]/\n",
                   absl::Substitute(kFindRoute, ""));
  if (!frontends.trusted_proxies.ranges.empty()) {
    // A trusted proxy that has ended TLS itself would be redirected forever.
    absl::StrAppend(&text, R"(  acl was_https req.hdr(x-forwarded-proto) https
  acl to_https var(txn.route) -m beg to-https|
  http-request set-var-fmt(txn.rest) :%[var(txn.route),field(2,|)]%[path]/ if was_https to_https
  http-request unset-var(txn.route) if was_https to_https
)",
                    absl::Substitute(kFindRoute, " unless routed"));
  }
  return absl::StrCat(text, frontends.paths ? kCheckSpelling : "", ClientAuthRules(frontends),
                      kFindPool);
}

std::string PublicFrontend(const Frontends& frontends, bool shares_https_port) {
  return absl::StrCat("\nfrontend sites from http\n", Binds(frontends, shares_https_port),
                      ProxyProtocolRule(frontends.trusted_proxies),
                      VisitorRules(frontends.trusted_proxies),
                      R"(  http-request set-header X-Forwarded-For %[src]
  http-request set-header X-Real-Ip %[src]
  http-request set-header X-Forwarded-Host %[req.fhdr(host)]
  http-request del-header Forwarded
  http-request del-header X-Uc- -m beg
)",
                      frontends.client_auth.empty() ? "" : kClientHeaders,

                      RoutingRules(frontends, "so_name"),
                      "  use_backend successor if { stopping }\n", kChooseBackend);
}

std::string RelayFrontend(const Frontends& frontends) {
  return absl::StrCat(
      "\nfrontend relay from http\n  bind unix@$FOLDER/jail/relay.sock user haproxy mode 600", R"(
  http-request set-src req.hdr_ip(x-forwarded-for)
  http-request set-var(txn.port) req.fhdr(x-uc-port)
  http-request set-var(txn.server_name) req.fhdr(x-uc-server-name)
  http-request del-header X-Uc-Port
  http-request del-header X-Uc-Server-Name
)",
      RoutingRules(frontends, "var(txn.port)"), kChooseBackend);
}

}  // namespace

std::string FrontendConfig(const Frontends& frontends, bool shares_https_port) {
  const std::string shared =
      absl::Substitute(kSharedHttpsPort, PublicBinds(frontends, kHttpsPort, "") +
                                             ProxyProtocolRule(frontends.trusted_proxies));
  return absl::StrCat(shares_https_port ? shared : "", PublicFrontend(frontends, shares_https_port),
                      kSuccessor, RelayFrontend(frontends), absl::Substitute(kRetry, kInnerSocket),
                      kFixedAnswers);
}

std::string CertificateListEntry(const routes::RoutingTable::Site& site, const Layout& layout,
                                 const std::string& folder) {
  const Frontends& frontends = layout.frontends;
  std::string entry = folder + CertificateFile(site.hostname);
  if (const auto auth = frontends.client_auth.find(site); auth != frontends.client_auth.end()) {
    absl::StrAppend(&entry, " [ca-file ", folder, AuthoritiesFile(site), " verify ",
                    auth->second.required ? "required]" : "optional]");
  }
  absl::StrAppend(&entry, " ", site.hostname);
  // HAProxy would prefer a wildcard's ECDSA certificate to a hostname's own RSA certificate.
  for (const std::string& hostname : CertifiedUnder(site.hostname, layout.certified.at(site.port)))
    absl::StrAppend(&entry, " !", hostname);
  return entry + "\n";
}

std::string AuthoritiesFile(const routes::RoutingTable::Site& site) {
  return absl::StrCat("certificates/", RouteId({site}), ".authorities");
}

bool ConfigListensOn(const std::string& config, uint16_t port) {
  return absl::StrContains(config, "\n" + BindPrefix(port));
}

}  // namespace uc::haproxy
