// The methods of Router that answer queries about the ingress.
#include "base/status.h"
#include "machine/ingress/router/router.h"
#include "resolver/validate.h"

namespace uc::router {

absl::StatusOr<std::shared_ptr<proxy::Ingress>> Router::CurrentIngress() {
  if (!options_.ingress) return absl::FailedPreconditionError("it runs with --no-ingress");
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
  UC_ASSIGN_OR_RETURN(const std::vector<caddy::SnippetServer::SitePorts> checked,
                      ingress->snippets().CheckSnippets(changes));
  v1::CheckSnippetsResponse response;
  for (const caddy::SnippetServer::SitePorts& sites : checked) {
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
  return ingress->Describe(request.with_config());
}

std::vector<v1::MeasureUsageResponse::Traffic> Router::Traffic() const {
  std::shared_ptr<proxy::Ingress> ingress;
  {
    const absl::MutexLock lock(&mutex_);
    ingress = ingress_;
  }
  return ingress == nullptr ? std::vector<v1::MeasureUsageResponse::Traffic>() : ingress->Traffic();
}

}  // namespace uc::router
