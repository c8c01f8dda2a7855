#include "machine/server/daemon/daemon.h"

#include <sys/stat.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/version.h"
#include "machine/cluster/membership/backup.h"
#include "machine/network/mesh/keys.h"

namespace uc::daemon {
namespace {

using Stage = v1::LocalMembership;

constexpr char kIdentityKey[] = "identity";
constexpr absl::Duration kStartTimeout = absl::Seconds(30);
constexpr absl::Duration kJoinTimeout = absl::Seconds(20);
constexpr absl::Duration kBootRetryDelay = absl::Seconds(2);

absl::Status NoClusterError() {
  return absl::FailedPreconditionError(
      "this machine is in no cluster; start one with `uc machine init`, or add it to one with `uc "
      "machine add`");
}

// A machine that was interrupted while it joined or left does not count as being in a cluster.
bool IsInCluster(const v1::LocalMembership& membership) {
  return membership.stage() == Stage::STAGE_FOUNDING || membership.stage() == Stage::STAGE_MEMBER ||
         membership.stage() == Stage::STAGE_APART;
}

void SetFounding(const membership::Seed& seed, v1::LocalMembership& membership) {
  membership.set_stage(Stage::STAGE_FOUNDING);
  *membership.mutable_cluster() = seed.cluster;
  *membership.mutable_machines() = {seed.machines.begin(), seed.machines.end()};
}

v1::LocalMembership NewMembership(const membership::Candidate& candidate,
                                  const v1::ClusterKeys& keys) {
  v1::LocalMembership membership;
  *membership.mutable_keys() = keys;
  membership.set_wireguard_port(candidate.wireguard_port);
  membership.set_wireguard_mtu(candidate.wireguard_mtu);
  return membership;
}

v1::LocalMembership LeavingMembership() {
  v1::LocalMembership membership;
  membership.set_stage(Stage::STAGE_LEAVING);
  return membership;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(Options options) {
  UC_RETURN_IF_ERROR(MakeFolders(options.folders.data));
  // The folder may have existed already with another mode, for example as a mount point.
  if (chmod(options.folders.data.c_str(), 0700) != 0) return ErrnoError(options.folders.data);
  UC_ASSIGN_OR_RETURN(auto database, sqlite::Database::Open(options.folders.data + "/machine.db",
                                                            sqlite::Database::Durability::kFull));
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(options), std::move(database)));
  // The worker's first pass waits for this lock, so that `worker_` is set before a Member can wake
  // it.
  const absl::MutexLock lock(&daemon->change_mutex_);
  daemon->worker_.emplace([&self = *daemon](const Cancellation&) { return self.Reconcile(); });
  return daemon;
}

Daemon::~Daemon() {
  {
    const absl::MutexLock change(&change_mutex_);
    StopMember();
    const absl::MutexLock lock(&mutex_);
    shutting_down_ = true;
  }
  worker_.reset();
}

absl::StatusOr<std::shared_ptr<Member>> Daemon::member() {
  const auto settled = [this]()
                           ABSL_NO_THREAD_SAFETY_ANALYSIS { return shared_member_.has_value(); };
  const absl::MutexLock lock(&mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&settled), kStartTimeout);
  return shared_member_.value_or(absl::UnavailableError("the daemon is still starting"));
}

std::shared_ptr<Member> Daemon::RunningMember() {
  const absl::MutexLock lock(&mutex_);
  return shared_member_ ? shared_member_->value_or(nullptr) : nullptr;
}

absl::StatusOr<v1::DescribeResponse> Daemon::Describe(const v1::MachineOptions& options) {
  // Wait for the first boot, which needs the same mutex.
  member().IgnoreError();
  const absl::MutexLock change(&change_mutex_);
  UC_ASSIGN_OR_RETURN(const v1::LocalMembership membership, LoadMembership());
  v1::DescribeResponse response;
  if (IsInCluster(membership)) {
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<Member> running, member());
    *response.mutable_machine() = running->machine();
    *response.mutable_cluster() = membership.cluster();
  } else {
    UC_RETURN_IF_ERROR(RequireNoCluster());
    UC_ASSIGN_OR_RETURN(const HostCandidate prepared, PrepareCandidate(options));
    *response.mutable_machine() = prepared.candidate.machine;
  }
  return response;
}

absl::StatusOr<v1::InitResponse> Daemon::Init(const v1::InitRequest& request) {
  const absl::MutexLock change(&change_mutex_);
  UC_RETURN_IF_ERROR(RequireNoCluster());
  UC_ASSIGN_OR_RETURN(const HostCandidate prepared, PrepareCandidate(request.options()));
  UC_ASSIGN_OR_RETURN(const Ipv4Prefix network,
                      membership::ChooseNetwork(request.network(), prepared.host));
  v1::ClusterSettings cluster;
  cluster.set_id(RandomId());
  cluster.set_network(network.ToString());
  const v1::ClusterKeys keys = tls::GenerateClusterKeys(cluster.id(), absl::Now());
  UC_ASSIGN_OR_RETURN(const membership::Seed seed,
                      membership::FirstSeed(cluster, prepared.candidate.machine,
                                            store::Codec(keys.store_key()), RandomId()));
  return FoundCluster(prepared, keys, seed);
}

