// Operations on deployed services: the calls of lifecycle.proto.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/lifecycle.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Inspects, starts, stops and restarts services, and places one-off containers. replica_choice.h
// looks up names as users type them. The class is thread-safe, and must not outlive the client.
class Services {
 public:
  using OnEvent = std::function<void(const v1::ControlEvent&)>;

  explicit Services(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::ServiceDetails> Inspect(
      const std::string& project, const std::string& service,
      const Cancellation& cancellation = Cancellation::Never());

  // Starts, stops or restarts replicas, and returns a result for each. A stop or restart that has
  // begun on a replica continues after an error or a cancellation. A restart is not repeated on
  // another connection.
  absl::StatusOr<std::vector<v1::ControlResult>> Control(
      const v1::ControlRequest& request, const OnEvent& on_event = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Chooses a machine and a slot for a one-off container. Pass the result to Streams::Open to run
  // the container.
  absl::StatusOr<v1::StreamStart> PlaceOneOff(
      const v1::StreamStart::OneOff& task,
      const Cancellation& cancellation = Cancellation::Never());

  // Lists the project's volumes. Volumes::Remove deletes a volume.
  absl::StatusOr<v1::ProjectVolumes> ListVolumes(
      const std::string& project, const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

// Returns a deployment that removes every service of the project in one rollout. The project's
// volumes stay.
v1::Deployment RemovalOf(const std::string& project);

}  // namespace uc
