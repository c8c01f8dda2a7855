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
#include "machine/network/mesh/endpoint_memory.h"
#include "machine/network/mesh/link_keeper.h"
#include "machine/network/mesh/peers.h"
#include "machine/network/mesh/wireguard.h"

namespace uc {
namespace {

constexpr absl::Duration kRetryInterval = absl::Seconds(1);

std::string EndpointsPath(const Folders& folders) { return folders.data + "/mesh-endpoints"; }

std::vector<Ipv4Prefix> EvictedSubnets(const std::vector<MeshPeer>& peers) {
  std::vector<Ipv4Prefix> subnets;
  for (const MeshPeer& peer : peers) {
    if (peer.daemon_only) subnets.push_back(peer.subnet);
  }
  return subnets;
}

// Sends the peer an empty datagram. Nothing listens for it, but the peer's WireGuard answers.
void Probe(const MeshPeer& peer) {
  const absl::StatusOr<Fd> probe =
      Connect(SocketAddress(MachineAddress(peer.subnet), kPeerPort), SOCK_DGRAM | SOCK_NONBLOCK);
  if (probe.ok()) send(probe->get(), "", 0, 0);
}

// Implements Mesh with a worker that reconciles the device, the peers and each link's endpoint.
class WireGuardMesh final : public Mesh {
 public:
  WireGuardMesh(Options options, std::unique_ptr<Firewall> firewall)
      : options_(std::move(options)),
        firewall_(std::move(firewall)),
        peers_(options_.peers),
        memory_(EndpointsPath(options_.folders)) {}

  // The worker uses the device, and the device's thread wakes the worker. So the worker is detached
  // from `worker_` before either is destroyed.
  ~WireGuardMesh() override {
    std::unique_ptr<Worker> worker;
    const absl::MutexLock lock(&mutex_);
    worker.swap(worker_);
  }

  absl::Status Open() {
    const absl::MutexLock lock(&mutex_);
    UC_ASSIGN_OR_RETURN(device_, MeshDevice::Open(options_, [this] { WakeWorker(); }));
    UC_RETURN_IF_ERROR(Converge());
    worker_ = std::make_unique<Worker>([this](const Cancellation&) { return Tend(); });
    return absl::OkStatus();
  }

  absl::Status SetPeers(std::vector<MeshPeer> peers) override {
    UC_ASSIGN_OR_RETURN(peers, UsablePeers(std::move(peers), options_.network, options_.subnet));
    const absl::MutexLock lock(&mutex_);
    if (peers == peers_ && converged_) return absl::OkStatus();
    peers_ = std::move(peers);
    worker_->Wake();
    return Converge();
  }

  absl::Status SetPublicPorts(std::vector<uint16_t> ports) override {
    return firewall_->SetPublicPorts(std::move(ports));
  }

  absl::Status SetJoinPort(uint16_t port) override { return firewall_->SetJoinPort(port); }

  absl::Status SetPacketRules(const PacketRules& rules) override {
    return firewall_->SetPacketRules(rules);
  }

  absl::Status RepairFirewall() override { return firewall_->Repair(); }

  absl::StatusOr<std::vector<MeshLink>> Links() const override {
    UC_ASSIGN_OR_RETURN(const WireGuardState state, ReadWireGuard());
    std::vector<MeshLink> links;
    links.reserve(state.peers.size());
    for (const auto& [key, peer] : state.peers) links.push_back(peer.link);
    return links;
  }

  std::string implementation() const override { return device_->implementation(); }

 private:
  void WakeWorker() {
    const absl::MutexLock lock(&mutex_);
    if (worker_) worker_->Wake();
  }

  // Runs one pass of the worker, and returns the time until a link needs to be checked again.
  absl::Duration Tend() {
    const absl::MutexLock lock(&mutex_);
    LogIfError("tending the mesh", Converge());
    if (!converged_) return kRetryInterval;
    absl::Duration delay = LinkKeeper::kRestInterval;
    for (const auto& [key, keeper] : keepers_) {
      delay = std::min(delay, keeper.next_look() - absl::Now());
    }
    return delay;
  }

