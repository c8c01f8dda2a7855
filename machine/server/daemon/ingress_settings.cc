#include "machine/server/daemon/ingress_settings.h"

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/ingress/certificates/added_certificates.h"
#include "machine/ingress/certificates/dns_settings.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/ingress/snippets/checks.h"
#include "machine/server/daemon/ingress_machines.h"
#include "machine/server/daemon/trusted_proxies.h"
#include "proto/text.h"
#include "resolver/global_options.h"

namespace uc::daemon {
namespace {

constexpr absl::Duration kSnippetLoadTimeout = absl::Seconds(15);

absl::StatusOr<v1::AcmeSettings> AcmeSettingsFrom(const GlobalOptions& options,
                                                  const std::string& root) {
  v1::AcmeSettings acme;
  if (!options.acme_ca.empty()) acme.set_directory(options.acme_ca);
  if (!options.email.empty()) acme.set_email(options.email);
  if (options.acme_ca_root.empty()) return acme;
  UC_ASSIGN_OR_RETURN(const std::string pem,
                      Annotate(root.empty() ? ReadFile(options.acme_ca_root, 1 << 20) : root,
                               "acme_ca_root is neither with the client nor on the machine"));
  acme.set_trusted_root(ValidUtf8(pem));
  return acme;
}

absl::Status CheckNotOverruled(const v1::AcmeSettings& flags, const v1::AcmeSettings& snippet) {
  v1::AcmeSettings overruled = flags;
  overruled.MergeFrom(snippet);
  const char* option = nullptr;
  if (flags.has_directory() && flags.directory() != overruled.directory()) option = "acme_ca";
  if (flags.has_trusted_root() && flags.trusted_root() != overruled.trusted_root()) {
    option = "acme_ca_root";
  }
  if (flags.has_email() && flags.email() != overruled.email()) option = "email";
  if (option == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the global snippet has another ", option, "; change it there"));
}

// Checks that the global snippet's sites are free. The snippet claims them as a service of no
// project would.
absl::Status CheckClaims(const store::ClusterView& view, const v1::IngressSettings& settings) {
  v1::Deployment deployment;
  *deployment.add_services()->mutable_ports() = settings.sites();
  return plan::ClaimsAfterCommit(deployment, {.claims = rollout::ListClaims(view)}).status();
}

bool RunsSnippet(const v1::InspectIngressResponse& ingress, const std::string& caddyfile) {
  const bool has_global = !ingress.snippets().empty() && ingress.snippets(0).service().empty();
  return caddyfile == (has_global ? ingress.snippets(0).caddyfile() : "");
}

// Adds a warning to the response for each machine that does not run the snippet in time.
void AwaitMachines(const store::Mirror& mirror, peers::Peers& peers, const std::string& caddyfile,
                   const Cancellation& cancellation, v1::ConfigureIngressResponse& response) {
  v1::Query query;
  query.mutable_inspect_ingress()->set_with_config(true);
  std::vector<peers::Recipient> waiting = mirror.Read([](const store::ClusterView& view) {
    std::vector<peers::Recipient> machines = peers::AllRecipients(view, kSnippetLoadTimeout);
    std::erase_if(machines, [&](const peers::Recipient& one) {
      return !view.machines.Get(one.machine_id).ingress();
    });
    return machines;
  });
  const absl::Time deadline = absl::Now() + kSnippetLoadTimeout;
  do {
    for (const v1::MachineReply& reply : peers::Broadcast(peers, waiting, query)) {
      if (reply.has_payload() && !RunsSnippet(reply.payload().inspect_ingress(), caddyfile))
        continue;
      std::erase_if(waiting,
                    [&](const peers::Recipient& one) { return one.name == reply.machine(); });
      if (reply.has_payload()) continue;
      response.add_warnings(
          absl::StrCat(reply.machine(), " has not confirmed it: ", reply.status().message()));
    }
  } while (!waiting.empty() && absl::Now() < deadline &&
           cancellation.Sleep(absl::Milliseconds(200)));
  for (const peers::Recipient& machine : waiting) {
    response.add_warnings(absl::StrCat(
        machine.name, " has not loaded it; see why: uc machine logs -m ", machine.name));
  }
}

// Applies the request's trusted proxies and DNS challenge to `settings`, whose ACME settings must
// be final, and describes the result in `response`.
absl::Status ApplyProxiesAndDns(const v1::ConfigureIngressRequest& request,
                                v1::IngressSettings& settings,
                                v1::ConfigureIngressResponse& response) {
  if (request.has_trusted_proxies()) {
    UC_RETURN_IF_ERROR(ValidateTrustedProxies(request.trusted_proxies()));
    response.set_trusted_proxies_changed(request.trusted_proxies().SerializeAsString() !=
                                         settings.trusted_proxies().SerializeAsString());
    *settings.mutable_trusted_proxies() = request.trusted_proxies();
  }
  if (request.has_dns_challenge()) {
    UC_ASSIGN_OR_RETURN(
        v1::DnsChallenge merged,
        certificates::MergeDnsChallenge(settings.dns_challenge(), request.dns_challenge()));
    *settings.mutable_dns_challenge() = std::move(merged);
  }
  *response.mutable_trusted_proxies() = settings.trusted_proxies();
  *response.mutable_dns_challenge() = certificates::WithoutValues(settings.dns_challenge());
  if (settings.dns_challenge().provider().empty()) return absl::OkStatus();
  const v1::AcmeSettings acme = store::EffectiveAcmeSettings(settings);
  if (!acme.directory().empty() && acme.directory() != "internal") {
    return certificates::CheckAccountForLego(acme);
  }
  response.add_warnings(
      "the DNS challenge is not used until there is an ACME directory; add "
      "--acme-ca letsencrypt");
  return absl::OkStatus();
}

std::set<std::string> HttpsSites(const store::Mirror& mirror) {
  std::set<std::string> sites;
  for (const plan::Claim& claim : mirror.Read(rollout::ListClaims)) {
    if (claim.port.protocol() == v1::PortSpec::PROTOCOL_HTTPS) sites.insert(claim.port.hostname());
  }
  return sites;
}

}  // namespace

absl::StatusOr<v1::ConfigureIngressResponse> ConfigureIngress(
    const store::Mirror& mirror, peers::Peers& peers, const v1::ConfigureIngressRequest& request,
    const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(certificates::ValidateAcme(request.acme()));
  UC_ASSIGN_OR_RETURN(const GlobalOptions options, ReadGlobalOptions(request.caddyfile()));
  UC_ASSIGN_OR_RETURN(const v1::AcmeSettings snippet_acme,
                      AcmeSettingsFrom(options, request.snippet_root()));
  UC_RETURN_IF_ERROR(certificates::ValidateAcme(snippet_acme));
  v1::CheckSnippetsResponse::Entry checked;
  if (request.has_caddyfile()) {
    UC_ASSIGN_OR_RETURN(checked, snippets::CheckGlobalSnippet(mirror, peers, request.caddyfile()));
  }

  v1::ConfigureIngressResponse response;
  std::string caddyfile;
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view,
                                       store::Transaction& transaction) {
    response.Clear();
    const v1::IngressSettings& before = view.ingress_settings.Get("");
    v1::IngressSettings settings = before;
    settings.set_generation(before.generation() + 1);
    settings.mutable_acme()->MergeFrom(request.acme());
    if (request.has_caddyfile()) {
      settings.set_caddyfile(request.caddyfile());
      *settings.mutable_sites() = checked.sites();
      *settings.mutable_snippet_acme() = snippet_acme;
    }
    UC_RETURN_IF_ERROR(CheckNotOverruled(request.acme(), settings.snippet_acme()));
    UC_RETURN_IF_ERROR(CheckClaims(view, settings));
    UC_RETURN_IF_ERROR(ApplyProxiesAndDns(request, settings, response));
    caddyfile = settings.caddyfile();
    *response.mutable_acme() = store::EffectiveAcmeSettings(settings);
    *response.mutable_sites() = settings.sites();
    response.set_acme_changed(store::EffectiveAcmeSettings(before).SerializeAsString() !=
                              response.acme().SerializeAsString());
    response.set_snippet_changed(before.caddyfile() != settings.caddyfile());
    UC_RETURN_IF_ERROR(ChooseIngressMachines(view, mirror.codec(), request, response, transaction));
    if (request.dry_run()) return absl::OkStatus();
    transaction.puts.push_back(mirror.codec().Put(store::keys::kIngressSettings, settings));
    // Write the admission key as a rollout does, so that no rollout claims one of the sites at the
    // same time.
    transaction.puts.push_back(mirror.codec().Put(store::keys::kAdmission, v1::LeaseHolder()));
    return absl::OkStatus();
  }));
  response.mutable_warnings()->Add(options.warnings.begin(), options.warnings.end());
  response.mutable_warnings()->MergeFrom(checked.warnings());
  if ((response.snippet_changed() || response.trusted_proxies_changed()) && !request.dry_run())
    AwaitMachines(mirror, peers, caddyfile, cancellation, response);
  return response;
}

absl::StatusOr<v1::AddedCertificate> AddCertificate(const store::Mirror& mirror,
                                                    const v1::AddCertificateRequest& request) {
  return certificates::AddCertificate(mirror, request, HttpsSites(mirror), absl::Now());
}

v1::ListCertificatesResponse ListCertificates(const store::Mirror& mirror) {
  return certificates::ListCertificates(mirror, HttpsSites(mirror), absl::Now());
}

absl::StatusOr<v1::AddedCertificate> RemoveCertificate(
    const store::Mirror& mirror, const v1::RemoveCertificateRequest& request) {
  return certificates::RemoveCertificate(mirror, request.name(), HttpsSites(mirror), absl::Now());
}

}  // namespace uc::daemon
