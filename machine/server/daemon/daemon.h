#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "base/threads.h"
#include "machine/cluster/membership/epochs.h"
#include "machine/cluster/membership/machine_options.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

// Takes a machine into and out of clusters. The daemon stores the machine's identity and
// membership, and runs the Member that they call for, which it replaces whenever the membership
// changes. Thread-safe.
class Daemon {
 public:
  using Options = Member::Settings;

  // Starts the daemon. The Member starts in the background, and its start is retried if it fails.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(Options options);
  ~Daemon();

  // Returns the running Member, after waiting for one that is starting. FailedPrecondition if the
  // machine is in no cluster. The daemon cannot replace the Member while the result is held, so
  // release it before calling any method below.
  absl::StatusOr<std::shared_ptr<Member>> member();

  // Returns the running Member without waiting, or null. It must be released like that of member().
  std::shared_ptr<Member> RunningMember();

  // These methods implement the calls of the same names in setup.proto.
  absl::StatusOr<v1::DescribeResponse> Describe(const v1::MachineOptions& options);
  absl::StatusOr<v1::InitResponse> Init(const v1::InitRequest& request);
  absl::StatusOr<v1::InitResponse> Restore(const v1::RestoreRequest& request);
  absl::StatusOr<v1::Machine> Join(const v1::JoinRequest& request);
  absl::Status Reset();

  // Makes this member the founder of the epoch after `previous`. Aborted if the machine is no
  // longer in `previous`.
  absl::Status FoundNextEpoch(const v1::Epoch& previous, const membership::Seed& seed);

 private:
  // The facts about this host, and the member that it would become.
  struct HostCandidate {
    membership::Host host;
    membership::Candidate candidate;
  };

  Daemon(Options options, std::unique_ptr<sqlite::Database> database)
      : options_(std::move(options)), database_(std::move(database)) {}

  absl::StatusOr<HostCandidate> PrepareCandidate(const v1::MachineOptions& options)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::Status RequireNoCluster() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::StatusOr<v1::InitResponse> FoundCluster(const HostCandidate& prepared,
                                                const v1::ClusterKeys& keys,
                                                const membership::Seed& seed)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  // Enters a cluster, and waits until the machine is active. After a failure, it removes all that
  // it has set up.
  absl::StatusOr<v1::Machine> EnterCluster(const v1::LocalMembership& membership,
                                           const v1::StoreCopy* seed)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  // Stops the Member, saves the membership, and boots again.
  absl::Status RestartAs(const v1::LocalMembership& membership, const v1::StoreCopy* seed = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::Status Boot() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::StatusOr<std::shared_ptr<Member>> StartMember()
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  void StopMember() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::StatusOr<v1::Identity> LoadIdentity() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::StatusOr<v1::LocalMembership> LoadMembership() const;
  // Applies a membership that the Member has asked for, or boots if that is due. Returns the time
  // until the next boot.
  absl::Duration Reconcile();

  const Options options_;
  const std::unique_ptr<sqlite::Database> database_;

  // This mutex is held throughout each change of membership.
  absl::Mutex change_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::unique_ptr<Member> member_ ABSL_GUARDED_BY(change_mutex_);
  // Notified when the last shared pointer to the Member is released.
  std::shared_ptr<absl::Notification> member_released_ ABSL_GUARDED_BY(change_mutex_);
  // When to boot next: to retry a failed start, or to renew the certificate.
  absl::Time boot_at_ ABSL_GUARDED_BY(change_mutex_) = absl::InfinitePast();

  absl::Mutex mutex_;
  // The result that member() returns. It is not set while the Member is starting.
  std::optional<absl::StatusOr<std::shared_ptr<Member>>> shared_member_ ABSL_GUARDED_BY(mutex_);
  // The membership with which the Member has asked to be restarted.
  std::optional<v1::LocalMembership> requested_membership_ ABSL_GUARDED_BY(mutex_);
  bool shutting_down_ ABSL_GUARDED_BY(mutex_) = false;

  std::optional<Worker> worker_;
};

}  // namespace uc::daemon
