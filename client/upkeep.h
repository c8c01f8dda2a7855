// Maintenance of machines: the calls of upkeep.proto.
#pragma once

#include <functional>
#include <string>

#include "client/client.h"
#include "uc/v1/upkeep.pb.h"

namespace uc {

// Cordons and drains machines, proposes a rebalancing, and sets the cluster's policy. The class is
// thread-safe, and must not outlive the client.
class Upkeep {
 public:
  using OnEvent = std::function<void(const v1::DrainEvent&)>;

  explicit Upkeep(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::Machine> Cordon(const std::string& machine, const std::string& reason,
                                     const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::Machine> Uncordon(const std::string& machine,
                                       const Cancellation& cancellation = Cancellation::Never());
  // Returns the result, or the plan for a dry run. The drain is complete if `failed` is empty.
  absl::StatusOr<v1::DrainReport> Drain(const v1::DrainRequest& request,
                                        const OnEvent& on_event = {},
                                        const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RebalanceResponse> ProposeRebalance(
      const std::string& project = "", const Cancellation& cancellation = Cancellation::Never());
  // Applies the fields that are set in `changes`, and returns the whole policy. With no field set,
  // it only reads.
  absl::StatusOr<v1::Policy> SetPolicy(const v1::Policy& changes,
                                       const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
