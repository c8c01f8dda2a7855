// Removing the images that machines can do without. docs/reference/images.md says which those are.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/client.h"

namespace uc {

struct PruneOptions {
  // Names or ids. None means every machine.
  std::vector<std::string> machines;
  // Also the images that only a rollback would need.
  bool all = false;
};

struct PrunePlan {
  bool all = false;
  // By name. Each has `plan_prune` as its payload, or a status that says why it has no plan.
  std::vector<v1::MachineReply> machines;
};

// Thread-safe. It must not outlive the client. Neither call needs quorum.
class Pruning {
 public:
  explicit Pruning(Client& client) : client_(client) {}

  // Changes nothing.
  absl::StatusOr<PrunePlan> Plan(const PruneOptions& options = {},
                                 const Cancellation& cancellation = Cancellation::Never());

  // Removes the plan's images and no other, and gives the results by machine id. An image that they
  // list neither as kept nor as failed is gone. After an error, some may be gone too.
  absl::StatusOr<std::map<std::string, v1::PruneResponse>> Apply(
      const PrunePlan& plan, const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
