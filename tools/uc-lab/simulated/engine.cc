#include "tools/uc-lab/simulated/engine.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/host/docker/engine_streams.h"
#include "resolver/image_reference.h"

namespace uc::lab {
namespace {

using Name = const std::string&;

std::string DigestOf(const std::string& image, const ImageReference& reference) {
  return reference.digest.empty() ? "sha256:" + Sha256Hex(image) : reference.digest;
}

absl::Status NotSimulated() { return absl::UnimplementedError("the engine is only simulated"); }

// Gives each container a log of one line, and no other stream.
class SimulatedStreams final : public docker::EngineStreams {
 public:
  // A terminal's output needs no frames.
  absl::StatusOr<docker::StreamTarget> InspectTarget(Name name) override {
    return docker::StreamTarget{.id = name, .terminal = true};
  }
  absl::Status ReadLog(Name name, const docker::LogQuery& query,
                       const docker::Engine::ByteSink& sink,
                       const Cancellation& /*cancellation*/) override {
    return query.tail == 0 ? absl::OkStatus()
                           : sink("2025-01-01T00:00:00.000000000Z I am " + name + "\r\n");
  }

  absl::StatusOr<std::string> CreateExec(const v1::StreamStart& /*start*/) override {
    return NotSimulated();
  }
  absl::StatusOr<Fd> StartExec(Name /*id*/, const v1::StreamStart& /*start*/) override {
    return NotSimulated();
  }
  absl::StatusOr<docker::ExecState> InspectExec(Name /*id*/) override { return NotSimulated(); }
  absl::Status ResizeExec(Name /*id*/, const v1::TerminalSize& /*size*/) override {
    return NotSimulated();
  }
  absl::StatusOr<Fd> Attach(Name /*name*/) override { return NotSimulated(); }
  absl::Status Resize(Name /*name*/, const v1::TerminalSize& /*size*/) override {
    return NotSimulated();
  }
  absl::StatusOr<v1::PathInfo> Stat(Name /*name*/, Name /*path*/) override {
    return NotSimulated();
  }
  absl::Status Pack(Name /*name*/, Name /*path*/, const docker::Engine::ByteSink& /*sink*/,
                    const Cancellation& /*cancellation*/) override {
    return NotSimulated();
  }
  absl::Status Unpack(Name /*name*/, Name /*folder*/, const docker::Engine::ByteSource& /*source*/,
                      const Cancellation& /*cancellation*/) override {
    return NotSimulated();
  }
};

class SimulatedEngine final : public docker::Engine {
 public:
  docker::EngineStreams* streams() override { return &streams_; }
  absl::Status Ping() override { return absl::OkStatus(); }
  absl::StatusOr<docker::EngineInfo> Info() override {
    return docker::EngineInfo{8, 32LL << 30, "json-file"};
  }
  absl::StatusOr<std::string> InstanceId() override { return instance_; }
  absl::Status EnsureNetwork(const docker::NetworkConfig& /*config*/) override { return Ping(); }
  absl::Status RemoveNetwork(Name /*name*/) override { return Ping(); }

  absl::StatusOr<v1::InspectImageResponse> InspectImage(Name image) override {
    UC_ASSIGN_OR_RETURN(const ImageReference reference, ImageReference::Parse(image));
    const std::string digest = DigestOf(image, reference);
    v1::InspectImageResponse found;
    found.set_id("sha256:" + Sha256Hex(digest));
    found.add_repo_digests(absl::StrCat(reference.FamiliarName(), "@", digest));
    return found;
  }
  absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      Name image, const docker::RegistryLogin& /*login*/,
      const Cancellation& /*cancellation*/) override {
    v1::InspectRemoteImageResponse found;
    UC_ASSIGN_OR_RETURN(const ImageReference reference, ImageReference::Parse(image));
    found.set_digest(DigestOf(image, reference));
    return found;
  }
  absl::StatusOr<v1::ListImagesResponse> ListImages() override {
    absl::SleepFor(kImageListTime);
    return v1::ListImagesResponse();
  }
  absl::Status TagImage(Name /*id*/, Name /*name*/, Name /*tag*/) override { return Ping(); }
  absl::StatusOr<std::vector<Volume>> ListVolumes() override { return std::vector<Volume>(); }
  absl::StatusOr<std::vector<std::string>> VolumesOfImage(Name /*image*/) override {
    return std::vector<std::string>();
  }

