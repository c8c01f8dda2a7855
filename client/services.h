// The calls of lifecycle.proto, and what is made of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/lifecycle.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Thread-safe. It must not outlive the client. For names as users type them, see replica_choice.h.
class Services {
 public:
  using OnEvent = std::function<void(const v1::ControlEvent&)>;

  explicit Services(Client& client) : links_(LinksOf(client)) {}

  absl::StatusOr<v1::ServiceDetails> Inspect(
      const std::string& project, const std::string& service,
      const Cancellation& cancellation = Cancellation::Never());

  // Starts, stops or restarts, and gives a result for each replica. After an error, or if it is
  // cancelled, a replica that was being stopped or restarted still is. A restart is not repeated.
  absl::StatusOr<std::vector<v1::ControlResult>> Control(
      const v1::ControlRequest& request, const OnEvent& on_event = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Chooses the machine and the slot, and gives what Streams::Open runs the container with.
  absl::StatusOr<v1::StreamStart> PlaceOneOff(
      const v1::StreamStart::OneOff& task,
      const Cancellation& cancellation = Cancellation::Never());

  // Volumes::Remove deletes one.
  absl::StatusOr<v1::ProjectVolumes> ListVolumes(
      const std::string& project, const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

// For Client::Plan: removes every service of the project in one rollout. Its volumes stay.
v1::Deployment RemovalOf(const std::string& project);

}  // namespace uc
