// What the daemon needs of a container engine.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "base/ipv4.h"
#include "uc/v1/query.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// A bridge network whose gateway is the subnet's first address.
struct NetworkConfig {
  std::string name;
  std::string bridge;
  Ipv4Prefix subnet;
  int mtu = 0;
  // Traffic from this interface may reach the containers directly.
  std::string trusted_interface;
};

struct ContainerConfig {
  std::string name;
  // Its `image` must name an image that the engine holds.
  v1::ContainerSpec spec;
  std::map<std::string, std::string> labels;
  // In host mode, each with one address or none.
  std::vector<v1::PortSpec> host_ports;
  std::string network;
  std::string address;
  std::string dns_server;
};

struct ContainerInfo {
  std::string id;
  bool running = false;
  // When its latest run began. None if it has never been started.
  std::optional<absl::Time> started_at;
  int exit_code = 0;
  bool out_of_memory = false;
  // The one in force, whether the spec's or the image's, with every field set. None if it has none.
  std::optional<v1::Healthcheck> healthcheck;
  // The engine's own verdict; neither, until it has one.
  bool healthy = false;
  bool unhealthy = false;
};

struct ExecResult {
  int exit_code = 0;
  std::string output;
};

// Thread-safe. An engine that is not running is Unavailable, and an unknown object NotFound.
class Engine {
 public:
  using ByteSink = std::function<absl::Status(absl::string_view)>;
  // Returns the next piece; an empty one is the end.
  using ByteSource = std::function<absl::StatusOr<std::string>()>;

  virtual ~Engine() = default;

  virtual absl::Status Ping() = 0;

  // Creates it if it is missing. FailedPrecondition if it exists with another subnet.
  virtual absl::Status EnsureNetwork(const NetworkConfig& config) = 0;
  virtual absl::Status RemoveNetwork(const std::string& name) = 0;

  // `image` is a reference or an id.
  virtual absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) = 0;
  virtual absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& image, const Cancellation& cancellation) = 0;
  virtual absl::Status PullImage(const std::string& name, const std::string& digest,
                                 const Cancellation& cancellation) = 0;
  virtual absl::Status TagImage(const std::string& id, const std::string& name,
                                const std::string& tag) = 0;
  // Saved by its id, an image carries no tag, so loading it moves none.
  virtual absl::Status SaveImage(const std::string& id, const ByteSink& sink) = 0;
  virtual absl::Status LoadImage(const ByteSource& source) = 0;

  // AlreadyExists if the name is taken. The engine never restarts the container by itself.
  virtual absl::Status CreateContainer(const ContainerConfig& config) = 0;
  virtual absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) = 0;
  // Starting a running container, or stopping a stopped one, is no error.
  virtual absl::Status StartContainer(const std::string& name) = 0;
  virtual absl::Status StopContainer(const std::string& name) = 0;
  // Kills it if need be. Its volumes stay.
  virtual absl::Status RemoveContainer(const std::string& name) = 0;
  // Both streams, as they were written.
  virtual absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) = 0;
  virtual absl::StatusOr<ExecResult> Exec(const std::string& name,
                                          const std::vector<std::string>& command,
                                          absl::Duration timeout) = 0;

  // Calls `on_change` with the name of each container that has `label` and starts, ends, goes or
  // changes health at `since` or later, until the engine goes away or `duration` is over.
  virtual absl::Status WatchContainers(const std::string& label, absl::Time since,
                                       absl::Duration duration,
                                       const std::function<void(const std::string&)>& on_change,
                                       const Cancellation& cancellation) = 0;
};

}  // namespace uc
