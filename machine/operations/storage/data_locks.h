#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "machine/cluster/store/session.h"

namespace uc::storage {

// The locks under which a move or a restore changes volumes. Not thread-safe.
class DataLocks {
 public:
  DataLocks(const store::Mirror& mirror, store::Session& session)
      : mirror_(mirror), session_(session) {}

  // These wait a while for the lock, and do nothing if it is held already. The first keeps out
  // other moves and restores, and the second the project's rollouts.
  absl::Status LockVolumes();
  absl::Status LockProject(const std::string& project);
  void Release() { locks_.clear(); }

  size_t size() const { return locks_.size(); }
  // Returns the store revision at which each lock was taken, by the lock's name.
  std::map<std::string, int64_t> Revisions() const;
  std::vector<store::Transaction::Guard> Guards() const;

 private:
  absl::Status Lock(const std::string& name, const std::string& holder);

  const store::Mirror& mirror_;
  store::Session& session_;
  std::map<std::string, std::unique_ptr<store::Session::Lock>> locks_;
};

// Returns whether the error says that a lock was not free.
bool IsBusy(const absl::Status& status);

}  // namespace uc::storage
