#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "testing/cluster.h"

namespace uc::testing {

// The platform of every machine and every image.
inline constexpr char kPlatform[] = "linux/amd64";

// Simulates every image registry at once: an image exists if a test has published it. The class is
// thread-safe.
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

  // Finds an image by digest if the reference has one, and otherwise by tag.
  absl::StatusOr<Entry> Find(const std::string& reference) const;

 private:
  mutable absl::Mutex mutex_;
  // Each image is listed under its pin, and also under its tag until a later image takes the tag.
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
