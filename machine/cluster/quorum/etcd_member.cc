#include "machine/cluster/quorum/etcd_member.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "machine/cluster/quorum/voter_manager.h"
#include "machine/host/ports/ports.h"

namespace uc::quorum {
namespace {

constexpr char kLocalMemberKey[] = "seat";
constexpr absl::Duration kReconcileInterval = absl::Seconds(2);
constexpr absl::Duration kBootstrapTimeout = absl::Seconds(30);
// After this long without the store, all the voters may have changed, so the other machines are
// tried too, a few at a time.
constexpr absl::Duration kStoreLostTimeout = absl::Seconds(30);
constexpr size_t kOtherMachinesTried = 3;
constexpr int kQuickExitsToBeDamaged = 3;
constexpr absl::Duration kDefragmentInterval = absl::Minutes(10);
constexpr int64_t kDefragmentAboveBytes = 32 << 20;
// etcd counts space as free only at the next write, and a full store accepts no writes.
constexpr int64_t kAlwaysDefragmentAboveBytes = 1 << 30;

std::string ClientAddress(const v1::Machine& machine) {
  return peers::MeshEndpoint(machine, ports::kStoreClientPort);
}

std::string InitialMember(const v1::Machine& machine) {
  return machine.id() + "=" + PeerUrl(machine);
}

store::EtcdServerOptions ServerOptions(const EtcdMember::Options& options,
                                       const std::string& initial_cluster) {
  return {.folders = options.folders,
          .machine_id = options.machine.id(),
          .epoch_id = options.membership.cluster().epoch().id(),
          .client_address = ClientAddress(options.machine),
          .peer_address = peers::MeshEndpoint(options.machine, ports::kStorePeerPort),
          .initial_cluster = initial_cluster};
}

absl::StatusOr<uint64_t> AwaitFirstMember(store::EtcdStore& store,
                                          const process::ManagedProcess& etcd) {
  const absl::Time deadline = absl::Now() + kBootstrapTimeout;
  while (absl::Now() < deadline && etcd.quick_exits() == 0) {
    if (const auto members = store.Members(); members.ok() && members->size() == 1)
      return members->front().id;
  }
  return absl::InternalError("the store did not start: " + etcd.LastOutput());
}

}  // namespace

absl::Status EtcdMember::Bootstrap(store::EtcdStore& store, sqlite::Database& database,
                                   const store::Codec& codec, const Options& options,
                                   const v1::StoreCopy& seed) {
  UC_RETURN_IF_ERROR(Remove(database, options.folders));
  UC_ASSIGN_OR_RETURN(const auto etcd, store::RunEtcd(ServerOptions(options, "")));
  store.SetAddresses({ClientAddress(options.machine)});
  UC_ASSIGN_OR_RETURN(const uint64_t member_id, AwaitFirstMember(store, *etcd));

  v1::EtcdMembers etcd_members;
  etcd_members.add_members()->set_machine_id(options.machine.id());
  etcd_members.mutable_members(0)->set_member_id(member_id);
  store::Transaction content = {.puts = {codec.Put(store::keys::kEtcdMembers, etcd_members)}};
  for (const auto& [key, value] : seed.entries()) {
    if (key != store::keys::kEtcdMembers.c_str() && key != store::keys::kSettings.c_str())
      content.puts.push_back({key, value});
  }
  // A mirror does not follow a store that has no settings, so the settings are written last.
  content.puts.push_back(
      {store::keys::kSettings, seed.entries().at(store::keys::kSettings.c_str())});
  UC_RETURN_IF_ERROR(store::CommitInBatches(store, std::move(content)).status());

  v1::LocalEtcdMember local;
  local.set_epoch_id(options.membership.cluster().epoch().id());
  local.set_member_id(member_id);
  local.set_initial_cluster(InitialMember(options.machine));
  return database.Save(kLocalMemberKey, local);
}

absl::Status EtcdMember::Remove(sqlite::Database& database, const process::Folders& folders) {
  UC_RETURN_IF_ERROR(database.Delete(kLocalMemberKey));
  return store::RemoveEtcd(folders);
}

EtcdMember::EtcdMember(store::EtcdStore& store, sqlite::Database& database, store::Mirror& mirror,
                       Options options)
    : store_(store),
      database_(database),
      mirror_(mirror),
      options_(std::move(options)),
      next_defragment_(absl::Now() + kDefragmentInterval),
      worker_([this](const Cancellation&) {
        UpdateClientAddresses();
        LogIfError("running this machine's part of the store", Reconcile());
        return kReconcileInterval;
      }),
      subscription_(mirror, {store::keys::kEtcdMembers}, [this] { worker_.Wake(); }) {}

void EtcdMember::UpdateClientAddresses() {
  std::vector<std::string> voters;
  std::vector<std::string> others;
  const auto add = [&](const v1::Machine& machine, bool votes) {
    if (votes || absl::Now() - connected_at_ > kStoreLostTimeout)
      (votes ? voters : others).push_back(ClientAddress(machine));
  };
  mirror_.Read([&](const store::ClusterView& view) {
    if (view.connected) connected_at_ = absl::Now();
    const bool use_saved_machines =
        view.settings.Get("").epoch().id() != options_.membership.cluster().epoch().id() ||
        view.etcd_members.rows.empty();
    if (use_saved_machines) {
      for (const v1::Machine& machine : options_.membership.machines())
        add(machine, machine.voter());
      return;
    }
    for (const auto& [id, row] : view.machines.rows) add(row.value, view.IsVoter(id));
  });
  // A voter prefers its own member, and the other machines spread over all members.
  auto first = std::ranges::find(voters, ClientAddress(options_.machine));
  if (first == voters.end() && !voters.empty())
    first = voters.begin() +
            static_cast<ptrdiff_t>(std::hash<std::string>()(options_.machine.id()) % voters.size());
  std::rotate(voters.begin(), first, voters.end());
  std::ranges::sample(others, std::back_inserter(voters), kOtherMachinesTried,
                      std::random_device());
  store_.SetAddresses(std::move(voters));
}

absl::Status EtcdMember::Reconcile() {
  UC_ASSIGN_OR_RETURN(std::optional<v1::LocalEtcdMember> local,
                      database_.Load<v1::LocalEtcdMember>(kLocalMemberKey));
  v1::EtcdMembers::Member member;
  const bool known = mirror_.Read([&](const store::ClusterView& view) {
    for (const v1::EtcdMembers::Member& one : view.etcd_members.Get("").members()) {
      if (one.machine_id() == options_.machine.id()) member = one;
    }
    return view.connected && !view.unreadable.contains(store::keys::kEtcdMembers);
  });
  if (local && (local->epoch_id() != options_.membership.cluster().epoch().id() ||
                (known && local->member_id() != member.member_id()))) {
    etcd_ = nullptr;
    local.reset();
    UC_RETURN_IF_ERROR(Remove(database_, options_.folders));
  }
  if (!local) return known && member.member_id() != 0 ? StartAsLearner(member) : absl::OkStatus();

  if (etcd_ == nullptr) {
    if (absl::Status started = Resume(*local); !absl::IsDataLoss(started))
      UC_RETURN_IF_ERROR(started);
  }
  if (etcd_ != nullptr && etcd_->quick_exits() < kQuickExitsToBeDamaged) {
    if (store::IsOtherEtcd(options_.folders, etcd_->pid()))
      LogIfError("moving to this release's etcd", ReplaceProgram(*local));
    return Defragment(local->member_id());
  }
  if (!known) {
    return absl::DataLossError(
        "it keeps failing, and no other voters have quorum; see: uc machine logs --program etcd");
  }
  LogWarning("this machine's copy of the store keeps failing, and is replaced: ",
             etcd_ == nullptr ? "its data is gone" : etcd_->LastOutput());
  return options_.remove_member(local->member_id());
}

absl::Status EtcdMember::Resume(const v1::LocalEtcdMember& local) {
  store::EtcdServerOptions server = ServerOptions(options_, local.initial_cluster());
  server.has_run = true;
  UC_ASSIGN_OR_RETURN(etcd_, store::RunEtcd(server));
  return absl::OkStatus();
}

absl::Status EtcdMember::ReplaceProgram(const v1::LocalEtcdMember& local) {
  UC_RETURN_IF_ERROR(store::CheckCanReplaceEtcd(options_.folders, etcd_->pid()));
  return options_.restart_member([&]() -> absl::Status {
    etcd_ = nullptr;
    UC_RETURN_IF_ERROR(store::StopEtcd(options_.folders));
    LogInfo("restarting this machine's part of the store with this release's etcd");
    return Resume(local);
  });
}

absl::Status EtcdMember::StartAsLearner(const v1::EtcdMembers::Member& member) {
  // A voter that has forgotten its votes must not vote again.
  if (!member.learner()) return options_.remove_member(member.member_id());
  v1::LocalEtcdMember local;
  local.set_epoch_id(options_.membership.cluster().epoch().id());
  local.set_member_id(member.member_id());
  local.set_initial_cluster(mirror_.Read([](const store::ClusterView& view) {
    return absl::StrJoin(view.etcd_members.Get("").members(), ",",
                         [&](std::string* out, const auto& one) {
                           absl::StrAppend(out, InitialMember(view.machines.Get(one.machine_id())));
                         });
  }));
  UC_RETURN_IF_ERROR(store::RemoveEtcd(options_.folders));
  UC_RETURN_IF_ERROR(database_.Save(kLocalMemberKey, local));
  UC_ASSIGN_OR_RETURN(etcd_, store::RunEtcd(ServerOptions(options_, local.initial_cluster())));
  return absl::OkStatus();
}

absl::Status EtcdMember::Defragment(uint64_t member_id) {
  if (absl::Now() < next_defragment_) return absl::OkStatus();
  next_defragment_ = absl::Now() + kDefragmentInterval;
  const std::string address = ClientAddress(options_.machine);
  UC_ASSIGN_OR_RETURN(const store::EtcdStore::Health health, store_.Inspect(address));
  if (health.file_bytes <
      std::clamp(2 * health.used_bytes, kDefragmentAboveBytes, kAlwaysDefragmentAboveBytes))
    return absl::OkStatus();
  LogInfo("defragmenting the store: ", health.used_bytes, " of ", health.file_bytes,
          " bytes are in use");
  UC_RETURN_IF_ERROR(store_.Defragment(address));
  return store_.ClearSpaceAlarm(member_id);
}

}  // namespace uc::quorum
