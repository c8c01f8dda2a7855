#include "machine/server/daemon/ingress_settings.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/ingress/snippets/checks.h"
#include "machine/server/daemon/ingress_machines.h"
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
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view,
                                       store::Transaction& transaction) {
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
  if (response.snippet_changed() && !request.dry_run())
    AwaitMachines(mirror, peers, request.caddyfile(), cancellation, response);
  return response;
}

}  // namespace uc::daemon
