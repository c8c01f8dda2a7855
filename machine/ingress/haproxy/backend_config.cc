#include "machine/ingress/haproxy/backend_config.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/crypto.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

// HAProxy closes half of the idle connections to a server in each such period, so none is left
// after a second. An app that ends idle connections later than that never ends one under a request.
// A server that is added through the socket keeps no connections unless pool-max-conn is given.
constexpr char kIdleConnections[] = " pool-max-conn -1 pool-purge-delay 100ms";
// HAProxy can measure a body of unknown length only while that body fits into its buffer.
constexpr uint64_t kMeasurableBodyBytes = 16 << 10;

// There are two servers for the retry, because HAProxy waits a second before it retries in a
// backend that has only one.
constexpr char kPickServer[] = R"(  retries 1
  retry-on conn-failure empty-response
  http-request disable-l7-retry unless { method GET HEAD OPTIONS }
  http-request track-sc0 be_id table turns
  http-request set-var(txn.servers) var(txn.state),field(2,|)
  http-request set-var(txn.turn) sc0_inc_gpc0,mod(txn.servers)
$0  use-server %[var(txn.pool),concat(|,txn.turn),map($$FOLDER/turns.map)] if TRUE
  server retry-1 $1
  server retry-2 $1
)";

constexpr char kRetryServer[] =
    "unix@/retry.sock send-proxy-v2 proxy-v2-options unique-id pool-max-conn 0";

std::string RateTable(const routes::HttpPolicy& policy) {
  if (policy.rate_requests == 0) return "";
  return absl::Substitute("  stick-table type ipv6 size 100k expire $0 store gpc0,gpc0_rate($1)\n",
                          Milliseconds(2 * policy.rate_period), Milliseconds(policy.rate_period));
}

std::string AccessRules(const BackendGroup& group) {
  const routes::HttpPolicy& policy = group.settings.policy;
  std::string text;
  for (const std::string& range : policy.allow)
    absl::StrAppend(&text, "  acl allowed src ", Quote(range), "\n");
  if (!policy.allow.empty()) text += "  http-request deny unless allowed\n";
  if (policy.maintenance) {
    for (const std::string& range : policy.maintenance->allow)
      absl::StrAppend(&text, "  acl let_through src ", Quote(range), "\n");
    absl::StrAppend(&text, "  http-request use-service lua.maintenance",
                    policy.maintenance->allow.empty() ? "\n" : " unless let_through\n");
  }
  if (policy.rate_requests != 0) {
    // Refused requests are not counted, so a visitor over the limit still gets its share.
    absl::SubstituteAndAppend(
        &text, R"(  http-request track-sc1 src,ipmask(32,64) table $0
  http-request deny status 429 content-type text/plain string "Too many requests.\n" hdr Retry-After $1 if { sc1_gpc0_rate ge $2 }
  http-request sc-inc-gpc0(1)
)",
        group.name, absl::ToInt64Seconds(absl::Ceil(policy.rate_period, absl::Seconds(1))),
        policy.rate_requests);
  }
  if (policy.logins) {
    text +=
        "  http-request set-var(txn.login) \"req.fhdr(authorization),word(2,' "
        "'),b64dec,sha2,hex\"\n"
        "  acl logged_in always_false\n";
    for (const std::string& login : *policy.logins)
      absl::StrAppend(&text, "  acl logged_in var(txn.login) -m str -i ", Quote(login), "\n");
    text +=
        "  http-request auth realm Restricted unless logged_in\n"
        "  http-request del-header Authorization\n";
  }
  return text;
}

std::string BodyRules(uint64_t max_bytes) {
  if (max_bytes == 0) return "";
  return absl::Substitute(
      R"(  acl measured req.hdr(content-length) -m found
  acl upgrade req.hdr(upgrade) -m found
  acl chunked req.hdr(transfer-encoding) -m found
  http-request deny deny_status 413 if { req.hdr_val(content-length) gt $0 }
  http-request wait-for-body time 1m at-least $1 if chunked || !measured !upgrade
  http-request deny status $2 content-type text/plain string "$3\n" if !measured { req.body_len ge $1 }
)",
      max_bytes, std::min(max_bytes + 1, kMeasurableBodyBytes),
      max_bytes < kMeasurableBodyBytes ? 413 : 411,
      max_bytes < kMeasurableBodyBytes ? "The request's body is too large."
                                       : "This site needs a Content-Length for a large body.");
}

std::string RewriteRules(const BackendSettings& settings) {
  std::string text;
  if (settings.policy.strip_prefix) {
    text += R"(  http-request set-var(txn.path) path
  http-request set-header X-Forwarded-Prefix %[var(txn.route),field(3,|)]
  http-request del-header X-Forwarded-Prefix unless { var(txn.route),field(3,|) -m beg / }
  http-request set-path "%[var(txn.route),concat(|,txn.path),regsub('^[^|]*[|][^|]*[|]([^|]*)[|]\\1/?','/')]"
)";
  }
  for (const auto& [name, value] : settings.policy.headers) {
    absl::StrAppend(&text, "  http-after-response ",
                    value.empty()
                        ? "del-header " + Quote(name)
                        : absl::StrCat("set-header ", Quote(name), " ", QuoteFormat(value)),
                    "\n");
  }
  return text;
}

