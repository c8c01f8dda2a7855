#include "machine/network/mesh/mesh.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"
#include "machine/network/firewall/firewall.h"
#include "machine/network/mesh/device.h"
#include "machine/network/mesh/endpoint_cache.h"
#include "machine/network/mesh/endpoint_selector.h"
#include "machine/network/mesh/peers.h"
#include "machine/network/mesh/wireguard.h"
#include "machine/network/relay/relay.h"

namespace uc::mesh {
namespace {

constexpr absl::Duration kRetryInterval = absl::Seconds(1);

std::string EndpointsPath(const process::Folders& folders) {
  return folders.data + "/mesh-endpoints";
}

std::vector<Ipv4Prefix> EvictedSubnets(const std::vector<Peer>& peers) {
  std::vector<Ipv4Prefix> subnets;
  for (const Peer& peer : peers) {
    if (peer.daemon_only) subnets.push_back(peer.subnet);
  }
  return subnets;
}

// Sends the peer an empty datagram. Nothing listens for it, but the peer's WireGuard answers.
void Probe(const Peer& peer) {
  const absl::StatusOr<Fd> probe =
      process::Connect(process::SocketAddress(ports::MachineAddress(peer.subnet), ports::kPeerPort),
                       SOCK_DGRAM | SOCK_NONBLOCK);
  if (probe.ok()) send(probe->get(), "", 0, 0);
}

// Implements Mesh with a worker that reconciles the device, the peers and each link's endpoint.
class WireGuardMesh final : public Mesh {
 public:
  WireGuardMesh(Options options, std::unique_ptr<firewall::Firewall> firewall)
      : options_(std::move(options)),
        firewall_(std::move(firewall)),
        peers_(options_.peers),
        endpoint_cache_(EndpointsPath(options_.folders)) {}

  // The worker uses the device, and the device's thread wakes the worker. So the worker is detached
  // from `worker_` before either is destroyed.
  ~WireGuardMesh() override {
    std::unique_ptr<Worker> worker;
    const absl::MutexLock lock(&mutex_);
    worker.swap(worker_);
  }

  absl::Status Open() {
    const absl::MutexLock lock(&mutex_);
    UC_ASSIGN_OR_RETURN(device_, Device::Open(options_, [this] { WakeWorker(); }));
    UC_RETURN_IF_ERROR(Reconcile());
    worker_ = std::make_unique<Worker>([this](const Cancellation&) { return RunPass(); });
    return absl::OkStatus();
  }

  absl::Status SetPeers(std::vector<Peer> peers) override {
    UC_ASSIGN_OR_RETURN(peers, UsablePeers(std::move(peers), options_.network, options_.subnet));
    const absl::MutexLock lock(&mutex_);
    if (peers == peers_ && reconciled_) return absl::OkStatus();
    peers_ = std::move(peers);
    worker_->Wake();
    return Reconcile();
  }

  absl::Status SetPublicPorts(std::vector<uint16_t> ports) override {
    return firewall_->EditPolicy([&](auto& policy) { policy.public_ports = ports; });
  }

  absl::Status SetJoinPort(uint16_t port) override {
    return firewall_->EditPolicy([&](auto& policy) { policy.join_port = port; });
  }

  absl::Status SetPacketRules(const firewall::PacketRules& rules) override {
    UC_RETURN_IF_ERROR(firewall_->SetPacketRules(rules));
    {
      const absl::MutexLock lock(&relay_mutex_);
      published_ports_.clear();
      for (const auto& [port, backends] : rules.ports) published_ports_.push_back(port);
      relayed_ = false;
    }
    // IPv4 works without the relay, so a failure is only tried again.
    if (!EnsureRelay()) WakeWorker();
    return absl::OkStatus();
  }

  absl::Status RepairFirewall() override { return firewall_->Repair(); }
  bool HasLostDockerNat() const override { return firewall_->HasLostDockerNat(); }

  absl::StatusOr<std::vector<LinkStatus>> Links() const override {
    UC_ASSIGN_OR_RETURN(const WireGuardState state, ReadWireGuard());
    std::vector<LinkStatus> links;
    links.reserve(state.peers.size());
    for (const auto& [key, peer] : state.peers) links.push_back(peer.link);
    return links;
  }

  std::string implementation() const override { return device_->implementation(); }

 private:
  // Returns whether the published ports are relayed.
  bool EnsureRelay() {
    const absl::MutexLock lock(&relay_mutex_);
    if (relayed_) return true;
    const absl::Status status = RelayPorts(published_ports_);
    LogIfError("opening the published ports for IPv6", status);
    return relayed_ = status.ok();
  }

  // Runs the relay while any port is published.
  absl::Status RelayPorts(const std::vector<routes::RoutingTable::Port>& ports)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(relay_mutex_) {
    if (!ports.empty() && relay_ == nullptr) {
      if (!relay::IsPossible()) return absl::OkStatus();
      UC_ASSIGN_OR_RETURN(relay_, relay::Start(options_.folders));
    }
    UC_RETURN_IF_ERROR(firewall_->SetRelayedPorts(ports));
    if (!ports.empty()) return absl::OkStatus();
    relay_ = nullptr;
    return relay::Remove(options_.folders);
  }

  void WakeWorker() {
    const absl::MutexLock lock(&mutex_);
    if (worker_) worker_->Wake();
  }

