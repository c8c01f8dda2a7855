#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "machine/host/docker/engine.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {

// An Engine that lives in memory, except that its volumes are real folders. A saved image is just
// its id, and every container's output is "last words" until SetOutput changes it. Thread-safe.
class FakeEngine : public docker::Engine {
 public:
  enum class Start { kRuns, kExits, kIsRefused };

  // Adds a local image. `name` is a reference or an id.
  void AddImage(const std::string& name, const std::string& id);
  // Makes `digest` available to PullImage.
  void AddToRegistry(const std::string& digest);
  // Sets what happens to containers that are started from now on.
  void SetStart(Start start);
  // Runs `hook` at the beginning of every StartContainer. Call it while no start is under way.
  void BeforeStart(std::function<void()> hook) { before_start_ = std::move(hook); }
  // Ends a running container.
  void Crash(const std::string& name, int exit_code = 1);
  // Ends every container with `exit_code`, and begins a new engine instance.
  void Restart(int exit_code);
  // Makes containers ignore every signal but SIGKILL.
  void IgnoreSignals();
  // Sets the result of every command in a container, including health checks.
  void SetExec(docker::ExecResult result);
  // Marks a container as unhealthy, with the result from SetExec as its last check.
  void MarkUnhealthy(const std::string& name);
  void SetImageVolumes(std::vector<std::string> paths);
  void SetOutput(std::string output);

  docker::ContainerConfig ConfigOf(const std::string& name);
  // Returns what has been done to containers, as "start NAME", "SIGTERM NAME" or "exec NAME
  // PROGRAM".
  std::vector<std::string> Actions();

  absl::Status Ping() override { return absl::OkStatus(); }
  absl::StatusOr<docker::EngineInfo> Info() override {
    return docker::EngineInfo{2, 1 << 30, "json-file"};
  }
  absl::StatusOr<std::string> InstanceId() override;
  absl::Status EnsureNetwork(const docker::NetworkConfig& /*config*/) override { return Ping(); }
  absl::Status RemoveNetwork(const std::string& /*name*/) override { return Ping(); }
  absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) override;
  absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& /*image*/, const docker::RegistryLogin& /*login*/,
      const Cancellation& /*cancellation*/) override {
    return absl::UnimplementedError("not in the fake");
  }
  absl::Status PullImage(const std::string& name, const std::string& digest,
                         const docker::RegistryLogin& login,
                         const Cancellation& cancellation) override;
  absl::StatusOr<v1::ListImagesResponse> ListImages() override;
  absl::Status RemoveImage(const std::string& image) override;
  absl::Status TagImage(const std::string& id, const std::string& name,
                        const std::string& tag) override;
  absl::Status SaveImage(const std::string& id, const ByteSink& sink) override;
  absl::Status LoadImage(const ByteSource& source) override;
  absl::Status CreateVolume(const docker::VolumeConfig& config) override;
  absl::StatusOr<Volume> InspectVolume(const std::string& name) override;
  absl::StatusOr<std::vector<Volume>> ListVolumes() override;
  absl::Status RemoveVolume(const std::string& name) override;
  absl::StatusOr<std::vector<std::string>> VolumesOfImage(const std::string& image) override;
  absl::Status CreateContainer(const docker::ContainerConfig& config) override;
  absl::StatusOr<docker::ContainerInfo> InspectContainer(const std::string& name) override;
  absl::Status StartContainer(const std::string& name) override;
  absl::Status StopContainer(const std::string& name, absl::Duration grace) override;
  absl::Status SignalContainer(const std::string& name, const std::string& signal) override;
  absl::Status RemoveContainer(const std::string& name) override;
  absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) override;
  absl::Status ReadOutput(const std::string& name, const ByteSink& sink) override;
  absl::StatusOr<docker::ExecResult> Exec(const std::string& name, const docker::ExecConfig& config,
                                          const Cancellation& cancellation) override;
  absl::Status WatchContainers(const std::string& label, absl::Time since, absl::Duration duration,
                               const std::function<void(const std::string&)>& on_change,
                               const Cancellation& cancellation) override;

 private:
  absl::Status End(const std::string& name, int exit_code);

  std::function<void()> before_start_ = [] {};
  absl::Mutex mutex_;
  // The id of each image, by each of its names.
  std::map<std::string, std::string> images_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> registry_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, docker::ContainerInfo> containers_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, docker::ContainerConfig> configs_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Volume> volumes_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> image_volumes_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> actions_ ABSL_GUARDED_BY(mutex_);
  std::string output_ ABSL_GUARDED_BY(mutex_) = "last words";
  docker::ExecResult exec_ ABSL_GUARDED_BY(mutex_);
  bool ignores_signals_ ABSL_GUARDED_BY(mutex_) = false;
  int instance_ ABSL_GUARDED_BY(mutex_) = 1;
  const ScratchFolder volume_root_;
  Start start_ ABSL_GUARDED_BY(mutex_) = Start::kRuns;
  std::vector<std::pair<absl::Time, std::string>> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::testing
