// A cluster in this process's memory, for the tests of programs that use the SDK. It needs neither
// Docker, root nor a network. Its API, planner, journal and rollouts are the daemon's own code;
// only the store, the registry and the containers are make-believe.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/connection.h"

namespace uc::testing {

// What the containers of an image do.
struct Image {
  // With zero, a replica becomes ready and a job completes. Otherwise both end with this code.
  int exit_code = 0;
  // What each writes.
  std::string output;
  // How long that takes, in real time. It may be infinite.
  absl::Duration delay;
};

struct ClusterOptions {
  // From 1 to 256, named m1, m2... Each is linux/amd64, with 4 CPUs and 8 GiB.
  int machines = 3;
  // May be empty.
  std::string domain = "example.test";
};

// Thread-safe. It answers the calls of cluster.proto, revision.proto, secret.proto and note.proto.
// Any other is Unimplemented, as is a Caddyfile snippet.
class Cluster {
 public:
  // It listens on a socket in a private folder under $TMPDIR.
  static absl::StatusOr<std::unique_ptr<Cluster>> Start(const ClusterOptions& options = {});

  // Calls that are under way end with an error.
  ~Cluster();

  // For ClientOptions, or as text for `uc --connect`.
  Connection connection() const;

  // Puts a new image into the registry, which is empty at first, as NAME or NAME:TAG. Returns its
  // digest. An earlier image of that name loses the tag, and can still be had by its digest.
  absl::StatusOr<std::string> Publish(const std::string& name, const Image& image = {});

  // As `docker volume create` on that machine, for a volume that a project calls external.
  absl::Status CreateVolume(const std::string& machine, const std::string& volume);

 private:
  struct Parts;

  explicit Cluster(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace uc::testing