// Services may share a hostname, so each has a cookie of its own.
std::string StickyRules(const BackendGroup& group) {
  if (!group.settings.policy.sticky) return "";
  return absl::Substitute(
      R"(  http-request set-var(txn.cookie) req.cook($0)
  http-request set-var(txn.stuck) var(txn.pool),concat(|c,txn.cookie),map($$FOLDER/turns.map)
  http-response set-var(txn.server) srv_name
  http-response set-var(txn.new_cookie) var(txn.pool),concat(|s,txn.server),map($$FOLDER/turns.map) unless { var(txn.stuck),strcmp(txn.server) eq 0 }
  http-response add-header Set-Cookie "$0=%[var(txn.new_cookie)]; Path=/; HttpOnly; SameSite=Lax" if { var(txn.new_cookie) -m found }
  use-server %[var(txn.stuck)] if { var(txn.stuck) -m found }
)",
      "uc-replica-" + group.service);
}

std::string TimeoutRules(const routes::HttpPolicy& policy, bool first_backend) {
  const routes::HttpPolicy defaults;
  std::string text;
  if (policy.response_timeout != defaults.response_timeout) {
    absl::StrAppend(&text, "  timeout server ", Milliseconds(policy.response_timeout), "\n");
    // The time for which a request is held must not count as the replica's.
    if (first_backend) {
      absl::StrAppend(&text, "  http-request set-timeout server ",
                      Milliseconds(policy.response_timeout + absl::Minutes(10)),
                      " if { var(txn.state),field(2,|) -m int 0 }\n");
    }
  }
  if (policy.stream_timeout != defaults.stream_timeout)
    absl::StrAppend(&text, "  timeout tunnel ", Milliseconds(policy.stream_timeout), "\n");
  return text;
}

// A held request may have been admitted under other settings than those of the pool that serves it
// in the end. So the first backend notes its guard, and the second demands it.
std::string GuardRules(const BackendSettings& settings, bool first_backend) {
  const std::string guard = GuardOf(settings);
  if (guard.empty()) return "";
  return absl::Substitute(
      first_backend ? "  http-request set-var(txn.guard) str(:$0)\n"
                    : "  http-request deny deny_status 503 unless { fc_pp_unique_id -m sub :$0 }\n",
      guard);
}

std::string SecretRule(const BackendSettings& settings) {
  if (settings.caddy_secret.empty()) return "";
  return absl::StrCat("  http-request set-header X-Uc-Secret ", QuoteFormat(settings.caddy_secret),
                      "\n");
}

std::string ServerLines(const BackendSection& section, const std::vector<Server>& servers) {
  std::string text;
  for (size_t index = 0; index < servers.size(); ++index) {
    const Server& server = servers[index];
    absl::StrAppend(&text, "  server ", index + 1, " ", server.address.address.ToString(), ":",
                    server.address.port, section.server_options,
                    server.state == Server::kEnabled ? "\n" : " disabled\n");
  }
  return text;
}

}  // namespace

std::string GuardOf(const BackendSettings& settings) {
  const routes::HttpPolicy& policy = settings.policy;
  const std::string rules =
      absl::StrCat(absl::StrJoin(policy.allow, " "), settings.caddy_secret,
                   policy.logins ? ":" + absl::StrJoin(*policy.logins, " ") : "");
  return rules.empty() ? "" : Sha256Hex(rules).substr(0, 16);
}

std::vector<BackendSection> SectionsOf(const std::string& key, const BackendGroup& group) {
  if (key == kOwnProxyPool) return {{group.name}};
  const bool tls = group.settings.tls;
  const std::string options = absl::StrCat(kIdleConnections, tls ? " ssl verify none" : "");
  return {{group.name, options + " weight 0"},
          {group.name + ":retry", options},
          {group.name + kGrpcSuffix, options + (tls ? " alpn h2" : " proto h2")}};
}

std::string BackendConfig(const std::string& key, const BackendGroup& group) {
  const std::vector<BackendSection> sections = SectionsOf(key, group);
  const BackendSection& first = sections.front();
  std::string text = absl::StrCat("\nbackend ", first.name);
  if (key == kOwnProxyPool)
    return absl::StrCat(text, " from tcp\n", ServerLines(first, group.servers));
  const BackendSettings& settings = group.settings;
  const routes::HttpPolicy& policy = settings.policy;
  const std::string rules = AccessRules(group) + RewriteRules(settings) + SecretRule(settings);
  absl::StrAppend(&text, " from http", key.empty() || key == group.name ? "" : "  # " + key, "\n",
                  RateTable(policy), rules, BodyRules(policy.max_body_bytes),
                  GuardRules(settings, /*first_backend=*/true),
                  TimeoutRules(policy, /*first_backend=*/true),
                  absl::Substitute(kPickServer, StickyRules(group), kRetryServer),
                  ServerLines(first, group.servers));
  // The last server may be disabled just after the frontend `retry` has let a request through.
  absl::StrAppend(&text, "backend ", sections[1].name, " from http\n",
                  GuardRules(settings, /*first_backend=*/false), SecretRule(settings),
                  TimeoutRules(policy, /*first_backend=*/false), "  server again ", kRetryServer,
                  " backup\n", ServerLines(sections[1], group.servers));
  absl::StrAppend(&text, "backend ", sections[2].name, " from http\n", rules, "  timeout server ",
                  Milliseconds(policy.stream_timeout), "\n",
                  ServerLines(sections[2], group.servers));
  return text;
}

}  // namespace uc::haproxy