  // Runs one pass of the worker, and returns the time until a link needs to be checked again.
  absl::Duration RunPass() {
    const absl::MutexLock lock(&mutex_);
    LogIfError("reconciling the mesh", Reconcile());
    if (!EnsureRelay() || !reconciled_) return kRetryInterval;
    absl::Duration delay = EndpointSelector::kCheckInterval;
    for (const auto& [key, selector] : selectors_) {
      delay = std::min(delay, selector.next_check() - absl::Now());
    }
    return delay;
  }

  absl::Status Reconcile() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    reconciled_ = false;
    UC_ASSIGN_OR_RETURN(const WireGuardState state, device_->Restore());
    firewall_->TuneInterfaces();
    // This order ensures that no evicted peer is ever in WireGuard without its firewall rules.
    UC_RETURN_IF_ERROR(RemoveFormerPeers(state));
    const std::vector<Ipv4Prefix> evicted = EvictedSubnets(peers_);
    UC_RETURN_IF_ERROR(firewall_->EditPolicy([&](auto& policy) { policy.evicted = evicted; }));
    PeerChanges changes;
    for (const Peer& peer : peers_) ReconcileLink(peer, state, changes);
    UC_RETURN_IF_ERROR(changes.Apply());
    RememberEndpoints();
    reconciled_ = true;
    return absl::OkStatus();
  }

  absl::Status RemoveFormerPeers(const WireGuardState& state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::set<std::string> keys;
    for (const Peer& peer : peers_) keys.insert(peer.public_key);
    const auto is_former = [&](const auto& entry) { return !keys.contains(entry.first); };
    std::erase_if(selectors_, is_former);
    PeerChanges changes;
    for (const auto& entry : state.peers) {
      if (is_former(entry)) changes.Remove(entry.first);
    }
    return changes.Apply();
  }

  void ReconcileLink(const Peer& peer, const WireGuardState& state, PeerChanges& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::string& key = peer.public_key;
    const Ipv4Prefix allowed = AllowedAddresses(peer);
    const absl::Duration dial_interval = absl::Milliseconds(state.public_key < key ? 700 : 1000);
    EndpointSelector& selector =
        selectors_.try_emplace(key, endpoint_cache_.Lookup(key), dial_interval).first->second;
    selector.SetEndpoints(peer.endpoints);

    const auto known = state.peers.find(key);
    if (known == state.peers.end()) {
      changes.Add(key, allowed, selector.FirstDial(absl::Now()));
      return;
    }
    if (known->second.allowed_addresses != allowed.ToString()) changes.SetAllowed(key, allowed);
    const EndpointSelector::Decision decision = selector.Observe(known->second.link, absl::Now());
    if (decision.action == EndpointSelector::Decision::Action::kProbe) Probe(peer);
    if (decision.action == EndpointSelector::Decision::Action::kDial) {
      // Removing and adding the peer is the only way to make WireGuard start a handshake now.
      changes.Remove(key);
      changes.Add(key, allowed, decision.endpoint);
    }
  }

  void RememberEndpoints() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::map<std::string, std::string> endpoints;
    for (const auto& [key, selector] : selectors_) {
      if (!selector.last_working().empty()) endpoints[key] = selector.last_working();
    }
    LogIfError("remembering the peers' endpoints", endpoint_cache_.Save(endpoints));
  }

  const Options options_;
  const std::unique_ptr<firewall::Firewall> firewall_;
  absl::Mutex relay_mutex_;
  std::vector<routes::RoutingTable::Port> published_ports_ ABSL_GUARDED_BY(relay_mutex_);
  // The relay of an earlier daemon is left as it is until the ports are known.
  bool relayed_ ABSL_GUARDED_BY(relay_mutex_) = true;
  std::unique_ptr<process::ManagedProcess> relay_ ABSL_GUARDED_BY(relay_mutex_);
  absl::Mutex mutex_;
  std::vector<Peer> peers_ ABSL_GUARDED_BY(mutex_);
  // The selector of each peer, by public key.
  std::map<std::string, EndpointSelector> selectors_ ABSL_GUARDED_BY(mutex_);
  EndpointCache endpoint_cache_ ABSL_GUARDED_BY(mutex_);
  bool reconciled_ ABSL_GUARDED_BY(mutex_) = false;
  std::unique_ptr<Worker> worker_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Device> device_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Mesh>> Mesh::Start(Options options) {
  if (options.port == 0) return absl::InvalidArgumentError("the mesh needs a UDP port");
  UC_ASSIGN_OR_RETURN(options.peers,
                      UsablePeers(std::move(options.peers), options.network, options.subnet));
  UC_RETURN_IF_ERROR(MakeFolders(options.folders.data));
  UC_ASSIGN_OR_RETURN(std::unique_ptr<firewall::Firewall> firewall,
                      Annotate(firewall::Firewall::Start({.network = options.network,
                                                          .subnet = options.subnet,
                                                          .wireguard_port = options.port,
                                                          .evicted = EvictedSubnets(options.peers),
                                                          .public_ports = options.public_ports}),
                               "setting up the firewall"));
  auto mesh = std::make_unique<WireGuardMesh>(std::move(options), std::move(firewall));
  UC_RETURN_IF_ERROR(Annotate(mesh->Open(), "setting up WireGuard"));
  return mesh;
}

absl::Status Mesh::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(Device::Remove(folders));
  UC_RETURN_IF_ERROR(firewall::Firewall::Remove());
  UC_RETURN_IF_ERROR(relay::Remove(folders));
  return RemoveAll(EndpointsPath(folders));
}

}  // namespace uc::mesh
