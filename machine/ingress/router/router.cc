#include "machine/ingress/router/router.h"

#include <utility>

#include "base/log.h"
#include "base/status.h"

namespace uc::router {
namespace {

constexpr absl::Duration kIngressRetryDelay = absl::Seconds(2);

}  // namespace

Router::Router(store::Mirror& mirror, peers::Peers& peers, Options options)
    : mirror_(mirror),
      peers_(peers),
      options_(std::move(options)),
      packets_(options_.address, options_.set_packet_rules, options_.list_flows),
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
    self.SetPacketRoutes();
  }
  self.ReconcileIngress().IgnoreError();
  self.ingress_updater_.emplace(RetryOnFailure(
      "the ingress", [&self](const Cancellation&) { return self.ReconcileIngress(); },
      kIngressRetryDelay));
  self.refresher_.emplace(RetryOnFailure(
      "the packet rules",
      [&self](const Cancellation&) {
        self.RefreshWithoutWaiting();
        return self.RetryPacketRules();
      },
      kIngressRetryDelay));
  self.prober_.emplace([&self](const Cancellation&) { return self.ProbeMachines(); });
  self.host_caller_publisher_.emplace(
      [&self](const Cancellation&) { return self.PublishHostCaller(); });
  self.route_changes_.emplace(
      mirror,
      std::vector<std::string>{
          store::keys::kReplicas, store::keys::kOneOffs, store::keys::kStatuses,
          store::keys::kProjects, store::keys::kMachines, store::keys::kIngressSettings,
          store::keys::kRollouts, store::keys::kMaintenancePages, store::keys::kServiceAddresses},
      [&self] { self.refresher_->Wake(); });
  self.lease_changes_.emplace(mirror,
                              std::vector<std::string>{store::keys::kLive, store::keys::kMachines},
                              [&self] { self.prober_->Wake(); });
  return router;
}

void Router::Refresh() {
  RefreshTable();
  UpdateIngress(/*even_if_unchanged=*/false).IgnoreError();
  WakeIngressUpdater();
}

void Router::RefreshWithoutWaiting() {
  RefreshTable();
  WakeIngressUpdater();
}

void Router::WakeIngressUpdater() {
  if (ingress_updater_) ingress_updater_->Wake();
}

void Router::RefreshTable() {
  const absl::MutexLock lock(&mutex_);
  std::shared_ptr<const routes::RoutingTable> routes = Build();
  if (routes == nullptr || *routes == *routes_) return;
  routes_ = std::move(routes);
  // An address must lead somewhere before a name gives it.
  SetPacketRoutes();
  dns_->SetRoutes(routes_);
}

void Router::SetPacketRoutes() {
  packets_status_ = packets_.SetRoutes(*routes_);
  if (routes_->local_projects.empty() || packets_.Isolates()) {
    unisolated_.reset();
  } else if (!unisolated_) {
    unisolated_.emplace(mirror_);
  }
}

proxy::Ingress::Inputs Router::IngressInputs() const {
  const routes::RoutingTable& routes = *routes_;
  return {routes_, mirror_.Read([&](const store::ClusterView& view) -> std::string {
            const v1::Cordon& cordon = view.machines.Get(options_.machine_id).cordon();
            if (cordon.stage() == v1::Cordon::STAGE_DRAINED) return "drained";
            // If this machine still has the store, the others can serve no more than it can.
            return !view.connected && proxy::MostPoolsAreUnreachable(routes) ? "unreachable" : "";
          })};
}

absl::Status Router::UpdateIngress(bool even_if_unchanged) {
  const absl::MutexLock ingress_lock(&ingress_mutex_);
  std::shared_ptr<proxy::Ingress> ingress;
  proxy::Ingress::Inputs inputs;
  {
    const absl::MutexLock lock(&mutex_);
    ingress = ingress_;
    inputs = IngressInputs();
    if (ingress == nullptr || (inputs == ingress_inputs_ && !even_if_unchanged))
      return ingress_status_;
  }
  ingress_inputs_ = inputs;
  absl::Status status = ingress->Set(inputs);
  status.Update(options_.open_ports(proxy::IngressPorts(*inputs.routes)));
  const absl::MutexLock lock(&mutex_);
  return ingress_status_ = status;
}

absl::Status Router::IngressStatus() const {
  std::shared_ptr<proxy::Ingress> ingress;
  absl::Status last;
  {
    const absl::MutexLock lock(&mutex_);
    ingress = ingress_;
    last = ingress_status_;
    last.Update(packets_status_);
  }
  absl::Status status = ingress == nullptr ? absl::OkStatus() : ingress->Health();
  status.Update(last);
  return status;
}

void Router::AwaitUnlocked() const { const absl::MutexLock lock(&mutex_); }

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
  if (!packets_status_.ok()) SetPacketRoutes();
  return packets_status_;
}

absl::Status Router::ReconcileIngress() {
  if (!options_.ingress) return absl::OkStatus();
  proxy::Ingress::Inputs inputs;
  bool running = false;
  bool failed = false;
  {
    const absl::MutexLock lock(&mutex_);
    running = ingress_ != nullptr;
    failed = !ingress_status_.ok();
    inputs = IngressInputs();
  }
  if (!running) {
    auto started = proxy::Ingress::Start(mirror_, *dns_,
                                         {options_.folders, options_.machine_id, options_.address},
                                         std::move(inputs));
    const absl::MutexLock lock(&mutex_);
    if (!started.ok()) return ingress_status_ = started.status();
    ingress_ = *std::move(started);
  }
  return UpdateIngress(/*even_if_unchanged=*/failed);
}

}  // namespace uc::router
