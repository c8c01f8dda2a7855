// The interface through which the daemon uses a container engine, and the types that it takes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "base/ipv4.h"
#include "uc/v1/query.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc::docker {

class EngineStreams;

// A bridge network whose gateway is the subnet's first address.
struct NetworkConfig {
  std::string name;
  std::string bridge;
  Ipv4Prefix subnet;
  int mtu = 0;
  // Traffic from this network interface may reach the containers directly.
  std::string trusted_interface;
};

// Everything that the engine needs to create one container.
struct ContainerConfig {
  std::string name;
  // The spec's `image` must name an image that the engine holds. Each mount must be a named volume,
  // a path or a tmpfs. The spec's `files` are ignored.
  v1::ContainerSpec spec;
  // The ports that are published in host mode. Each has at most one host address.
  std::vector<v1::PortSpec> host_ports;
  // The network to join, and the container's address on it. Both, and `host_ports`, apply only if
  // the spec has no network mode.
  std::string network;
  std::string address;
  // Whether the container's stdin closes when the first attached client closes its input.
  bool stdin_once = false;
  // The ports that the engine lists for the container, each as PORT/PROTOCOL.
  std::vector<std::string> exposed_ports;
};

struct VolumeConfig {
  std::string name;
  // The volume driver. Empty means the engine's default.
  std::string driver;
  std::map<std::string, std::string> options;
  std::map<std::string, std::string> labels;
};

// What the engine reports about itself and its machine.
struct EngineInfo {
  int64_t cpus = 0;
  int64_t memory_bytes = 0;
  // The default log driver.
  std::string log_driver;
  // Whether the engine keeps its images in containerd instead of the classic image store.
  bool containerd_store = false;
  // Where the engine's containerd listens, and what it keeps there. Docker tells since version 27.
  std::string containerd_socket;
  std::string containerd_namespace;
  // The folder where the engine keeps its data.
  std::string data_folder;
};

// The credentials for an image registry. An empty `server` means that there is no login.
struct RegistryLogin {
  std::string server;
  std::string username;
  std::string password;
  std::string identity_token;
};

// A command to run to its end inside a running container.
struct ExecConfig {
  std::vector<std::string> command;
  // Whatever these four fields leave unset is inherited from the container.
  std::map<std::string, std::string> environment;
  std::string user;
  std::string working_dir;
  bool privileged = false;
  absl::Duration timeout = absl::Seconds(30);
};

struct ExecResult {
  int exit_code = 0;
  std::string output;
};

// The state of a container as the engine reports it. A run lasts from one start to the next exit.
struct ContainerInfo {
  std::string id;
  // The name that the engine shows for the container.
  std::string name;
  bool running = false;
  // When the latest run began. Unset if the container has never been started.
  std::optional<absl::Time> started_at;
  // When a run last ended.
  std::optional<absl::Time> finished_at;
  int exit_code = 0;
  bool out_of_memory = false;
  // The health check in force, from the spec or the image, with its defaults filled in. Unset if
  // the container has no health check.
  std::optional<v1::Healthcheck> healthcheck;
  // The result of the engine's own health checks. Both are false until there is a result.
  bool healthy = false;
  bool unhealthy = false;
  // The result of the engine's latest health check, and the time when that check began.
  ExecResult last_check;
  absl::Time last_check_at = absl::InfinitePast();
  // The stop signal from the spec, or else from the image.
  std::string stop_signal = "SIGTERM";
  // The pid of the container's main process, while the container runs.
  int pid = 0;
  // The container's mounts of volumes, each with its source, its target and whether it is
  // read-only.
  std::vector<v1::Mount> volumes;
};

// The networks, images, volumes and containers of one machine's container engine. Calls block, and
// are thread-safe. A call returns Unavailable if the engine is not running, and NotFound for an
// unknown object.
class Engine {
 public:
  using ByteSink = std::function<absl::Status(absl::string_view)>;
  // Returns the next piece of a stream, or an empty string at the end.
  using ByteSource = std::function<absl::StatusOr<std::string>()>;

  virtual ~Engine() = default;

  using Volume = v1::ListVolumesResponse::Entry;

  // Returns the streaming part of the engine's API, or null if this engine has none.
  virtual EngineStreams* streams() { return nullptr; }

  // Returns whether the containers are real processes of this machine, with real addresses.
  virtual bool HasLocalProcesses() const { return false; }

  virtual absl::Status Ping() = 0;
  virtual absl::StatusOr<EngineInfo> Info() = 0;
  // Returns an id of the running engine instance. The id changes when the engine or the machine
  // restarts, either of which may end containers.
  virtual absl::StatusOr<std::string> InstanceId() = 0;

