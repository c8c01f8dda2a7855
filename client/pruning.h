// Removes the images that machines no longer need. docs/reference/images.md says which images
// qualify.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/client.h"

namespace uc {

struct PruneOptions {
  // Names or ids of machines. An empty list means every machine.
  std::vector<std::string> machines;
  // Also removes the images that only a rollback would need.
  bool all = false;
};

struct PrunePlan {
  bool all = false;
  // The replies, sorted by machine name. Each has a `plan_prune` payload, or a status that says why
  // the machine has no plan.
  std::vector<v1::MachineReply> machines;
};

// Plans the removal of unused images, and carries out such a plan. Neither call needs quorum. The
// class is thread-safe, and must not outlive the client.
class Pruning {
 public:
  explicit Pruning(Client& client) : client_(client) {}

  // Asks the machines which images they can remove. It changes nothing.
  absl::StatusOr<PrunePlan> Plan(const PruneOptions& options = {},
                                 const Cancellation& cancellation = Cancellation::Never());

  // Removes exactly the plan's images, and returns the results by machine id. An image is gone
  // unless its result lists it as kept or failed. After an error, some images may be gone too.
  absl::StatusOr<std::map<std::string, v1::PruneResponse>> Apply(
      const PrunePlan& plan, const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
