// A mutex for each of any number of names.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"

namespace uc {

// Lets one thread at a time work on a key, while others work on other keys. Thread-safe.
class KeyedMutex {
 public:
  // Waits until no other Lock has the key, and holds the key until it is destroyed.
  class Lock {
   public:
    Lock(KeyedMutex& owner, std::string key) : owner_(owner), key_(std::move(key)) {
      const absl::MutexLock lock(&owner_.mutex_);
      while (!owner_.locked_.insert(key_).second) owner_.released_.Wait(&owner_.mutex_);
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      const absl::MutexLock lock(&owner_.mutex_);
      owner_.locked_.erase(key_);
      owner_.released_.SignalAll();
    }

   private:
    KeyedMutex& owner_;
    const std::string key_;
  };

 private:
  absl::Mutex mutex_;
  absl::CondVar released_;
  std::set<std::string> locked_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