  absl::Status Converge() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    converged_ = false;
    UC_ASSIGN_OR_RETURN(const WireGuardState state, device_->Restore());
    firewall_->TuneInterfaces();
    // This order ensures that no evicted peer is ever in WireGuard without its firewall rules.
    UC_RETURN_IF_ERROR(RemoveFormerPeers(state));
    UC_RETURN_IF_ERROR(firewall_->SetEvicted(EvictedSubnets(peers_)));
    PeerChanges changes;
    for (const MeshPeer& peer : peers_) TendLink(peer, state, changes);
    UC_RETURN_IF_ERROR(changes.Apply());
    RememberEndpoints();
    converged_ = true;
    return absl::OkStatus();
  }

  absl::Status RemoveFormerPeers(const WireGuardState& state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::set<std::string> keys;
    for (const MeshPeer& peer : peers_) keys.insert(peer.public_key);
    const auto is_former = [&](const auto& entry) { return !keys.contains(entry.first); };
    std::erase_if(keepers_, is_former);
    PeerChanges changes;
    for (const auto& entry : state.peers) {
      if (is_former(entry)) changes.Remove(entry.first);
    }
    return changes.Apply();
  }

  void TendLink(const MeshPeer& peer, const WireGuardState& state, PeerChanges& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::string& key = peer.public_key;
    const Ipv4Prefix allowed = AllowedAddresses(peer);
    const absl::Duration dial_interval = absl::Milliseconds(state.public_key < key ? 700 : 1000);
    LinkKeeper& keeper = keepers_.try_emplace(key, memory_.Of(key), dial_interval).first->second;
    keeper.SetEndpoints(peer.endpoints);

    const auto known = state.peers.find(key);
    if (known == state.peers.end()) {
      changes.Add(key, allowed, keeper.Begin(absl::Now()));
      return;
    }
    if (known->second.allowed_addresses != allowed.ToString()) changes.SetAllowed(key, allowed);
    const LinkKeeper::Step step = keeper.Look(known->second.link, absl::Now());
    if (step.action == LinkKeeper::Step::Action::kProbe) Probe(peer);
    if (step.action == LinkKeeper::Step::Action::kDial) {
      // Removing and adding the peer is the only way to make WireGuard start a handshake now.
      changes.Remove(key);
      changes.Add(key, allowed, step.endpoint);
    }
  }

  void RememberEndpoints() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::map<std::string, std::string> endpoints;
    for (const auto& [key, keeper] : keepers_) {
      if (!keeper.last_working().empty()) endpoints[key] = keeper.last_working();
    }
    LogIfError("remembering the peers' endpoints", memory_.Save(endpoints));
  }

  const Options options_;
  const std::unique_ptr<Firewall> firewall_;
  absl::Mutex mutex_;
  std::vector<MeshPeer> peers_ ABSL_GUARDED_BY(mutex_);
  // The selector of each peer, by public key.
  std::map<std::string, LinkKeeper> keepers_ ABSL_GUARDED_BY(mutex_);
  EndpointMemory memory_ ABSL_GUARDED_BY(mutex_);
  bool converged_ ABSL_GUARDED_BY(mutex_) = false;
  std::unique_ptr<Worker> worker_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<MeshDevice> device_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Mesh>> Mesh::Start(Options options) {
  if (options.port == 0) return absl::InvalidArgumentError("the mesh needs a UDP port");
  UC_ASSIGN_OR_RETURN(options.peers,
                      UsablePeers(std::move(options.peers), options.network, options.subnet));
  UC_RETURN_IF_ERROR(MakeFolders(options.folders.data));
  UC_ASSIGN_OR_RETURN(std::unique_ptr<Firewall> firewall,
                      Annotate(Firewall::Start({.network = options.network,
                                                .subnet = options.subnet,
                                                .wireguard_port = options.port,
                                                .evicted = EvictedSubnets(options.peers),
                                                .public_ports = options.public_ports}),
                               "setting up the firewall"));
  auto mesh = std::make_unique<WireGuardMesh>(std::move(options), std::move(firewall));
  UC_RETURN_IF_ERROR(Annotate(mesh->Open(), "setting up WireGuard"));
  return mesh;
}

absl::Status Mesh::Remove(const Folders& folders) {
  UC_RETURN_IF_ERROR(MeshDevice::Remove(folders));
  UC_RETURN_IF_ERROR(Firewall::Remove());
  return RemoveAll(EndpointsPath(folders));
}

}  // namespace uc
