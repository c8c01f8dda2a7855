#include "machine/ingress/router/router.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/ingress/certificates/certificate_manager.h"
#include "resolver/port_syntax.h"

namespace uc::router {
namespace {

constexpr absl::Duration kDrainTimeout = absl::Seconds(30);
// This timeout is longer than it takes to notice that the store is gone.
constexpr absl::Duration kObservationTimeout = absl::Seconds(15);
constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr absl::Duration kIngressRetryDelay = absl::Seconds(2);

bool IsRoutedTo(const routes::RoutingTable& routes, const v1::Replica& replica,
                const std::string& address) {
  const auto* members = routes.Find(replica.project(), absl::AsciiStrToLower(replica.service()));
  return members != nullptr &&
         std::ranges::any_of(*members, [&](const routes::RoutingTable::Member& member) {
           return member.address.ToString() == address;
         });
}

absl::Status SetFiles(const std::string& folder, const std::map<std::string, std::string>& files) {
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  for (const auto& [name, content] : files) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(absl::StrCat(folder, "/", name), content));
  }
  return absl::OkStatus();
}

}  // namespace

Router::Router(store::Mirror& mirror, peers::Peers& peers, Options options)
    : mirror_(mirror),
      peers_(peers),
      options_(std::move(options)),
      packets_(options_.address, options_.set_packet_rules),
      builder_(options_.machine_id),
      failure_detector_(options_.machine_id) {}

Router::~Router() = default;

absl::StatusOr<std::unique_ptr<Router>> Router::Start(store::Mirror& mirror, peers::Peers& peers,
                                                      Options options) {
  std::unique_ptr<Router> router(new Router(mirror, peers, std::move(options)));
  Router& self = *router;
  {
    const absl::MutexLock lock(&self.mutex_);
    self.routes_ = self.Build();
    UC_ASSIGN_OR_RETURN(self.dns_, dns::Server::Start({.folders = self.options_.folders,
                                                       .address = self.options_.address,
                                                       .machine_id = self.options_.machine_id,
                                                       .routes = self.routes_}));
    self.packets_status_ = self.packets_.SetRoutes(*self.routes_);
  }
  self.ReconcileIngress().IgnoreError();
  self.refresher_.emplace([&self](const Cancellation&) {
    self.Refresh();
    absl::Status status = self.ReconcileIngress();
    status.Update(self.RetryPacketRules());
    LogIfError("the ingress", status);
    return status.ok() ? absl::InfiniteDuration() : kIngressRetryDelay;
  });
  self.prober_.emplace([&self](const Cancellation&) { return self.ProbeMachines(); });
  self.route_changes_.emplace(
      mirror,
      std::vector<std::string>{store::keys::kReplicas, store::keys::kOneOffs,
                               store::keys::kStatuses, store::keys::kProjects,
                               store::keys::kMachines, store::keys::kIngressSettings},
      [&self] { self.refresher_->Wake(); });
  self.lease_changes_.emplace(mirror,
                              std::vector<std::string>{store::keys::kLive, store::keys::kMachines},
                              [&self] { self.prober_->Wake(); });
  return router;
}

void Router::Refresh() {
  const absl::MutexLock lock(&mutex_);
  if (ingress_ != nullptr) {
    const bool drained = mirror_.Read([&](const store::ClusterView& view) {
      return view.machines.Get(options_.machine_id).cordon().stage() == v1::Cordon::STAGE_DRAINED;
    });
    LogIfError("the ingress's health", proxy::MarkDrained(options_.folders, drained));
  }
  std::shared_ptr<const routes::RoutingTable> routes = Build();
  if (routes == nullptr || *routes == *routes_) return;
  routes_ = std::move(routes);
  dns_->SetRoutes(routes_);
  if (ingress_ != nullptr) UpdateIngress();
  packets_status_ = packets_.SetRoutes(*routes_);
}

void Router::UpdateIngress() {
  ingress_status_ = ingress_->SetRoutes(*routes_);
  ingress_status_.Update(options_.open_ports(proxy::IngressPorts(*routes_)));
  certificates::SecureHostnames hostnames;
  for (const auto& [hostname, acme] : ingress_->SnippetHostnames()) hostnames[hostname].acme = acme;
  for (const auto& [hostname, acme] : routes_->secure_hostnames) hostnames[hostname].acme = acme;
  if (certificates_ == nullptr) {
    certificates_ = std::make_shared<certificates::CertificateManager>(
        mirror_, options_.machine_id, options_.folders, hostnames,
        [folders = options_.folders](const routes::Certificates& served) {
          UC_RETURN_IF_ERROR(SetFiles(proxy::CertificateFolder(folders), served.by_hostname));
          return SetFiles(proxy::ChallengeFolder(folders), served.challenges);
        });
  }
  certificates_->SetHostnames(std::move(hostnames));
}

