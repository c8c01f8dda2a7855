#include "machine/ingress/caddy/visitor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace uc::caddy {
namespace {

constexpr char kForwardedFor[] = "X-Forwarded-For";
constexpr char kVisitor[] = "{http.vars.uc_visitor}";
constexpr char kLoopbackRange[] = "127.0.0.0/8";

// A fact about the visitor's certificate: the end of its header's name, and of its placeholder's.
struct CertificateFact {
  const char* header;
  const char* placeholder;
};
constexpr std::array<CertificateFact, 5> kCertificateFacts = {{{"Der", "certificate_der_base64"},
                                                               {"Fingerprint", "fingerprint"},
                                                               {"Issuer", "issuer"},
                                                               {"Serial", "serial"},
                                                               {"Subject", "subject"}}};

std::string HeaderOf(const CertificateFact& fact) {
  return absl::StrCat("X-Uc-Client-", fact.header);
}

std::string HeaderValue(const std::string& name) {
  return absl::StrCat("{http.request.header.", name, "}");
}

absl::Status OwnTrustedProxies() {
  return Invalid(
      "trusted_proxies has no effect, because the ingress finds the visitor's address. Remove it, "
      "and name your CDN or load balancer with: uc ingress deploy --trusted-proxy CIDR");
}

// Returns a set of matchers for the requests to `chosen`. A wildcard among them leaves out the
// other hostnames of `all` that it covers.
Json MatchHostnames(const std::set<std::string>& chosen, const std::set<std::string>& all) {
  Json matchers = {{"host", chosen}};
  for (const std::string& other : all) {
    if (chosen.contains(other) || other.starts_with('*')) continue;
    matchers["not"][0]["host"].push_back(other);
  }
  return matchers;
}

// Returns whether a change to the header `name`, which may have wildcards, affects X-Forwarded-For.
bool AffectsForwardedFor(absl::string_view name) {
  const bool any_start = absl::ConsumePrefix(&name, "*");
  const bool any_end = absl::ConsumeSuffix(&name, "*");
  const std::string header = absl::AsciiStrToLower(kForwardedFor);
  const std::string part = absl::AsciiStrToLower(name);
  if (any_start && any_end) return absl::StrContains(header, part);
  return any_start ? header.ends_with(part) : any_end ? header.starts_with(part) : header == part;
}

// Returns whether a set of header operations changes X-Forwarded-For.
bool ChangesForwardedFor(const Json& operations) {
  for (const char* kind : {"/add", "/set", "/replace"}) {
    const Json fields = At(operations, kind);
    for (const auto& field : fields.items()) {
      const bool to_visitor = field.value() == ListOf("{http.request.remote.host}");
      if (AffectsForwardedFor(field.key()) && !to_visitor) return true;
    }
  }
  const Json deleted = At(operations, "/delete");
  return std::any_of(deleted.begin(), deleted.end(),
                     [](const std::string& name) { return AffectsForwardedFor(name); });
}

// Rewrites the values of one tree.
class VisitorRewriter {
 public:
  VisitorRewriter(bool has_client_ip, absl::Status& objection)
      : has_client_ip_(has_client_ip), objection_(objection) {}

  absl::Status Visit(const Node& node) {
    Json& json = *node.json;
    if (json.is_string()) {
      std::string& text = json.get_ref<std::string&>();
      if (node.key == "expression" || node.key == "expr") RewriteExpression(text);
      return RewritePlaceholders(text, node.in_matcher);
    }
    if (!json.is_object()) return absl::OkStatus();
    if (At(json, "/remote_ip/ranges").is_array()) RewriteMatcher(json);
    if (IsHandler(json, "reverse_proxy")) RewriteProxy(json);
    if (IsHandler(json, "headers") && ChangesForwardedFor(At(json, "/request"))) {
      changes_header_ = true;
    }
    if (json.value("policy", Json()) == "ip_hash") {
      json = {{"policy", "header"}, {"field", kForwardedFor}};
    }
    // The keys of the matchers `vars` and `vars_regexp` are placeholders too.
    Json renamed = Json::object();
    for (auto field = json.begin(); field != json.end(); ++field) {
      std::string key = field.key();
      UC_RETURN_IF_ERROR(RewritePlaceholders(key, node.in_matcher));
      renamed[key] = std::move(*field);
    }
    json = std::move(renamed);
    return absl::OkStatus();
  }

