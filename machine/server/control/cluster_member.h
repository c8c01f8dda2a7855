#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/rollout/deployer.h"
#include "uc/v1/local.pb.h"

namespace uc::control {

// The parts of a machine that this folder's services need. The daemon's Member implements this
// interface, and so does the SDK's in-memory cluster. Thread-safe.
class ClusterMember {
 public:
  virtual ~ClusterMember() = default;

  // Brings the mirror up to date. An error says why the cluster accepts no changes, and what to do
  // about it.
  virtual absl::Status RequireQuorum() const = 0;

  virtual const v1::LocalMembership& membership() const = 0;
  // Returns this machine's record, as the store has it if the mirror does.
  virtual v1::Machine machine() const = 0;
  virtual store::Mirror& mirror() const = 0;
  virtual peers::Peers& peers() const = 0;
  // The deployer may be used only after RequireQuorum has succeeded.
  virtual rollout::Deployer& deployer() const = 0;
};

// Brings the mirror up to date if the store can be reached, and returns whether that succeeded.
inline bool TrySync(const store::Mirror& mirror) {
  return mirror.Read([](const store::ClusterView& view) { return view.connected; }) &&
         mirror.Sync().ok();
}

// Pings every machine of the cluster, active or not, and returns a reply for each.
std::vector<v1::MachineReply> PingMachines(const ClusterMember& member);

// Provides the current member. The services ask for it at each call, because the daemon may replace
// it. See Daemon::member.
struct MemberSource {
  std::function<absl::StatusOr<std::shared_ptr<ClusterMember>>()> member;
};

}  // namespace uc::control