absl::StatusOr<std::string> Router::Confirm(const Confirmation& confirmation) {
  Refresh();
  std::vector<v1::Replica> routed;
  std::vector<Ipv4Address> addresses;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const std::string& name : confirmation.routed) routed.push_back(view.replicas.Get(name));
    for (const std::string& name : confirmation.drain) {
      const auto address = Ipv4Address::Parse(
          view.statuses.Get(store::keys::StatusId(view.replicas.Get(name))).address());
      if (address.ok()) addresses.push_back(*address);
    }
  });
  std::shared_ptr<proxy::Ingress> ingress;
  {
    const absl::MutexLock lock(&mutex_);
    // An ingress that never started routes nothing, and must not block every deploy in the cluster.
    ingress = ingress_;
  }
  for (const v1::Replica& replica : routed) UC_RETURN_IF_ERROR(CheckRouted(replica, ingress.get()));
  if (!confirmation.await_drain) return "";
  const absl::Time deadline = absl::Now() + kDrainTimeout;
  absl::Status drain_status = packets_.AwaitDrain(addresses, deadline);
  if (ingress != nullptr) drain_status.Update(ingress->AwaitDrain(addresses, deadline));
  if (absl::IsDeadlineExceeded(drain_status)) {
    return absl::StrCat("requests were still open after ", absl::FormatDuration(kDrainTimeout));
  }
  UC_RETURN_IF_ERROR(drain_status);
  return "";
}

absl::Status Router::CheckRouted(const v1::Replica& replica, proxy::Ingress* ingress) const {
  std::vector<routes::RoutingTable::Port> forwarded;
  for (const v1::PortSpec& port : replica.ports()) {
    if (IsForwarded(port)) forwarded.push_back(PortOf(port));
    if (IsHttp(port) && ingress != nullptr && !ingress->Listens(PublishedPort(port))) {
      return absl::UnavailableError(absl::StrCat(
          "the ingress cannot open port ", PublishedPort(port), ": ", IngressStatus().message()));
    }
  }
  if (replica.snippet_revision() != 0 && ingress != nullptr) {
    UC_RETURN_IF_ERROR(ingress->SnippetStatus(replica.project(), replica.service()));
  }
  return Annotate(packets_.Check(forwarded), "its ports or networks cannot be set up");
}

absl::StatusOr<std::string> Router::ConfirmOnceObserved(const std::vector<std::string>& replicas,
                                                        bool routed) {
  std::vector<std::pair<v1::Replica, std::string>> addressed;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const std::string& name : replicas) {
      const v1::Replica& replica = view.replicas.Get(name);
      addressed.emplace_back(replica, view.statuses.Get(store::keys::StatusId(replica)).address());
    }
  });
  // A replica with no network has no address, and is never routed.
  std::erase_if(addressed, [](const auto& one) { return one.second.empty(); });
  const auto change_observed = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return std::ranges::all_of(addressed, [&](const auto& one) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return IsRoutedTo(*routes_, one.first, one.second) == routed;
    });
  };
  prober_->Wake();
  const bool in_time =
      mutex_.LockWhenWithTimeout(absl::Condition(&change_observed), kObservationTimeout);
  mutex_.Unlock();
  if (!in_time) return routed ? "it has no route to a replica yet" : "it still routed to a replica";
  return Confirm({.drain = routed ? std::vector<std::string>() : replicas});
}

absl::Status Router::IngressStatus() const {
  const absl::MutexLock lock(&mutex_);
  absl::Status status = ingress_ == nullptr ? absl::OkStatus() : ingress_->Health();
  status.Update(ingress_status_);
  status.Update(packets_status_);
  return status;
}

std::shared_ptr<const routes::RoutingTable> Router::Build() {
  observed_.statuses[options_.machine_id] = StatusesByName(options_.local_statuses());
  const auto build = [&](const store::ClusterView& view,
                         const store::ChangedKeys& changed) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // Once a machine has a lease again, the result of the last probe is outdated.
    const auto stale = [&](const std::string& id) {
      return id != options_.machine_id && IsKnownLive(view, id);
    };
    std::erase_if(observed_.dead, stale);
    std::erase_if(observed_.statuses, [&](const auto& entry) { return stale(entry.first); });
    return builder_.Build(view, changed, observed_);
  };
  return mirror_.ReadChanges(mirror_change_index_, build);
}

absl::Status Router::RetryPacketRules() {
  const absl::MutexLock lock(&mutex_);
  if (!packets_status_.ok()) packets_status_ = packets_.SetRoutes(*routes_);
  return packets_status_;
}

absl::Status Router::ReconcileIngress() {
  if (!options_.ingress) return absl::OkStatus();
  std::shared_ptr<const routes::RoutingTable> routes;
  {
    const absl::MutexLock lock(&mutex_);
    if (ingress_ != nullptr && !ingress_status_.ok()) UpdateIngress();
    if (ingress_ != nullptr) return ingress_status_;
    routes = routes_;
  }
  auto started = proxy::Ingress::Start(
      {.folders = options_.folders, .dns_address = options_.address, .routes = routes});
  const absl::MutexLock lock(&mutex_);
  if (!started.ok()) return ingress_status_ = started.status();
  ingress_ = *std::move(started);
  UpdateIngress();
  return ingress_status_;
}

absl::Duration Router::ProbeMachines() {
  const FailureDetector::Round round = mirror_.Read([&](const store::ClusterView& view) {
    return failure_detector_.NextRound(view, absl::Now());
  });
  if (round.delay > absl::ZeroDuration()) return round.delay;

  v1::Query query;
  query.mutable_inspect_replicas();
  ObservedStatuses observed =
      failure_detector_.RecordReplies(peers::Broadcast(peers_, round.machines, query));
  {
    const absl::MutexLock lock(&mutex_);
    observed_ = std::move(observed);
  }
  refresher_->Wake();
  return round.machines.empty() ? absl::InfiniteDuration() : kProbeInterval;
}

}  // namespace uc::router
