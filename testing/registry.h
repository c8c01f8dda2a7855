#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "testing/cluster.h"

namespace uc::testing {

// Of every machine and every image.
inline constexpr char kPlatform[] = "linux/amd64";

// Stands for every registry. Thread-safe.
class Registry {
 public:
  struct Entry {
    // NAME@DIGEST, as an engine writes it.
    std::string pin;
    std::string digest;
    absl::Time created;
    Image image;
  };

  // See Cluster::Publish.
  absl::StatusOr<std::string> Publish(const std::string& name, const Image& image);

  // By its digest if the reference has one, else by its tag.
  absl::StatusOr<Entry> Find(const std::string& reference) const;

 private:
  mutable absl::Mutex mutex_;
  // Each by its pin, and by its tag while it has that.
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
