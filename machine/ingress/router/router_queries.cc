// The methods of Router that answer queries about the ingress.
#include "base/status.h"
#include "machine/ingress/certificates/certificate_manager.h"
#include "machine/ingress/router/router.h"
#include "proto/text.h"
#include "resolver/validate.h"

namespace uc::router {

absl::StatusOr<std::shared_ptr<proxy::Ingress>> Router::CurrentIngress() {
  if (!options_.ingress) return absl::FailedPreconditionError("it runs with --no-caddy");
  Refresh();
  const absl::MutexLock lock(&mutex_);
  if (ingress_ == nullptr) return absl::FailedPreconditionError(ingress_status_.message());
  return ingress_;
}

absl::StatusOr<v1::CheckSnippetsResponse> Router::CheckSnippets(
    const v1::CheckSnippetsRequest& request) {
  std::vector<routes::RoutingTable::Snippet> changes;
  for (const v1::Snippet& snippet : request.snippets()) {
    // The names are validated because they become part of a file name.
    if (!snippet.project().empty() || !snippet.service().empty()) {
      UC_RETURN_IF_ERROR(ValidateProjectName(snippet.project()));
      UC_RETURN_IF_ERROR(ValidateServiceName(snippet.service()));
    }
    changes.push_back({snippet.project(), snippet.service(), snippet.caddyfile()});
  }
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<proxy::Ingress> ingress, CurrentIngress());
  UC_ASSIGN_OR_RETURN(const std::vector<proxy::Ingress::Sites> checked,
                      ingress->CheckSnippets(changes));
  v1::CheckSnippetsResponse response;
  for (const proxy::Ingress::Sites& sites : checked) {
    v1::CheckSnippetsResponse::Entry& entry = *response.add_entries();
    for (const auto& [site, container_port] : sites) {
      v1::PortSpec& port = *entry.add_sites();
      port.set_mode(v1::PortSpec::MODE_SNIPPET);
      port.set_protocol(site.https ? v1::PortSpec::PROTOCOL_HTTPS : v1::PortSpec::PROTOCOL_HTTP);
      port.set_hostname(site.hostname);
      port.set_container_port(container_port);
      if (site != SiteOf(port)) port.set_published_port(site.port);
    }
  }
  return response;
}

absl::StatusOr<v1::InspectIngressResponse> Router::InspectIngress(
    const v1::InspectIngressRequest& request) {
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<proxy::Ingress> ingress, CurrentIngress());
  UC_ASSIGN_OR_RETURN(const proxy::Ingress::Description description, ingress->Describe());
  v1::InspectIngressResponse response;
  response.set_caddy_version(ValidUtf8(description.caddy_version));
  if (request.with_config()) {
    response.set_config(description.config);
    for (const routes::RoutingTable::Snippet& snippet : description.snippets) {
      v1::Snippet& entry = *response.add_snippets();
      entry.set_project(snippet.project);
      entry.set_service(snippet.service);
      entry.set_caddyfile(snippet.text);
    }
  }
  const absl::MutexLock lock(&mutex_);
  certificates_->Describe(response);
  return response;
}

}  // namespace uc::router
