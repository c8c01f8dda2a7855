// The gRPC channels from this daemon to the other daemons of its cluster.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/cluster_certificates.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc::peers {

// The metadata key under which a request and its response carry their sender's epoch.
inline constexpr char kEpochKey[] = "uc-epoch-bin";

// Returns the epoch in gRPC's `metadata`, or an empty epoch if there is none.
template <typename Metadata>
v1::Epoch EpochIn(const Metadata& metadata) {
  v1::Epoch epoch;
  const auto found = metadata.find(kEpochKey);
  if (found != metadata.end()) epoch.ParseFromString({found->second.data(), found->second.size()});
  return epoch;
}

// Returns IP:PORT, where IP is the machine's mesh address.
std::string MeshEndpoint(const v1::Machine& machine, uint16_t port);

// What a call carries. Each kind has its own connections to a machine, so that a user's stream or a
// volume's data cannot hold up a rollout's commands.
enum class Traffic : uint8_t {
  // Commands, queries, images and events share one connection, which stays open. While the machine
  // is down, these calls fail at once.
  kControl,
  // Logs and interactive streams share one connection, which closes with the last of them.
  kStreams,
  // Each volume task has a connection to itself.
  kVolumes,
};

// Opens and caches the channels to other machines, at the addresses that the mirror gives. Every
// call to another daemon takes its channel from here, and its context from PeerCall. Thread-safe.
class Channels {
 public:
  // `credentials` and `epoch` are this machine's. The mirror must outlive this object.
  Channels(const store::Mirror& mirror, tls::Credentials credentials, v1::Epoch epoch)
      : mirror_(mirror), credentials_(std::move(credentials)), epoch_(std::move(epoch)) {}

  // Returns NotFound if the machine is not in the cluster.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> To(const std::string& machine_id, Traffic traffic);

  const v1::Epoch& epoch() const { return epoch_; }

 private:
  struct Link {
    std::string address;
    // The revision at which the machine got its lease, and the token of the daemon that got it.
    int64_t live_since = 0;
    std::string daemon_token;
    std::shared_ptr<grpc::Channel> control;
    std::weak_ptr<grpc::Channel> streams;
    absl::Time used_at;
  };

  // gRPC dials a channel that has failed for as long as it exists. This closes those that nobody is
  // using, because their handshakes would keep an overloaded cluster overloaded.
  void CloseFailedChannels(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const store::Mirror& mirror_;
  const tls::Credentials credentials_;
  const v1::Epoch epoch_;
  absl::Mutex mutex_;
  std::map<std::string, Link> links_ ABSL_GUARDED_BY(mutex_);
  absl::Time swept_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::peers
