#pragma once

#include <memory>
#include <string>
#include <vector>

#include "machine/cluster/store/store.h"
#include "machine/host/tls/certificates.h"

namespace uc {

class EtcdConnection;

// The Store on etcd, and the calls that look after etcd itself. Thread-safe.
class EtcdStore : public Store {
 public:
  struct Member {
    uint64_t id = 0;
    std::string peer_url;
    bool learner = false;
    bool started = false;
  };

  // What one member says of itself.
  struct Health {
    uint64_t member_id = 0;
    uint64_t leader_id = 0;
    int64_t file_bytes = 0;
    int64_t used_bytes = 0;
  };

  // It talks only to members of the epoch `epoch_id`.
  EtcdStore(Credentials credentials, const std::string& epoch_id);
  ~EtcdStore() override;

  // IP:PORT of each member, the preferred one first.
  void SetAddresses(std::vector<std::string> addresses);

  // Fails every call from now on.
  void Close();

  absl::StatusOr<Listing> List() override;
  absl::StatusOr<int64_t> Revision() override;
  absl::StatusOr<int64_t> Commit(const Transaction& transaction) override;
  absl::Status Watch(int64_t revision, absl::Duration duration, const Watcher& watcher,
                     const Cancellation& cancellation) override;
  absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) override;
  absl::Status RenewLease(int64_t lease) override;
  absl::Status RevokeLease(int64_t lease) override;

  absl::StatusOr<std::vector<Member>> Members();
  absl::Status AddLearner(const std::string& peer_url);
  // FailedPrecondition until the learner has caught up.
  absl::Status Promote(uint64_t member_id);
  absl::Status RemoveMember(uint64_t member_id);

  // These two go to the member at `address` alone, and need no quorum.
  absl::StatusOr<Health> Inspect(const std::string& address);
  absl::Status Defragment(const std::string& address);

  // Lifts the ban on writes that the member raised when its file was full, if it did.
  absl::Status ClearSpaceAlarm(uint64_t member_id);

 private:
  const std::unique_ptr<EtcdConnection> connection_;
};

}  // namespace uc
