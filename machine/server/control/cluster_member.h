#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/rollout/deployer.h"
#include "uc/v1/local.pb.h"

namespace uc {

// What the services of this folder need of the machine that answers. Thread-safe.
class ClusterMember {
 public:
  virtual ~ClusterMember() = default;

  // Brings the mirror up to date, or says why the cluster takes no changes and the way out.
  virtual absl::Status RequireQuorum() const = 0;

  virtual const v1::LocalMembership& membership() const = 0;
  // As the store has it, if the mirror does.
  virtual v1::Machine machine() const = 0;
  virtual Mirror& mirror() const = 0;
  virtual Peers& peers() const = 0;
  // Only after RequireQuorum has succeeded.
  virtual Deployer& deployer() const = 0;
};

// Asked at each call. See Daemon::member.
struct MemberSource {
  std::function<absl::StatusOr<std::shared_ptr<ClusterMember>>()> member;
};

}  // namespace uc
