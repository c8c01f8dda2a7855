#include "machine/ingress/caddy/tls_policies.h"

#include <vector>

#include "absl/strings/strip.h"
#include "resolver/validate.h"

namespace uc::caddy {
namespace {

// Returns the connection policy that Caddy would choose for `hostname`, or null.
Json PolicyFor(const Json& server, const std::string& hostname) {
  const size_t dot = hostname.find('.');
  const std::string wildcard = dot == std::string::npos ? "*" : "*" + hostname.substr(dot);
  for (const Json& policy : At(server, "/tls_connection_policies")) {
    const Json names = At(policy, "/match/sni");
    if (names.empty() || ListContains(names, hostname) || ListContains(names, wildcard)) {
      return policy;
    }
  }
  return {};
}

void AppendStrings(const Json& list, std::vector<std::string>& strings) {
  for (const Json& item : list) strings.push_back(item);
}

absl::StatusOr<TlsSettings::ClientAuth> ReadClientAuth(const Json& json) {
  const Json provider = At(json, "/ca/provider");
  if (json.contains("verifiers") ||
      (!provider.is_null() && provider != "inline" && provider != "file")) {
    return Invalid(
        "client_auth takes its certificates only from trusted_ca_cert_file, "
        "trusted_leaf_cert_file, or a trust_pool that is `file` or `inline`");
  }
  TlsSettings::ClientAuth auth;
  AppendStrings(At(json, "/trusted_ca_certs"), auth.authorities);
  AppendStrings(At(json, "/ca/trusted_ca_certs"), auth.authorities);
  AppendStrings(At(json, "/trusted_ca_certs_pem_files"), auth.authority_files);
  AppendStrings(At(json, "/ca/pem_files"), auth.authority_files);
  AppendStrings(At(json, "/trusted_leaf_certs"), auth.leaves);
  const std::string mode = json.value("mode", "");
  const bool verifies = mode.empty() || mode == "require_and_verify" || mode == "verify_if_given";
  // In every mode, Caddy demands one of the leaves if there are any.
  if (auth.leaves.empty() &&
      (!verifies || (auth.authorities.empty() && auth.authority_files.empty()))) {
    return Invalid(
        "the ingress accepts only a certificate that it has verified, so client_auth needs "
        "trusted_ca_cert_file, and the mode require_and_verify or verify_if_given");
  }
  auth.required = mode != "verify_if_given" || !auth.leaves.empty();
  return auth;
}

absl::Status CheckHandshakeOptions(const Json& policy) {
  const char* option = nullptr;
  if (policy.contains("cipher_suites")) option = "ciphers";
  if (policy.contains("curves")) option = "curves";
  if (policy.contains("alpn")) option = "alpn";
  if (policy.contains("insecure_secrets_log")) option = "insecure_secrets_log";
  if (policy.value("protocol_min", "tls1.2") != "tls1.2" ||
      policy.value("protocol_max", "tls1.3") != "tls1.3") {
    option = "protocols";
  }
  if (option == nullptr) return absl::OkStatus();
  return Invalid("the ingress offers every site TLS 1.2 and 1.3 with the same ciphers; remove `",
                 option, "` from the tls block");
}

bool HasInternalIssuer(const Json& policy) { return At(policy, "/issuers/0/module") == "internal"; }

}  // namespace

absl::Status CheckIssuers(const Json& app, const std::string& acme_ca) {
  for (const Json& policy : At(app, "/automation/policies")) {
    const Json issuer = At(policy, "/issuers/0");
    if (!HasInternalIssuer(policy) && (!At(issuer, "/challenges/dns").is_null() ||
                                       (issuer.contains("ca") && issuer["ca"] != acme_ca))) {
      return Invalid(
          "a site cannot choose its ACME directory or challenge; set the cluster's directory "
          "with: uc ingress deploy --acme-ca URL");
    }
    if (policy.contains("on_demand") || policy.contains("get_certificate")) {
      return Invalid("on_demand and get_certificate are not supported: name each hostname");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TlsSettings> ReadTlsSettings(const Json& app, const Json& server,
                                            const std::string& hostname, absl::Status& objection) {
  TlsSettings settings;
  const Json policy = PolicyFor(server, hostname);
  if (policy.is_object()) objection.Update(CheckHandshakeOptions(policy));
  if (!At(app, "/certificates/load_folders").is_null()) {
    objection.Update(Invalid("`load` has no effect in a tls block; write `tls CERTIFICATE KEY`"));
  }
  if (policy.contains("client_authentication")) {
    UC_ASSIGN_OR_RETURN(settings.client_auth, ReadClientAuth(policy["client_authentication"]));
  }
  const Json tag = At(policy, "/certificate_selection/any_tag/0");
  for (const Json& files : At(app, "/certificates/load_files")) {
    if (!tag.is_string() || !ListContains(At(files, "/tags"), tag)) continue;
    settings.certificate_file = files.at("certificate");
    settings.key_file = files.at("key");
    return settings;
  }
  if (const absl::Status usable = ValidateHostname(absl::StripPrefix(hostname, "*."));
      !usable.ok()) {
    return Invalid(usable.message(), ". Such a site needs http:// or `tls CERTIFICATE KEY`");
  }
  for (const Json& automation : At(app, "/automation/policies")) {
    if (HasInternalIssuer(automation) && ListContains(At(automation, "/subjects"), hostname)) {
      settings.acme = false;
    }
  }
  return settings;
}

}  // namespace uc::caddy