  // Caddy 2.6 reads the header when it matches, and takes the loopback address if it is gone.
  absl::Status Finish() {
    if (has_client_ip_ || !changes_header_) return absl::OkStatus();
    const absl::Status refusal = Invalid(
        "with Caddy 2.6, remote_ip reads X-Forwarded-For, so request_header cannot change that "
        "header; change it with header_up in reverse_proxy");
    objection_.Update(refusal);
    return matches_address_ ? refusal : absl::OkStatus();
  }

 private:
  void RewriteMatcher(Json& matchers) {
    matches_address_ = true;
    if (!has_client_ip_) {
      matchers["remote_ip"]["forwarded"] = true;
      return;
    }
    // The set may have a client_ip of its own, and a double negation adds a second one.
    const Json client_ip = {{"client_ip", {{"ranges", matchers["remote_ip"]["ranges"]}}}};
    matchers.erase("remote_ip");
    matchers["not"].push_back(Not(client_ip));
  }

  // Rewrites the calls of remote_ip() in an expression.
  void RewriteExpression(std::string& text) {
    constexpr absl::string_view kName = "remote_ip";
    for (size_t at = text.find(kName.data()); at != std::string::npos;
         at = text.find(kName.data(), at + 1)) {
      const size_t open = text.find_first_not_of(" \t\r\n", at + kName.size());
      if (open == std::string::npos || text[open] != '(') continue;
      matches_address_ = true;
      text.replace(at, open + 1 - at, has_client_ip_ ? "client_ip(" : "remote_ip('forwarded', ");
    }
  }

  void RewriteProxy(Json& proxy) {
    if (proxy.contains("trusted_proxies")) objection_.Update(OwnTrustedProxies());
    proxy["trusted_proxies"] = ListOf(kLoopbackRange);
    // Caddy appends the loopback address to the header. It deletes and replaces after it has set,
    // so only a snippet that adds to the header or sets it must be left alone.
    Json& operations = proxy["headers"]["request"];
    const Json added = At(operations, "/add");
    const Json set = At(operations, "/set");
    if (!added.contains(kForwardedFor) && !set.contains(kForwardedFor)) {
      operations["set"][kForwardedFor] = ListOf(kVisitor);
    }
    if (At(proxy, "/transport/protocol") == "fastcgi") {
      Json& environment = proxy["transport"]["env"];
      environment.emplace("REMOTE_ADDR", kVisitor);
      environment.emplace("REMOTE_HOST", kVisitor);
    }
  }

  absl::Status RewritePlaceholders(std::string& text, bool in_matcher) {
    absl::StrReplaceAll({{"{client_ip}", kVisitor}}, &text);
    if (!absl::StrContains(text, "http.request.")) return absl::OkStatus();
    if (absl::StrContains(text, "http.request.remote.host/")) {
      return Invalid(
          "{http.request.remote.host/BITS} is not supported; match with remote_ip, or use "
          "{remote_host}");
    }
    if (in_matcher && absl::StrContains(text, "http.request.tls.client.serial")) {
      return Invalid(
          "{tls_client_serial} is in hex behind the ingress, so a matcher cannot rely on it; match "
          "{tls_client_fingerprint}");
    }
    for (const char* name :
         {"remote.port", "local", "tls.version", "tls.cipher_suite", "tls.proto", "tls.resumed"}) {
      if (!absl::StrContains(text, absl::StrCat("http.request.", name))) continue;
      const absl::Status refusal =
          Invalid("{http.request.", name,
                  "} would describe the connection from the ingress, and not the visitor's; remove "
                  "it");
      if (in_matcher) return refusal;
      objection_.Update(refusal);
    }
    absl::StrReplaceAll({{"http.request.remote.host", "http.vars.uc_visitor"},
                         {"http.request.remote.port", "http.vars.uc_visitor_port"},
                         {"http.request.remote", "http.vars.uc_visitor_and_port"},
                         {"http.request.tls.server_name", "http.request.host"}},
                        &text);
    for (const CertificateFact& fact : kCertificateFacts) {
      absl::StrReplaceAll({{absl::StrCat("http.request.tls.client.", fact.placeholder),
                            absl::StrCat("http.vars.uc_client_", fact.placeholder)}},
                          &text);
    }
    if (!absl::StrContains(text, "http.request.tls.client.")) return absl::OkStatus();
    return Invalid(
        "of a visitor's certificate, a snippet gets only {tls_client_subject}, "
        "{tls_client_issuer}, {tls_client_serial}, {tls_client_fingerprint} and "
        "{tls_client_certificate_der_base64}; use one of those");
  }

