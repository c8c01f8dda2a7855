#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/proxy/ingress.h"
#include "machine/ingress/router/build_routes.h"
#include "machine/ingress/router/failure_detector.h"
#include "machine/ingress/router/packet_router.h"
#include "machine/network/dns/server.h"

namespace uc::router {

// Keeps this machine's DNS server, ingress and packet rules in step with the mirror.
// If the store cannot say whether a machine is alive, because its lease has ended or there is no
// quorum, the router queries that machine directly. The mirror and the peers must outlive the
// router. Thread-safe.
class Router {
 public:
  struct Options {
    process::Folders folders;
    std::string machine_id;
    Ipv4Address address;
    bool ingress = true;
    std::function<std::vector<v1::ReplicaStatus>()> local_statuses;
    // Opens these TCP ports in the host's firewall.
    std::function<absl::Status(std::vector<uint16_t>)> open_ports;
    PacketRouter::Apply set_packet_rules;
    PacketRouter::List list_flows = firewall::ListFlows;
  };

  // Starts routing. An ingress that cannot start is retried in the background, and IngressStatus
  // reports the failure.
  static absl::StatusOr<std::unique_ptr<Router>> Start(store::Mirror& mirror, peers::Peers& peers,
                                                       Options options);

  ~Router();

  // Updates the routes from the mirror and this machine's replicas before it returns.
  void Refresh();

  // Works like Refresh, but leaves the ingress, whose reload can take seconds, to another thread.
  void RefreshWithoutWaiting();

  // Returns once no other thread is changing the routes, which shows that the router does not hang.
  void AwaitUnlocked() const;

  // What Confirm checks and waits for. Replicas are given by name.
  struct Confirmation {
    // Confirm fails if a port, the snippet or the networks of one of these replicas cannot be set
    // up.
    std::vector<std::string> routed;
    // Confirm waits for the requests and TCP connections to these replicas to end.
    std::vector<std::string> drain;
    // If false, Confirm does not wait, and Caddy may use its cached DNS answers for another moment.
    bool await_drain = true;
    // How long Confirm waits at most.
    absl::Duration timeout = absl::Seconds(30);
    // Ends the wait within about a second, and Confirm then returns Unavailable.
    const Cancellation* cancellation = &Cancellation::Never();
  };

  // Waits until this machine routes traffic according to the mirror's current state. Returns a
  // warning if requests did not drain in time, and otherwise an empty string.
  absl::StatusOr<std::string> Confirm(const Confirmation& confirmation);

  // Like Confirm, for replicas that their own machines have made ready (`routed`) or no longer
  // ready. It first waits to observe that change, through the store or else from those machines.
  absl::StatusOr<std::string> ConfirmOnceObserved(const std::vector<std::string>& replicas,
                                                  bool routed, absl::Duration drain_time);

  absl::Status IngressStatus() const;

  // These methods answer the queries of query.proto. They return FailedPrecondition if this machine
  // has no ingress.
  absl::StatusOr<v1::CheckSnippetsResponse> CheckSnippets(const v1::CheckSnippetsRequest& request);
  absl::StatusOr<v1::InspectIngressResponse> InspectIngress(
      const v1::InspectIngressRequest& request);

  // Returns the requests that this machine's ingress has answered, for each service.
  std::vector<v1::MeasureUsageResponse::Traffic> Traffic() const;

 private:
  Router(store::Mirror& mirror, peers::Peers& peers, Options options);

  // Refreshes the routes, and then returns the ingress.
  absl::StatusOr<std::shared_ptr<proxy::Ingress>> CurrentIngress();
  // Returns null if nothing that the routes depend on has changed since the last call.
  std::shared_ptr<const routes::RoutingTable> Build() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckRouted(const v1::Replica& replica, proxy::Ingress* ingress) const;
  proxy::Ingress::Inputs IngressInputs() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RefreshTable();
  void WakeIngressUpdater();
  absl::Status UpdateIngress(bool even_if_unchanged);
  absl::Status ReconcileIngress();
  absl::Status RetryPacketRules();
  absl::Duration ProbeMachines();
  // Lists the machine in the store once a program outside containers has looked up or called a
  // service. Such a program may call any service, so the machine then follows and confirms all
  // routes.
  absl::Duration PublishHostCaller();
  // Returns whether the kernel knows a connection to a service's address that no replica has made.
  bool HasCallFromHost() const;
  void SetPacketRoutes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  store::Mirror& mirror_;
  peers::Peers& peers_;
  const Options options_;
  std::unique_ptr<dns::Server> dns_;
  PacketRouter packets_;

  // Held while the ingress is being updated, so that a slow proxy delays neither names nor packets.
  absl::Mutex ingress_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  proxy::Ingress::Inputs ingress_inputs_ ABSL_GUARDED_BY(ingress_mutex_);

  mutable absl::Mutex mutex_;
  ObservedStatuses observed_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const routes::RoutingTable> routes_ ABSL_GUARDED_BY(mutex_);
  RouteBuilder builder_ ABSL_GUARDED_BY(mutex_);
  uint64_t mirror_change_index_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status packets_status_ ABSL_GUARDED_BY(mutex_);
  // Keeps the mirror awake while this machine's containers have no isolation rules, because the
  // first container on another network needs them at once.
  std::optional<store::Mirror::WakeLock> unisolated_ ABSL_GUARDED_BY(mutex_);
  // The machines that the next round of probes is to query out of turn.
  std::set<std::string> awaited_machines_ ABSL_GUARDED_BY(mutex_);
  // The ingress is set once, when HAProxy has started.
  std::shared_ptr<proxy::Ingress> ingress_ ABSL_GUARDED_BY(mutex_);
  absl::Status ingress_status_ ABSL_GUARDED_BY(mutex_);

  // Only the prober thread uses this field.
  FailureDetector failure_detector_;
  // Only PublishHostCaller uses this field.
  absl::Time next_flow_check_;

  std::optional<Worker> ingress_updater_;
  std::optional<Worker> refresher_;
  std::optional<Worker> prober_;
  std::optional<Worker> host_caller_publisher_;
  std::optional<store::Mirror::Subscription> route_changes_;
  std::optional<store::Mirror::Subscription> lease_changes_;
};

}  // namespace uc::router
