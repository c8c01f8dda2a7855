#include "machine/ingress/proxy/ingress.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "machine/ingress/certificates/certificate_manager.h"
#include "machine/ingress/handover/handover.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::proxy {
namespace {

// How often a snippet's certificate files are checked for a renewal.
constexpr absl::Duration kSnippetFileInterval = absl::Seconds(30);

certificates::SecureHostnames SecureHostnamesOf(const routes::RoutingTable& routes,
                                                const SnippetSites& snippet_sites) {
  certificates::SecureHostnames hostnames;
  for (const auto& [route, target] : routes.http_routes) {
    if (!route.site.https) continue;
    const routes::RoutingTable::Pool* pool = routes.pools.Find(target.pool);
    if (pool == nullptr || pool->port != 0) {
      hostnames.try_emplace(route.site.hostname);
    } else if (const auto site = snippet_sites.find(route.site); site != snippet_sites.end()) {
      hostnames[route.site.hostname] = {site->second.acme, {site->second.chain, site->second.key}};
    }
  }
  return hostnames;
}

bool ProxiesTheSame(const routes::RoutingTable& a, const routes::RoutingTable& b) {
  return a.pools == b.pools && a.http_routes == b.http_routes &&
         a.own_tls_proxy == b.own_tls_proxy && a.trusted_proxies == b.trusted_proxies;
}

// Returns whether the snippets of `routes` have fewer sites than Caddy serves, and no others.
bool OnlyDropsSnippetSites(const routes::RoutingTable& routes, const SnippetSites& served) {
  size_t kept = 0;
  for (const routes::RoutingTable::Snippet& snippet : routes.snippets) {
    for (const routes::RoutingTable::Site& site : snippet.sites) {
      if (!served.contains(site)) return false;
      ++kept;
    }
  }
  return kept < served.size();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Ingress>> Ingress::Start(store::Mirror& mirror, dns::Server& dns,
                                                        const Options& options, Inputs inputs) {
  std::unique_ptr<Ingress> ingress(new Ingress());
  Ingress& self = *ingress;
  const process::Folders& folders = options.folders;
  UC_ASSIGN_OR_RETURN(self.snippets_, caddy::SnippetServer::Open(folders, options.dns_address));
  LogIfError("the snippets", self.snippets_->SetRoutes(*inputs.routes));
  self.reaper_.SetRoutes(*inputs.routes);
  const SnippetSites snippet_sites = self.snippets_->Sites();
  const auto serve = [&self](const routes::Certificates& certificates) {
    const absl::MutexLock lock(&self.mutex_);
    self.certificates_ = std::make_shared<const routes::Certificates>(certificates);
    self.changed_ = true;
    const absl::Status status = self.haproxy_ == nullptr ? absl::OkStatus() : self.UpdateHaproxy();
    // After any other error, such as a taken port, HAProxy has still taken the certificates.
    return absl::IsUnavailable(status) ? status : absl::OkStatus();
  };
  self.certificate_manager_ = std::make_unique<certificates::CertificateManager>(
      mirror, options.machine_id, folders, SecureHostnamesOf(*inputs.routes, snippet_sites), serve);

  const bool takes_over = handover::IsPending(folders);
  // The released Caddy leaves its keys behind if the machine restarts before the hand-over.
  if (!takes_over) LogIfError("removing the old ingress's files", handover::Remove(folders));
  {
    const absl::MutexLock lock(&self.mutex_);
    self.inputs_ = std::move(inputs);
    self.snippet_sites_ = snippet_sites;
    UC_ASSIGN_OR_RETURN(
        self.haproxy_, Annotate(haproxy::Haproxy::Start({folders, takes_over}, self.DesiredState()),
                                "starting the ingress"));
    self.changed_ = false;
  }
  self.snippet_watcher_.emplace([&self](const Cancellation&) {
    self.FollowSnippets().IgnoreError();
    return kSnippetFileInterval;
  });
  if (takes_over) {
    self.handover_.emplace(RetryOnFailure("taking the ports over from Caddy",
                                          [&self, &dns, folders](const Cancellation& stopping) {
                                            UC_RETURN_IF_ERROR(self.haproxy_->Health());
                                            return handover::Finish(folders, dns, stopping);
                                          }));
  }
  return ingress;
}

absl::Status Ingress::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(haproxy::Haproxy::Remove(folders));
  UC_RETURN_IF_ERROR(caddy::SnippetServer::Remove(folders));
  return handover::Remove(folders);
}

Ingress::~Ingress() = default;

absl::Status Ingress::Set(Inputs inputs) {
  const std::shared_ptr<const routes::RoutingTable> routes = inputs.routes;
  reaper_.SetRoutes(*routes);
  // HAProxy must stop sending Caddy a site before Caddy drops it. Any other change reaches Caddy
  // first, because HAProxy may then send it a new site, or leave a check to it.
  const bool caddy_first = !OnlyDropsSnippetSites(*routes, snippets_->Sites());
  absl::Status status = caddy_first ? snippets_->SetRoutes(*routes) : absl::OkStatus();
  {
    const absl::MutexLock follow_lock(&follow_mutex_);
    SnippetSites sites = snippets_->Sites();
    const absl::MutexLock lock(&mutex_);
    changed_ = changed_ || inputs.unhealthy != inputs_.unhealthy ||
               !ProxiesTheSame(*routes, *inputs_.routes);
    inputs_ = std::move(inputs);
    // The certificate manager may update HAProxy at any moment, so the sites change with the
    // routes.
    changed_ = changed_ || sites != snippet_sites_;
    snippet_sites_ = std::move(sites);
    hostnames_stale_ = changed_;
  }
  status.Update(FollowSnippets());
  if (!caddy_first) {
    status.Update(snippets_->SetRoutes(*routes));
    status.Update(FollowSnippets());
  }
  status.Update(CheckSites(*routes));
  return status;
}

absl::Status Ingress::FollowSnippets() {
  const absl::MutexLock follow_lock(&follow_mutex_);
  SnippetSites sites = snippets_->Sites();
  certificates::SecureHostnames hostnames;
  {
    const absl::MutexLock lock(&mutex_);
    changed_ = changed_ || sites != snippet_sites_;
    if (!std::exchange(hostnames_stale_, false) && !changed_) return absl::OkStatus();
    snippet_sites_ = std::move(sites);
    hostnames = SecureHostnamesOf(*inputs_.routes, snippet_sites_);
  }
  certificate_manager_->SetHostnames(std::move(hostnames));
  const absl::MutexLock lock(&mutex_);
  return UpdateHaproxy();
}

haproxy::DesiredState Ingress::DesiredState() const {
  haproxy::DesiredState state = ProxyState(*inputs_.routes, snippet_sites_, snippets_->Secret());
  if (certificates_ != nullptr) state.certificates = certificates_;
  state.unhealthy = inputs_.unhealthy;
  return state;
}

absl::Status Ingress::UpdateHaproxy() {
  return std::exchange(changed_, false) ? haproxy_->Set(DesiredState()) : absl::OkStatus();
}

absl::Status Ingress::Health() {
  absl::Status status = haproxy_->Health();
  status.Update(snippets_->Health());
  return status;
}

absl::Status Ingress::ServiceStatus(const std::string& project, const std::string& service) {
  UC_RETURN_IF_ERROR(haproxy_->ServiceStatus({project, service}));
  {
    const absl::MutexLock lock(&mutex_);
    const auto is_own = [&](const routes::RoutingTable::Snippet& snippet) {
      return snippet.project == project && snippet.service == service;
    };
    if (std::ranges::none_of(inputs_.routes->snippets, is_own)) return absl::OkStatus();
  }
  UC_RETURN_IF_ERROR(snippets_->SnippetStatus(project, service));
  FollowSnippets().IgnoreError();
  return absl::OkStatus();
}

absl::Status Ingress::AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) {
  UC_RETURN_IF_ERROR(haproxy_->AwaitDrain(retired, deadline));
  return snippets_->AwaitDrain(retired, deadline);
}