absl::StatusOr<v1::InitResponse> Daemon::Restore(const v1::RestoreRequest& request) {
  const absl::MutexLock change(&change_mutex_);
  UC_RETURN_IF_ERROR(RequireNoCluster());
  UC_ASSIGN_OR_RETURN(const HostCandidate prepared, PrepareCandidate(request.options()));
  UC_ASSIGN_OR_RETURN(
      const membership::Seed seed,
      membership::SeedFromBackup(request.backup(), prepared.candidate.machine, request.drill()));
  UC_RETURN_IF_ERROR(membership::ChooseNetwork(seed.cluster.network(), prepared.host).status());
  return FoundCluster(prepared, request.backup().keys(), seed);
}

absl::StatusOr<v1::Machine> Daemon::Join(const v1::JoinRequest& request) {
  const absl::MutexLock change(&change_mutex_);
  const v1::JoinTicket& ticket = request.ticket();
  UC_ASSIGN_OR_RETURN(v1::LocalMembership membership, LoadMembership());
  const bool returning =
      IsInCluster(membership) && membership.cluster().id() == ticket.cluster().id();
  if (!returning) {
    UC_RETURN_IF_ERROR(RequireNoCluster());
    UC_ASSIGN_OR_RETURN(const HostCandidate prepared, PrepareCandidate(request.options()));
    UC_RETURN_IF_ERROR(
        membership::ChooseNetwork(ticket.cluster().network(), prepared.host).status());
    membership = NewMembership(prepared.candidate, ticket.keys());
  }
  membership.set_stage(returning ? Stage::STAGE_MEMBER : Stage::STAGE_JOINING);
  *membership.mutable_cluster() = ticket.cluster();
  *membership.mutable_machines() = ticket.machines();
  if (!returning) return EnterCluster(membership, nullptr);

  // A returning machine has containers, so a failure must not reset it.
  UC_RETURN_IF_ERROR(RestartAs(membership));
  UC_RETURN_IF_ERROR(member_->AwaitActive(kJoinTimeout));
  return member_->machine();
}

absl::Status Daemon::Reset() {
  const absl::MutexLock change(&change_mutex_);
  return RestartAs(LeavingMembership());
}

absl::Status Daemon::FoundNextEpoch(const v1::Epoch& previous, const membership::Seed& seed) {
  const absl::MutexLock change(&change_mutex_);
  UC_ASSIGN_OR_RETURN(v1::LocalMembership membership, LoadMembership());
  if (membership.cluster().epoch().id() != previous.id()) {
    return absl::AbortedError("the cluster has just been recovered by someone else");
  }
  SetFounding(seed, membership);
  UC_RETURN_IF_ERROR(RestartAs(membership, &seed.store));
  return member_->AwaitActive(kJoinTimeout);
}

absl::StatusOr<Daemon::HostCandidate> Daemon::PrepareCandidate(const v1::MachineOptions& options) {
  if (const absl::Status docker = options_.engine->Ping(); !docker.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(docker.message(), "; start Docker and try again"));
  }
  UC_ASSIGN_OR_RETURN(const v1::Identity identity, LoadIdentity());
  HostCandidate prepared;
  UC_ASSIGN_OR_RETURN(prepared.host, membership::InspectHost());
  UC_ASSIGN_OR_RETURN(prepared.candidate,
                      membership::MakeCandidate(identity, options, prepared.host));
  prepared.candidate.machine.set_daemon_version(std::string(Version()));
  prepared.candidate.machine.set_daemon_build(options_.build);
  return prepared;
}

absl::Status Daemon::RequireNoCluster() {
  UC_ASSIGN_OR_RETURN(const v1::LocalMembership membership, LoadMembership());
  if (IsInCluster(membership)) {
    return absl::AlreadyExistsError(
        "the machine is in a cluster already; take it out with `uc machine rm`, or `uc machine "
        "reset` if that cluster is gone");
  }
  if (membership.stage() == Stage::STAGE_UNSPECIFIED) return absl::OkStatus();
  // After an unfinished join the identity is kept. The cluster may have a record of that join,
  // which the same identity will find again.
  StopMember();
  absl::Status removed = Member::RemoveLocalState(options_.folders, *options_.engine, *database_);
  if (removed.ok()) {
    removed = membership.stage() == Stage::STAGE_JOINING ? database_->Delete(kMembershipKey)
                                                         : database_->Replace({});
  }
  removed.Update(database_->Scrub());
  removed.Update(Boot());
  return removed;
}

absl::StatusOr<v1::InitResponse> Daemon::FoundCluster(const HostCandidate& prepared,
                                                      const v1::ClusterKeys& keys,
                                                      const membership::Seed& seed) {
  v1::LocalMembership membership = NewMembership(prepared.candidate, keys);
  SetFounding(seed, membership);
  v1::InitResponse response;
  UC_ASSIGN_OR_RETURN(*response.mutable_machine(), EnterCluster(membership, &seed.store));
  *response.mutable_cluster() = seed.cluster;
  return response;
}

