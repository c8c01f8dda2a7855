#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/threads.h"
#include "machine/cluster/store/etcd/etcd_server.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/local.pb.h"

namespace uc::quorum {

// Manages this machine's member of etcd. A background thread runs etcd here while the store's list
// of members includes this machine, moves it to the etcd that ucd carries, defragments it, and has
// it replaced if its data is damaged. On every machine, member or not, the thread also gives the
// EtcdStore the voters' addresses.
class EtcdMember {
 public:
  struct Options {
    process::Folders folders;
    v1::Machine machine;
    v1::LocalMembership membership;
    // Removes a member from etcd: see VoterManager::RemoveMember.
    std::function<absl::Status(uint64_t member_id)> remove_member;
    // Restarts this machine's member at a safe moment: see VoterManager::RestartMember.
    std::function<absl::Status(const std::function<absl::Status()>& restart)> restart_member;
  };

  // Starts a new one-member store on this machine and fills it with `seed`. Any earlier member on
  // this machine is deleted.
  static absl::Status Bootstrap(store::EtcdStore& store, sqlite::Database& database,
                                const store::Codec& codec, const Options& options,
                                const v1::StoreCopy& seed);

  // Stops this machine's member, if there is one, and deletes its data.
  static absl::Status Remove(sqlite::Database& database, const process::Folders& folders);

  EtcdMember(store::EtcdStore& store, sqlite::Database& database, store::Mirror& mirror,
             Options options);

 private:
  absl::Status Reconcile();
  void UpdateClientAddresses();
  // Starts etcd with no data as `member`. If `member` is already a voter, removes it instead.
  absl::Status StartAsLearner(const v1::EtcdMembers::Member& member);
  absl::Status Resume(const v1::LocalEtcdMember& local);
  // Replaces the process that an earlier ucd has started with one of this ucd's etcd.
  absl::Status ReplaceProgram(const v1::LocalEtcdMember& local);
  absl::Status Defragment(uint64_t member_id);

  store::EtcdStore& store_;
  sqlite::Database& database_;
  store::Mirror& mirror_;
  const Options options_;

  // Only the worker thread uses these fields.
  std::unique_ptr<process::ManagedProcess> etcd_;
  absl::Time connected_at_ = absl::Now();
  absl::Time next_defragment_;

  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::quorum