absl::StatusOr<v1::InspectIngressResponse> Ingress::Describe(bool with_config) {
  UC_ASSIGN_OR_RETURN(const haproxy::Haproxy::Description front, haproxy_->Describe());
  UC_ASSIGN_OR_RETURN(const caddy::SnippetServer::Description behind, snippets_->Describe());
  v1::InspectIngressResponse response;
  response.set_haproxy_version(ValidUtf8(front.version));
  response.set_caddy_version(ValidUtf8(behind.version));
  if (with_config) {
    response.set_haproxy_config(front.config);
    response.set_config(behind.config);
    for (const routes::RoutingTable::Snippet& snippet : behind.snippets) {
      v1::Snippet& entry = *response.add_snippets();
      entry.set_project(snippet.project);
      entry.set_service(snippet.service);
      entry.set_caddyfile(snippet.text);
    }
  }
  certificate_manager_->Describe(response);
  return response;
}

std::vector<v1::MeasureUsageResponse::Traffic> Ingress::Traffic() {
  std::vector<v1::MeasureUsageResponse::Traffic> services;
  for (const auto& [id, counters] : haproxy_->ReadTraffic()) {
    v1::MeasureUsageResponse::Traffic& traffic = services.emplace_back();
    traffic.set_project(id.first);
    traffic.set_service(id.second);
    traffic.mutable_responses()->insert(counters.responses.begin(), counters.responses.end());
    traffic.set_open(counters.open);
    *traffic.mutable_latency() = ToProto(counters.latency);
  }
  return services;
}

}  // namespace uc::proxy