absl::StatusOr<v1::Machine> Daemon::EnterCluster(const v1::LocalMembership& membership,
                                                 const v1::StoreCopy* seed) {
  absl::Status status = RestartAs(membership, seed);
  if (status.ok()) status = member_->router().IngressStatus();
  if (status.ok()) status = member_->replicas().AwaitEngine(kJoinTimeout);
  if (status.ok()) status = member_->AwaitActive(kJoinTimeout);

  if (status.ok()) return member_->machine();
  LogIfError("undoing a failed set-up", RestartAs(LeavingMembership()));
  // Repeating the same call will not help, so the error must not look transient.
  return IsTransient(status) ? absl::FailedPreconditionError(status.message()) : status;
}

absl::Status Daemon::RestartAs(const v1::LocalMembership& membership, const v1::StoreCopy* seed) {
  StopMember();
  absl::Status status = database_->Apply(
      {{kMembershipKey, membership.SerializeAsString()},
       {kSeedKey, seed == nullptr ? std::nullopt : std::optional(seed->SerializeAsString())}});
  status.Update(Boot());
  return status;
}

absl::Status Daemon::Boot() {
  StopMember();
  absl::StatusOr<std::shared_ptr<Member>> started = StartMember();
  absl::Status status = started.status() == NoClusterError() ? absl::OkStatus() : started.status();
  boot_at_ = !status.ok()   ? absl::Now() + kBootRetryDelay
             : started.ok() ? absl::Now() + options_.certificate_lifetime / 2
                            : absl::InfiniteFuture();
  if (!status.ok())
    started = absl::FailedPreconditionError(
        absl::StrCat("the machine's daemon cannot start: ", status.message()));
  worker_->Wake();
  const absl::MutexLock lock(&mutex_);
  shared_member_ = std::move(started);
  return status;
}

absl::StatusOr<std::shared_ptr<Member>> Daemon::StartMember() {
  UC_ASSIGN_OR_RETURN(v1::LocalMembership membership, LoadMembership());
  if (membership.stage() == Stage::STAGE_UNSPECIFIED) return NoClusterError();
  if (membership.stage() == Stage::STAGE_LEAVING) {
    UC_RETURN_IF_ERROR(
        Annotate(Member::RemoveLocalState(options_.folders, *options_.engine, *database_),
                 "leaving the cluster"));
    UC_RETURN_IF_ERROR(database_->Replace({}));
    UC_RETURN_IF_ERROR(database_->Scrub());
    LogInfo("this machine is in no cluster now");
    return NoClusterError();
  }
  UC_ASSIGN_OR_RETURN(v1::Identity identity, LoadIdentity());
  const auto restart_as = [this](v1::LocalMembership next) {
    const absl::MutexLock lock(&mutex_);
    requested_membership_ = std::move(next);
    worker_->Wake();
  };
  UC_ASSIGN_OR_RETURN(member_, Member::Start({options_, database_.get(), std::move(identity),
                                              std::move(membership), restart_as}));
  LogInfo("running as ", member_->machine().name(), " in epoch ",
          member_->membership().cluster().epoch().counter());
  member_released_ = std::make_shared<absl::Notification>();
  return std::shared_ptr<Member>(member_.get(),
                                 [released = member_released_](Member*) { released->Notify(); });
}

void Daemon::StopMember() {
  {
    const absl::MutexLock lock(&mutex_);
    shared_member_.reset();
  }
  if (member_ != nullptr) {
    member_->Close();
    member_released_->WaitForNotification();
    member_ = nullptr;
  }
  // Any pending request came from the Member that has just gone, and no longer applies.
  const absl::MutexLock lock(&mutex_);
  requested_membership_.reset();
}

absl::StatusOr<v1::Identity> Daemon::LoadIdentity() {
  UC_ASSIGN_OR_RETURN(const auto stored, database_->Load<v1::Identity>(kIdentityKey));
  if (stored) return *stored;
  const mesh::KeyPair keys = mesh::GenerateKeyPair();
  v1::Identity identity;
  identity.set_machine_id(RandomId());
  identity.set_wireguard_private_key(keys.private_key);
  identity.set_wireguard_public_key(keys.public_key);
  UC_RETURN_IF_ERROR(database_->Save(kIdentityKey, identity));
  return identity;
}

absl::StatusOr<v1::LocalMembership> Daemon::LoadMembership() const {
  UC_ASSIGN_OR_RETURN(const auto stored, database_->Load<v1::LocalMembership>(kMembershipKey));
  return stored.value_or(v1::LocalMembership());
}

absl::Duration Daemon::Reconcile() {
  const absl::MutexLock change(&change_mutex_);
  std::optional<v1::LocalMembership> requested;
  {
    const absl::MutexLock lock(&mutex_);
    if (shutting_down_) return absl::InfiniteDuration();
    requested = std::exchange(requested_membership_, std::nullopt);
  }
  if (requested) {
    LogIfError("starting", RestartAs(*requested));
  } else if (absl::Now() >= boot_at_) {
    LogIfError("starting", Boot());
  }
  return boot_at_ - absl::Now();
}

}  // namespace uc::daemon
