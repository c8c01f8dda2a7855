// What the daemon needs of a container engine.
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

namespace uc {

class EngineStreams;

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
  // Its `image` must name an image that the engine holds. Each of its mounts is a named volume, a
  // path or a tmpfs, and its `files` are not looked at.
  v1::ContainerSpec spec;
  // In host mode, each with one address or none.
  std::vector<v1::PortSpec> host_ports;
  // These and the host ports count only if the spec has no network mode.
  std::string network;
  std::string address;
  // Its input ends when that of the first client to attach does.
  bool stdin_once = false;
};

struct VolumeConfig {
  std::string name;
  // Empty means the engine's own.
  std::string driver;
  std::map<std::string, std::string> options;
  std::map<std::string, std::string> labels;
};

struct EngineInfo {
  int64_t cpus = 0;
  int64_t memory_bytes = 0;
  // The default one.
  std::string log_driver;
  // Whether it keeps its images in containerd, and not in the classic store.
  bool containerd_store = false;
  // Where it keeps its data.
  std::string folder;
};

// With no server it is none.
struct RegistryLogin {
  std::string server;
  std::string username;
  std::string password;
  std::string identity_token;
};

struct ExecConfig {
  std::vector<std::string> command;
  // What these four leave out is as in the container.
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

struct ContainerInfo {
  std::string id;
  bool running = false;
  // When its latest run began. None if it has never been started.
  std::optional<absl::Time> started_at;
  // When a run last ended.
  std::optional<absl::Time> finished_at;
  int exit_code = 0;
  bool out_of_memory = false;
  // The one in force, whether the spec's or the image's, with every field set. None if it has none.
  std::optional<v1::Healthcheck> healthcheck;
  // The engine's own verdict; neither, until it has one.
  bool healthy = false;
  bool unhealthy = false;
  // The engine's last run of the check, and when that began.
  ExecResult last_check;
  absl::Time last_check_at = absl::InfinitePast();
  // The spec's, or else the image's.
  std::string stop_signal = "SIGTERM";
  // Of its first process, while it runs.
  int pid = 0;
};

// Thread-safe. An engine that is not running is Unavailable, and an unknown object NotFound.
class Engine {
 public:
  using ByteSink = std::function<absl::Status(absl::string_view)>;
  // Returns the next piece; an empty one is the end.
  using ByteSource = std::function<absl::StatusOr<std::string>()>;

  virtual ~Engine() = default;

  using Volume = v1::ListVolumesResponse::Entry;

  // Null if it carries no streams.
  virtual EngineStreams* streams() { return nullptr; }

  virtual absl::Status Ping() = 0;
  virtual absl::StatusOr<EngineInfo> Info() = 0;
  // Changes when the engine or the machine restarts, either of which may end containers.
  virtual absl::StatusOr<std::string> Life() = 0;

  // Creates it if it is missing. FailedPrecondition if it exists with another subnet.
  virtual absl::Status EnsureNetwork(const NetworkConfig& config) = 0;
  virtual absl::Status RemoveNetwork(const std::string& name) = 0;
  // Returns OK once the network does not exist, which may be at once. Any error means that it has
  // not been seen to go. An engine that only the daemon can reach never loses one.
  virtual absl::Status AwaitNetworkRemoval(const std::string& /*name*/,
                                           const Cancellation& cancellation) {
    cancellation.Sleep(absl::InfiniteDuration());
    return absl::CancelledError("cancelled");
  }

  // `image` is a reference or an id.
  virtual absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) = 0;
  virtual absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& image, const RegistryLogin& login, const Cancellation& cancellation) = 0;
  virtual absl::Status PullImage(const std::string& name, const std::string& digest,
                                 const RegistryLogin& login, const Cancellation& cancellation) = 0;
  // Without platforms.
  virtual absl::StatusOr<v1::ListImagesResponse> ListImages() = 0;
  virtual absl::Status TagImage(const std::string& id, const std::string& name,
                                const std::string& tag) = 0;
  // Takes a tag or a NAME@DIGEST off its image, which goes with the last of them; or removes an
  // image by its id. FailedPrecondition if that would take it from a container, running or not.
  virtual absl::Status RemoveImage(const std::string& image) = 0;
  // Saved by its id, an image carries no tag, so loading it moves none.
  virtual absl::Status SaveImage(const std::string& id, const ByteSink& sink) = 0;
  virtual absl::Status LoadImage(const ByteSource& source) = 0;

  // One that exists is left as it is.
  virtual absl::Status CreateVolume(const VolumeConfig& config) = 0;
  // Without `used_by`.
  virtual absl::StatusOr<Volume> InspectVolume(const std::string& name) = 0;
  virtual absl::StatusOr<std::vector<Volume>> ListVolumes() = 0;
  // FailedPrecondition while any container has it, running or not.
  virtual absl::Status RemoveVolume(const std::string& name) = 0;
  // Keeps a prune by the engine's other users from those of these volumes that exist, in place of
  // the volumes of the last call. RemoveVolume still removes them.
  virtual absl::Status ProtectVolumes(const std::set<std::string>& /*names*/) {
    return absl::OkStatus();
  }
  // The paths that the image declares with VOLUME.
  virtual absl::StatusOr<std::vector<std::string>> VolumesOfImage(const std::string& image) = 0;

  // AlreadyExists if the name is taken. The engine never restarts the container by itself.
  virtual absl::Status CreateContainer(const ContainerConfig& config) = 0;
  virtual absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) = 0;
  // Starting a running container, or stopping a stopped one, is no error.
  virtual absl::Status StartContainer(const std::string& name) = 0;
  virtual absl::Status StopContainer(const std::string& name, absl::Duration grace) = 0;
  // Does not wait for the effect. One that has ended is no error.
  virtual absl::Status SignalContainer(const std::string& name, const std::string& signal) = 0;
  // Kills it if need be. Its volumes stay.
  virtual absl::Status RemoveContainer(const std::string& name) = 0;
  // Both streams, as they were written.
  virtual absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) = 0;
  // The same from the start, until it ends or `sink` fails.
  virtual absl::Status ReadOutput(const std::string& name, const ByteSink& sink) = 0;
  virtual absl::StatusOr<ExecResult> Exec(const std::string& name, const ExecConfig& config,
                                          const Cancellation& cancellation) = 0;

  // Calls `on_change` with the name of each container that has `label` and starts, ends, goes or
  // changes health at `since` or later, until the engine goes away or `duration` is over.
  virtual absl::Status WatchContainers(const std::string& label, absl::Time since,
                                       absl::Duration duration,
                                       const std::function<void(const std::string&)>& on_change,
                                       const Cancellation& cancellation) = 0;
};

}  // namespace uc
