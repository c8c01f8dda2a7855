#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "machine/containers/images/recent_archives.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/local.pb.h"

namespace uc::images {

// Records which of the engine's images this daemon has brought, because the pruner removes no other
// image. Images are identified by their ids, and the records are kept in the machine's database.
// Thread-safe.
class ImageRecords {
 public:
  using ById = std::map<std::string, v1::LocalImageRecord>;

  // Loads the records, and starts with none if they cannot be read. `database` must outlive this
  // object.
  explicit ImageRecords(sqlite::Database& database, std::function<absl::Time()> now = absl::Now);

  ById All() const;

  // Add, Edit and Forget take effect even if the disk is too full to save the change, which then
  // lasts until the daemon restarts. A new record is saved by its first Edit. Edit does nothing to
  // an image that has no record.
  void Add(const std::string& id);
  void Edit(const std::string& id, const std::function<void(v1::LocalImageRecord&)>& edit);
  void Forget(const std::string& id);

  // Protects an image from pruning until a matching Unprotect, for an hour at most.
  void Protect(const std::string& id);
  void Unprotect(const std::string& id);
  bool IsProtected(const std::string& id) const;

  // The pruner holds this mutex from its last check of an image until the image is removed. A
  // caller that finds an image and relies on it holds the mutex as a reader, until it has recorded
  // or protected the image.
  absl::Mutex& removal_mutex() ABSL_LOCK_RETURNED(removal_mutex_) { return removal_mutex_; }

  // The archives in which the latest images have arrived.
  RecentArchives& recent_archives() { return recent_archives_; }

 private:
  sqlite::Database& database_;
  const std::function<absl::Time()> now_;
  absl::Mutex removal_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  ById records_ ABSL_GUARDED_BY(mutex_);
  // The time at which each protection expires, by image id.
  std::multimap<std::string, absl::Time> protections_ ABSL_GUARDED_BY(mutex_);
  RecentArchives recent_archives_;
};

}  // namespace uc::images
