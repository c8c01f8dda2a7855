#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/proxy/ingress.h"
#include "machine/ingress/router/build_routes.h"
#include "machine/ingress/router/packet_router.h"
#include "machine/ingress/router/suspects.h"
#include "machine/network/dns/dns_server.h"

namespace uc {

class Certificates;

// Keeps this machine's DNS, ingress, certificates and rules for packets in step with the mirror.
// Where the store cannot say whether a machine is alive (its lease has ended, or there is no
// quorum), it asks the machine. Thread-safe.
class Traffic {
 public:
  struct Options {
    Folders folders;
    std::string machine_id;
    Ipv4Address address;
    bool ingress = true;
    std::function<std::vector<v1::ReplicaStatus>()> local_statuses;
    // Lets these TCP ports through the host's firewall.
    std::function<absl::Status(std::vector<uint16_t>)> open_ports;
    PacketRouter::Apply set_packet_rules;
  };

  // An ingress that cannot start is tried again, and reported by IngressStatus.
  static absl::StatusOr<std::unique_ptr<Traffic>> Start(Mirror& mirror, Peers& peers,
                                                        Options options);

  ~Traffic();

  // Brings the routes up to date with the mirror and this machine's replicas, now.
  void Refresh();

  struct Confirmation {
    // It fails if a port, the snippet or the networks of one of these replicas cannot be had.
    std::vector<std::string> routed;
    // It waits for the requests and TCP connections to these to end. If they do not in time, that
    // is said in the result.
    std::vector<std::string> drain;
    // Without this, Caddy may go on for a moment with the answers that it has.
    bool settle = true;
  };

  // Returns once traffic here follows the mirror as it is now.
  absl::StatusOr<std::string> Confirm(const Confirmation& confirmation);

  // As Confirm, for replicas whose own machines have made them ready, or `routed` no longer. It
  // first waits to hear of that, from the store or else from those machines.
  absl::StatusOr<std::string> ConfirmHeard(const std::vector<std::string>& replicas, bool routed);

  absl::Status IngressStatus() const;

  // As in query.proto. FailedPrecondition if no Caddy runs here.
  absl::StatusOr<v1::CheckSnippetsResponse> CheckSnippets(const v1::CheckSnippetsRequest& request);
  absl::StatusOr<v1::InspectIngressResponse> InspectIngress(
      const v1::InspectIngressRequest& request);

 private:
  Traffic(Mirror& mirror, Peers& peers, Options options);

  // Once it follows the mirror as it is now.
  absl::StatusOr<std::shared_ptr<Ingress>> CurrentIngress();
  // Null if nothing that the routes are made from has changed since the last call.
  std::shared_ptr<const RoutingTable> Build() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckRouted(const v1::Replica& replica, Ingress* ingress) const;
  void UpdateIngress() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status TendIngress();
  absl::Status TendPackets();
  absl::Duration ProbeSuspects();

  Mirror& mirror_;
  Peers& peers_;
  const Options options_;
  std::unique_ptr<DnsServer> dns_;
  PacketRouter packets_;

  mutable absl::Mutex mutex_;
  Sightings sightings_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const RoutingTable> routes_ ABSL_GUARDED_BY(mutex_);
  RouteBuilder builder_ ABSL_GUARDED_BY(mutex_);
  uint64_t mirror_place_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status packets_status_ ABSL_GUARDED_BY(mutex_);
  // These two are set once, when Caddy has started.
  std::shared_ptr<Ingress> ingress_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Certificates> certificates_ ABSL_GUARDED_BY(mutex_);
  absl::Status ingress_status_ ABSL_GUARDED_BY(mutex_);

  // The prober's own.
  Suspects suspects_;

  std::optional<Worker> refresher_;
  std::optional<Worker> prober_;
  std::optional<Mirror::Subscription> route_changes_;
  std::optional<Mirror::Subscription> lease_changes_;
};

}  // namespace uc