  // Creates the network if it is missing. Returns FailedPrecondition if the network exists with
  // another subnet.
  virtual absl::Status EnsureNetwork(const NetworkConfig& config) = 0;
  virtual absl::Status RemoveNetwork(const std::string& name) = 0;
  // Returns OK once the network does not exist, which may be at once. Any error means that no
  // removal was seen. The default only waits for the cancellation, which suits an engine that no
  // other program can change.
  virtual absl::Status AwaitNetworkRemoval(const std::string& /*name*/,
                                           const Cancellation& cancellation) {
    cancellation.Sleep(absl::InfiniteDuration());
    return absl::CancelledError("cancelled");
  }

  // `image` is a reference or an id.
  virtual absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) = 0;
  // Asks the image's registry for the image's digest and platforms.
  virtual absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& image, const RegistryLogin& login, const Cancellation& cancellation) = 0;
  virtual absl::Status PullImage(const std::string& name, const std::string& digest,
                                 const RegistryLogin& login, const Cancellation& cancellation) = 0;
  // Lists the images, without their platforms.
  virtual absl::StatusOr<v1::ListImagesResponse> ListImages() = 0;
  virtual absl::Status TagImage(const std::string& id, const std::string& name,
                                const std::string& tag) = 0;
  // Removes a tag or a NAME@DIGEST from its image, and removes the image with its last name. Given
  // an id, removes that image. Returns FailedPrecondition if a container, running or not, uses the
  // image that would go.
  virtual absl::Status RemoveImage(const std::string& image) = 0;
  // Writes the image to `sink` as a tar. The tar has no tags, so loading it moves no tag.
  virtual absl::Status SaveImage(const std::string& id, const ByteSink& sink) = 0;
  virtual absl::Status LoadImage(const ByteSource& source) = 0;

  // Creates the volume. A volume that already exists is left as it is.
  virtual absl::Status CreateVolume(const VolumeConfig& config) = 0;
  // Returns the volume, without its `used_by`.
  virtual absl::StatusOr<Volume> InspectVolume(const std::string& name) = 0;
  virtual absl::StatusOr<std::vector<Volume>> ListVolumes() = 0;
  // Returns FailedPrecondition while any container, running or not, mounts the volume.
  virtual absl::Status RemoveVolume(const std::string& name) = 0;
  // Protects the named volumes from a prune by other users of the engine. Each call replaces the
  // previous set, and skips volumes that do not exist. RemoveVolume still removes a protected
  // volume.
  virtual absl::Status ProtectVolumes(const std::set<std::string>& /*names*/) {
    return absl::OkStatus();
  }
  // Returns the paths that the image declares with VOLUME.
  virtual absl::StatusOr<std::vector<std::string>> VolumesOfImage(const std::string& image) = 0;

  // Returns AlreadyExists if the name is taken. The engine never restarts the container by itself.
  virtual absl::Status CreateContainer(const ContainerConfig& config) = 0;
  virtual absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) = 0;
  // Makes `name` mean the container with that id in all calls and reports of this object, whatever
  // the engine itself calls the container. That lasts until a container is created under `name`, or
  // removed.
  virtual void BindContainerName(const std::string& /*name*/, const std::string& /*id*/) {}
  // Changes the name that the engine shows for a container whose `name` has been bound. Returns
  // AlreadyExists if `shown` is taken.
  virtual absl::Status RenameContainer(const std::string& /*name*/, const std::string& /*shown*/) {
    return absl::UnimplementedError("the engine cannot rename containers");
  }
  // Starting a running container, or stopping a stopped one, is not an error.
  virtual absl::Status StartContainer(const std::string& name) = 0;
  virtual absl::Status StopContainer(const std::string& name, absl::Duration grace) = 0;
  // Sends the signal without waiting for its effect. A container that has exited is not an error.
  virtual absl::Status SignalContainer(const std::string& name, const std::string& signal) = 0;
  // Removes the container, killing it if necessary. The container's volumes stay.
  virtual absl::Status RemoveContainer(const std::string& name) = 0;
  // Returns the last `lines` lines of stdout and stderr, interleaved as they were written.
  virtual absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) = 0;
  // Passes stdout and stderr to `sink` from the start, until the log ends or `sink` fails.
  virtual absl::Status ReadOutput(const std::string& name, const ByteSink& sink) = 0;
  virtual absl::StatusOr<ExecResult> Exec(const std::string& name, const ExecConfig& config,
                                          const Cancellation& cancellation) = 0;

  // Calls `on_change` with the name of each container that has `label` and that starts, exits, is
  // removed or changes health at `since` or later. Returns when the engine goes away or `duration`
  // is over.
  virtual absl::Status WatchContainers(const std::string& label, absl::Time since,
                                       absl::Duration duration,
                                       const std::function<void(const std::string&)>& on_change,
                                       const Cancellation& cancellation) = 0;
};

}  // namespace uc::docker