  absl::Status CreateContainer(const docker::ContainerConfig& config) override {
    const absl::MutexLock lock(&mutex_);
    const bool fresh =
        containers_.emplace(config.name, docker::ContainerInfo{.id = RandomId()}).second;
    return fresh ? absl::OkStatus() : absl::AlreadyExistsError(config.name);
  }
  absl::StatusOr<docker::ContainerInfo> InspectContainer(Name name) override {
    const absl::MutexLock lock(&mutex_);
    const auto found = containers_.find(name);
    if (found == containers_.end()) return absl::NotFoundError(name);
    return found->second;
  }
  absl::Status StartContainer(Name name) override { return SetRunning(name, true); }
  absl::Status StopContainer(Name name, absl::Duration /*grace*/) override {
    return SetRunning(name, false);
  }
  absl::Status SignalContainer(Name name, Name /*signal*/) override {
    return SetRunning(name, false);
  }
  absl::Status RemoveContainer(Name name) override {
    const absl::MutexLock lock(&mutex_);
    return containers_.erase(name) > 0 ? absl::OkStatus() : absl::NotFoundError(name);
  }

  // Reports no changes. Only a replica's controller changes its container, and the controller
  // observes the result by itself.
  absl::Status WatchContainers(Name /*label*/, absl::Time /*since*/, absl::Duration duration,
                               const std::function<void(Name)>& /*on_change*/,
                               const Cancellation& cancellation) override {
    return cancellation.Sleep(duration) ? absl::DeadlineExceededError("the watch is over")
                                        : absl::CancelledError("cancelled");
  }

  absl::Status PullImage(Name /*name*/, Name /*digest*/, const docker::RegistryLogin& /*login*/,
                         const Cancellation& /*cancellation*/) override {
    return NotSimulated();
  }
  absl::Status RemoveImage(Name /*image*/) override { return NotSimulated(); }
  absl::Status SaveImage(Name /*id*/, const ByteSink& /*sink*/) override { return NotSimulated(); }
  absl::Status LoadImage(const ByteSource& /*source*/) override { return NotSimulated(); }
  absl::Status CreateVolume(const docker::VolumeConfig& /*config*/) override {
    return NotSimulated();
  }
  absl::StatusOr<Volume> InspectVolume(Name name) override { return absl::NotFoundError(name); }
  absl::Status RemoveVolume(Name name) override { return absl::NotFoundError(name); }
  absl::StatusOr<std::string> LastOutput(Name /*name*/, int /*lines*/) override {
    return NotSimulated();
  }
  absl::Status ReadOutput(Name /*name*/, const ByteSink& /*sink*/) override {
    return NotSimulated();
  }
  absl::StatusOr<docker::ExecResult> Exec(Name /*name*/, const docker::ExecConfig& /*config*/,
                                          const Cancellation& /*cancellation*/) override {
    return NotSimulated();
  }

 private:
  absl::Status SetRunning(Name name, bool running) {
    const absl::MutexLock lock(&mutex_);
    const auto found = containers_.find(name);
    if (found == containers_.end()) return absl::NotFoundError(name);
    docker::ContainerInfo& container = found->second;
    if (std::exchange(container.running, running) != running)
      (running ? container.started_at : container.finished_at) = absl::Now();
    return absl::OkStatus();
  }

  const std::string instance_ = RandomId();
  SimulatedStreams streams_;
  absl::Mutex mutex_;
  std::map<std::string, docker::ContainerInfo> containers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<docker::Engine> MakeSimulatedEngine() {
  return std::make_unique<SimulatedEngine>();
}

}  // namespace uc::lab
