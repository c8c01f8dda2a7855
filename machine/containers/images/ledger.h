#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Which of the engine's images this daemon has brought: no other is ever removed. Images are known
// by their ids. Thread-safe.
class ImageLedger {
 public:
  using Records = std::map<std::string, v1::LocalImageRecord>;

  // If the records cannot be read, it starts with none.
  explicit ImageLedger(Database& database);

  Records records() const;

  // These hold even if the disk is too full to take them, until the daemon restarts. Edit does
  // nothing to an image that has no record.
  void Add(const std::string& id);
  void Edit(const std::string& id, const std::function<void(v1::LocalImageRecord&)>& edit);
  void Forget(const std::string& id);

  // Keeps an image until it is given back, for an hour at most.
  void Lend(const std::string& id);
  void GiveBack(const std::string& id);
  bool IsLent(const std::string& id) const;

  // Held from the last look at an image until it is removed. Whoever finds an image and then counts
  // on it holds this as a reader, until that is on record.
  absl::Mutex& removal() ABSL_LOCK_RETURNED(removal_) { return removal_; }

 private:
  Database& database_;
  absl::Mutex removal_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  Records records_ ABSL_GUARDED_BY(mutex_);
  // When each loan ends.
  std::multimap<std::string, absl::Time> loans_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
