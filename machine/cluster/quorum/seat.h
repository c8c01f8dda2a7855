#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/store/etcd/etcd_server.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/local.pb.h"

namespace uc {

// This machine's side of the store: it points the client at the voters, and runs etcd here while
// the seating says so, repairing and defragmenting it.
class Seat {
 public:
  struct Options {
    Folders folders;
    v1::Machine machine;
    v1::LocalMembership membership;
    // See Steward::Unseat.
    std::function<absl::Status(uint64_t member_id)> unseat;
  };

  // Starts a new store of one member here, with `seed` in it. Any earlier one is deleted.
  static absl::Status Found(EtcdStore& store, Database& database, const Codec& codec,
                            const Options& options, const v1::StoreCopy& seed);

  // Ends and deletes this machine's member, if it has one.
  static absl::Status Vacate(Database& database, const Folders& folders);

  Seat(EtcdStore& store, Database& database, Mirror& mirror, Options options);

 private:
  absl::Status Tend();
  void PointClient();
  absl::Status TakeSeat(const v1::Seating::Seat& seat);
  absl::Status Defragment(uint64_t member_id);

  EtcdStore& store_;
  Database& database_;
  Mirror& mirror_;
  const Options options_;

  // The worker's own.
  std::unique_ptr<ManagedProcess> etcd_;
  absl::Time connected_at_;
  absl::Time next_defragment_;

  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc
