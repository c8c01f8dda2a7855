// A cluster in this process's memory, for testing programs that use the SDK. It needs neither
// Docker, root nor a network. Its API, planner, journal and rollouts are the daemon's own code;
// only the store, the registry and the containers are simulated.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/connection.h"

namespace uc::testing {

// Describes how the containers of an image behave.
struct Image {
  // With zero, a replica becomes ready and a job completes. Otherwise both exit with this code.
  int exit_code = 0;
  // The output that each container writes.
  std::string output;
  // How long a container takes to become ready or to exit, in real time. The delay may be infinite.
  absl::Duration delay;
};

struct ClusterOptions {
  // The number of machines, from 1 to 256. They are named m1, m2 and so on, and each is linux/amd64
  // with 4 CPUs and 8 GiB.
  int machines = 3;
  // The cluster's domain, which may be empty.
  std::string domain = "example.test";
};

// An in-memory cluster to which an ordinary Client can connect. It serves the calls of
// cluster.proto, revision.proto, secret.proto and note.proto. Any other call is Unimplemented, and
// so is a Caddyfile snippet. The class is thread-safe.
class Cluster {
 public:
  // Starts a cluster that listens on a socket in a private folder under $TMPDIR.
  static absl::StatusOr<std::unique_ptr<Cluster>> Start(const ClusterOptions& options = {});

  // Calls that are under way end with an error.
  ~Cluster();

  // Returns the connection for ClientOptions. As text, it also works for `uc --connect`.
  Connection connection() const;

  // Adds an image to the registry as NAME or NAME:TAG, and returns its digest. The registry starts
  // empty. An earlier image of the same name loses the tag, but can still be pulled by its digest.
  absl::StatusOr<std::string> Publish(const std::string& name, const Image& image = {});

  // Works like `docker volume create` on that machine. Use it for a project's external volumes.
  absl::Status CreateVolume(const std::string& machine, const std::string& volume);

 private:
  struct Parts;

  explicit Cluster(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace uc::testing