  const bool has_client_ip_;
  absl::Status& objection_;
  bool matches_address_ = false;
  bool changes_header_ = false;
};

}  // namespace

Json VisitorRoutes(const std::set<std::string>& all, const std::set<std::string>& verified,
                   const std::set<std::string>& required) {
  const std::string address = HeaderValue(kForwardedFor);
  const Json ipv4 = {{"handler", "vars"},
                     {"uc_visitor", address},
                     {"uc_visitor_port", "0"},
                     {"uc_visitor_and_port", address + ":0"}};
  const Json ipv6 = {{"handler", "vars"}, {"uc_visitor_and_port", "[" + address + "]:0"}};
  Json routes = Json::array({Route(ipv4), Route(ValueMatches(address, ":"), ipv6)});

  Json private_headers = ListOf(kSecretHeader);
  Json certificate = {{"handler", "vars"}};
  for (const CertificateFact& fact : kCertificateFacts) {
    private_headers.push_back(HeaderOf(fact));
    certificate[absl::StrCat("uc_client_", fact.placeholder)] = HeaderValue(HeaderOf(fact));
  }
  if (!required.empty()) {
    // Caddy loads a snippet a moment before HAProxy starts to ask for certificates.
    Json unverified = MatchHostnames(required, all);
    unverified["not"].push_back(ValueMatches(HeaderValue("X-Uc-Client-Der"), "^[A-Za-z0-9]"));
    routes.push_back(Route(unverified, Respond(403)));
  }
  if (!verified.empty()) routes.push_back(Route(MatchHostnames(verified, all), certificate));
  routes.push_back(Route({{"handler", "headers"}, {"request", {{"delete", private_headers}}}}));
  return routes;
}

absl::Status RewriteForVisitor(Json& json, bool has_client_ip, absl::Status& objection) {
  VisitorRewriter rewriter(has_client_ip, objection);
  UC_RETURN_IF_ERROR(Walk(json, [&](const Node& node) { return rewriter.Visit(node); }));
  return rewriter.Finish();
}

void TrustOnlyHaproxy(Json& server, bool has_client_ip, absl::Status& objection) {
  for (const char* key : {"trusted_proxies", "trusted_proxies_strict", "client_ip_headers"}) {
    if (server.erase(key) != 0) objection.Update(OwnTrustedProxies());
  }
  if (server.erase("listener_wrappers") != 0) {
    objection.Update(Invalid(
        "listener_wrappers has no effect, because the ingress takes the visitor's connection. "
        "Remove it; for the PROXY protocol, run: uc ingress deploy --trusted-proxy CIDR "
        "--proxy-protocol"));
  }
  if (has_client_ip) {
    server["trusted_proxies"] = {{"source", "static"}, {"ranges", ListOf(kLoopbackRange)}};
  }
}

void FilterLog(Json& log) {
  // A filter inside another filter would not see the nested fields, so the snippet's own is used.
  Json* encoder = &log["encoder"];
  while (At(*encoder, "/format") == "append") encoder = &(*encoder)["wrap"];
  if (encoder->is_null()) *encoder = {{"format", "json"}};
  if ((*encoder)["format"] != "filter") *encoder = Json{{"format", "filter"}, {"wrap", *encoder}};

  Json& fields = (*encoder)["fields"];
  // A snippet that masks the visitor's address must not have it logged elsewhere. The header is
  // left out, because Caddy 2.6 would mask it in the request itself, before any rule has read it.
  constexpr char kLoggedHeader[] = "request>headers>X-Forwarded-For";
  for (const char* address : {"request>remote_ip", "request>client_ip", kLoggedHeader}) {
    if (!fields.contains(address) || fields[address]["filter"] == "rename") continue;
    const Json mask = fields[address];
    fields.emplace("request>client_ip", mask);
    fields[kLoggedHeader] = {{"filter", "delete"}};
  }
  for (const char* field : {"request>remote_ip", "request>remote_port", "request>tls",
                            "request>headers>X-Uc-Secret", "request>headers>X-Uc-Client-Der"}) {
    fields[field] = {{"filter", "delete"}};
  }
}

}  // namespace uc::caddy
