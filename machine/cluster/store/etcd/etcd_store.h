#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "machine/cluster/store/store.h"
#include "machine/host/tls/cluster_certificates.h"

namespace uc::store {

class EtcdConnection;
class LeaseStream;

// Implements Store on etcd, and adds the calls that manage etcd's members and their files. Calls
// fail until SetAddresses has named a member. Thread-safe.
class EtcdStore : public Store {
 public:
  struct Member {
    uint64_t id = 0;
    std::string peer_url;
    bool learner = false;
    bool started = false;
  };

  // The status that one member reports about itself.
  struct Health {
    uint64_t member_id = 0;
    uint64_t leader_id = 0;
    int64_t file_bytes = 0;
    int64_t used_bytes = 0;
  };

  // The store connects only to members of the epoch `epoch_id`.
  EtcdStore(tls::Credentials credentials, const std::string& epoch_id);
  ~EtcdStore() override;

  // Sets the IP:PORT of each member, with the preferred member first.
  void SetAddresses(std::vector<std::string> addresses);

  // Fails every call from now on.
  void Close();

  absl::StatusOr<Listing> List() override;
  absl::StatusOr<int64_t> Revision() override;
  absl::StatusOr<int64_t> Commit(const Transaction& transaction) override;
  absl::Status Watch(int64_t revision, const std::vector<std::string>& prefixes,
                     absl::Duration duration, const Watcher& watcher,
                     const Cancellation& cancellation) override;
  absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) override;
  absl::Status RenewLease(int64_t lease) override;
  absl::Status RevokeLease(int64_t lease) override;

  absl::StatusOr<std::vector<Member>> Members();
  absl::Status AddLearner(const std::string& peer_url);
  // Makes a learner a voter. Returns FailedPrecondition until the learner has caught up.
  absl::Status Promote(uint64_t member_id);
  absl::Status RemoveMember(uint64_t member_id);

  // Inspect and Defragment call only the member at `address`, and need no quorum.
  absl::StatusOr<Health> Inspect(const std::string& address);
  absl::Status Defragment(const std::string& address);

  // Clears the alarm, if any, with which the member blocked writes when its file was full.
  absl::Status ClearSpaceAlarm(uint64_t member_id);

 private:
  const std::unique_ptr<EtcdConnection> connection_;
  absl::Mutex lease_mutex_;
  std::unique_ptr<LeaseStream> lease_stream_ ABSL_GUARDED_BY(lease_mutex_);
};

}  // namespace uc::store
