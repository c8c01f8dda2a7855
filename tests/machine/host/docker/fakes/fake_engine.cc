#include "tests/machine/host/docker/fakes/fake_engine.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::testing {
namespace {

// Turns NAME:TAG@DIGEST into NAME@DIGEST, because an engine ignores a tag before a digest.
std::string WithoutTagBeforeDigest(std::string image) {
  const size_t at = image.find('@');
  const size_t colon = image.find(':');
  return at != std::string::npos && colon < at ? image.erase(colon, at - colon) : image;
}

}  // namespace

void FakeEngine::AddImage(const std::string& name, const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  images_[WithoutTagBeforeDigest(name)] = images_[id] = id;
}

void FakeEngine::AddToRegistry(const std::string& digest) {
  const absl::MutexLock lock(&mutex_);
  registry_.insert(digest);
}

void FakeEngine::SetStart(Start start) {
  const absl::MutexLock lock(&mutex_);
  start_ = start;
}

void FakeEngine::Crash(const std::string& name, int exit_code) {
  UC_CHECK(End(name, exit_code).ok());
}

void FakeEngine::Restart(int exit_code) {
  const absl::MutexLock lock(&mutex_);
  ++instance_;
  for (auto& [name, container] : containers_) {
    if (std::exchange(container.running, false)) container.exit_code = exit_code;
    events_.emplace_back(absl::Now(), name);
  }
}

void FakeEngine::IgnoreSignals() {
  const absl::MutexLock lock(&mutex_);
  ignores_signals_ = true;
}

void FakeEngine::SetExec(docker::ExecResult result) {
  const absl::MutexLock lock(&mutex_);
  exec_ = std::move(result);
}

void FakeEngine::MarkUnhealthy(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  docker::ContainerInfo& container = containers_.at(name);
  container.unhealthy = true;
  container.last_check = exec_;
  container.last_check_at = events_.emplace_back(absl::Now(), name).first;
}

void FakeEngine::SetImageVolumes(std::vector<std::string> paths) {
  const absl::MutexLock lock(&mutex_);
  image_volumes_ = std::move(paths);
}

void FakeEngine::SetOutput(std::string output) {
  const absl::MutexLock lock(&mutex_);
  output_ = std::move(output);
}

docker::ContainerConfig FakeEngine::ConfigOf(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  return configs_.at(name);
}

std::vector<std::string> FakeEngine::Actions() {
  const absl::MutexLock lock(&mutex_);
  return actions_;
}

absl::StatusOr<std::string> FakeEngine::InstanceId() {
  const absl::MutexLock lock(&mutex_);
  return std::to_string(instance_);
}

absl::StatusOr<v1::InspectImageResponse> FakeEngine::InspectImage(const std::string& image) {
  const absl::MutexLock lock(&mutex_);
  const auto found = images_.find(WithoutTagBeforeDigest(image));
  if (found == images_.end()) return absl::NotFoundError("No such image");
  v1::InspectImageResponse response;
  response.set_id(found->second);
  return response;
}

absl::Status FakeEngine::PullImage(const std::string& name, const std::string& digest,
                                   const docker::RegistryLogin& /*login*/,
                                   const Cancellation& /*cancellation*/) {
  const absl::MutexLock lock(&mutex_);
  if (!registry_.contains(digest)) return absl::NotFoundError("manifest unknown");
  const std::string id = "sha256:" + Sha256Hex(digest);
  images_[name + "@" + digest] = images_[id] = id;
  return absl::OkStatus();
}

absl::Status FakeEngine::TagImage(const std::string& id, const std::string& name,
                                  const std::string& tag) {
  UC_RETURN_IF_ERROR(InspectImage(id).status());
  AddImage(name + ":" + tag, id);
  return absl::OkStatus();
}

absl::StatusOr<v1::ListImagesResponse> FakeEngine::ListImages() {
  const absl::MutexLock lock(&mutex_);
  std::map<std::string, v1::ListImagesResponse::Entry> entries;
  for (const auto& [name, id] : images_) {
    entries[id].set_id(id);
    entries[id].set_bytes(1000);
    if (name == id) continue;
    *(name.find('@') == std::string::npos ? entries[id].add_tags()
                                          : entries[id].add_repo_digests()) = name;
  }
  for (const auto& [name, config] : configs_) {
    const auto image = images_.find(WithoutTagBeforeDigest(config.spec.image()));
    if (image != images_.end() && containers_.contains(name))
      entries[image->second].set_in_use(true);
  }
  v1::ListImagesResponse list;
  for (const auto& [id, entry] : entries) *list.add_images() = entry;
  return list;
}

absl::Status FakeEngine::RemoveImage(const std::string& image) {
  UC_ASSIGN_OR_RETURN(const v1::InspectImageResponse found, InspectImage(image));
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse list, ListImages());
  const auto& entry =
      *std::ranges::find(list.images(), found.id(), &v1::ListImagesResponse::Entry::id);
  const absl::MutexLock lock(&mutex_);
  if (image != entry.id() && entry.tags_size() + entry.repo_digests_size() > 1) {
    images_.erase(WithoutTagBeforeDigest(image));
    return absl::OkStatus();
  }
  if (entry.in_use()) return absl::FailedPreconditionError("a container is using it");
  std::erase_if(images_, [&](const auto& named) { return named.second == entry.id(); });
  return absl::OkStatus();
}

absl::Status FakeEngine::SaveImage(const std::string& id, const ByteSink& sink) {
  UC_RETURN_IF_ERROR(InspectImage(id).status());
  return sink(id);
}

absl::Status FakeEngine::LoadImage(const ByteSource& source) {
  UC_ASSIGN_OR_RETURN(const std::string content, source());
  // The content is the image's id, and then any tags, with spaces between.
  const std::vector<std::string> names = absl::StrSplit(content, ' ');
  for (const std::string& name : names) AddImage(name, names.front());
  return absl::OkStatus();
}

absl::Status FakeEngine::CreateVolume(const docker::VolumeConfig& config) {
  const absl::MutexLock lock(&mutex_);
  if (volumes_.contains(config.name)) return absl::OkStatus();
  Volume& volume = volumes_[config.name];
  volume.set_name(config.name);
  volume.set_driver(config.driver.empty() ? "local" : config.driver);
  volume.mutable_options()->insert(config.options.begin(), config.options.end());
  volume.mutable_labels()->insert(config.labels.begin(), config.labels.end());
  volume.set_mountpoint(volume_root_.path() + "/" + config.name + "/_data");
  return MakeFolders(volume.mountpoint(), 0755);
}

absl::StatusOr<docker::Engine::Volume> FakeEngine::InspectVolume(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (!volumes_.contains(name)) return absl::NotFoundError("no such volume");
  return volumes_.at(name);
}

absl::StatusOr<std::vector<docker::Engine::Volume>> FakeEngine::ListVolumes() {
  const absl::MutexLock lock(&mutex_);
  std::vector<Volume> list;
  for (const auto& [name, volume] : volumes_) {
    list.push_back(volume);
    for (const auto& [user, config] : configs_) {
      for (const v1::Mount& mount : config.spec.mounts()) {
        if (mount.source() == name) list.back().add_used_by(user);
      }
    }
  }
  return list;
}

absl::Status FakeEngine::RemoveVolume(const std::string& name) {
  UC_ASSIGN_OR_RETURN(const std::vector<Volume> volumes, ListVolumes());
  for (const Volume& volume : volumes) {
    if (volume.name() != name) continue;
    if (!volume.used_by().empty()) return absl::FailedPreconditionError("volume is in use");
    const absl::MutexLock lock(&mutex_);
    volumes_.erase(name);
    return RemoveAll(volume_root_.path() + "/" + name);
  }
  return absl::NotFoundError("no such volume");
}

absl::StatusOr<std::vector<std::string>> FakeEngine::VolumesOfImage(const std::string& image) {
  UC_RETURN_IF_ERROR(InspectImage(image).status());
  const absl::MutexLock lock(&mutex_);
  return image_volumes_;
}

absl::Status FakeEngine::CreateContainer(const docker::ContainerConfig& config) {
  UC_RETURN_IF_ERROR(InspectImage(config.spec.image()).status());
  const absl::MutexLock lock(&mutex_);
  if (!configs_.emplace(config.name, config).second)
    return absl::AlreadyExistsError("the name is in use");
  docker::ContainerInfo& container = containers_[config.name] = {.id = RandomId()};
  for (const v1::Mount& mount : config.spec.mounts()) {
    if (mount.type() == v1::Mount::TYPE_VOLUME) container.volumes.push_back(mount);
  }
  if (config.spec.healthcheck().test_size() > 1) container.healthcheck = config.spec.healthcheck();
  if (!config.spec.stop_signal().empty()) container.stop_signal = config.spec.stop_signal();
  return absl::OkStatus();
}

absl::StatusOr<docker::ContainerInfo> FakeEngine::InspectContainer(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (!containers_.contains(name)) return absl::NotFoundError("No such container");
  return containers_.at(name);
}

absl::Status FakeEngine::StartContainer(const std::string& name) {
  before_start_();
  const absl::MutexLock lock(&mutex_);
  if (!containers_.contains(name)) return absl::NotFoundError("No such container");
  docker::ContainerInfo& container = containers_.at(name);
  if (container.running) return absl::OkStatus();
  if (start_ == Start::kIsRefused) return absl::UnknownError("port is already allocated");
  actions_.push_back("start " + name);
  container.unhealthy = false;
  container.running = start_ == Start::kRuns;
  container.exit_code = container.running ? 0 : 1;
  container.started_at = events_.emplace_back(absl::Now(), name).first;
  return absl::OkStatus();
}

absl::Status FakeEngine::StopContainer(const std::string& name, absl::Duration /*grace*/) {
  return End(name, 0);
}

absl::Status FakeEngine::SignalContainer(const std::string& name, const std::string& signal) {
  {
    const absl::MutexLock lock(&mutex_);
    actions_.push_back(signal + " " + name);
    if (ignores_signals_ && signal != "SIGKILL") return absl::OkStatus();
  }
  return End(name, signal == "SIGKILL" ? 137 : 0);
}

absl::Status FakeEngine::RemoveContainer(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  configs_.erase(name);
  if (containers_.erase(name) == 0) return absl::NotFoundError("No such container");
  events_.emplace_back(absl::Now(), name);
  return absl::OkStatus();
}

absl::StatusOr<std::string> FakeEngine::LastOutput(const std::string& name, int /*lines*/) {
  UC_RETURN_IF_ERROR(InspectContainer(name).status());
  const absl::MutexLock lock(&mutex_);
  return output_;
}

absl::Status FakeEngine::ReadOutput(const std::string& name, const ByteSink& sink) {
  UC_ASSIGN_OR_RETURN(const std::string output, LastOutput(name, 0));
  return sink(output);
}

absl::StatusOr<docker::ExecResult> FakeEngine::Exec(const std::string& name,
                                                    const docker::ExecConfig& config,
                                                    const Cancellation& /*cancellation*/) {
  UC_ASSIGN_OR_RETURN(const docker::ContainerInfo container, InspectContainer(name));
  if (!container.running) return absl::FailedPreconditionError("it is not running");
  const absl::MutexLock lock(&mutex_);
  actions_.push_back("exec " + name + " " + config.command.at(0));
  return exec_;
}

absl::Status FakeEngine::WatchContainers(const std::string& /*label*/, absl::Time since,
                                         absl::Duration duration,
                                         const std::function<void(const std::string&)>& on_change,
                                         const Cancellation& cancellation) {
  const absl::Time deadline = absl::Now() + duration;
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  for (size_t next = 0;; ++next) {
    const auto has_event = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return cancelled || next < events_.size();
    };
    std::pair<absl::Time, std::string> event;
    {
      const absl::MutexLock lock(&mutex_);
      if (!mutex_.AwaitWithDeadline(absl::Condition(&has_event), deadline))
        return absl::DeadlineExceededError("the watch is over");
      if (cancelled) return absl::CancelledError("cancelled");
      event = events_[next];
    }
    if (event.first >= since) on_change(event.second);
  }
}

absl::Status FakeEngine::End(const std::string& name, int exit_code) {
  const absl::MutexLock lock(&mutex_);
  if (!containers_.contains(name)) return absl::NotFoundError("No such container");
  if (!std::exchange(containers_.at(name).running, false)) return absl::OkStatus();
  containers_.at(name).exit_code = exit_code;
  events_.emplace_back(absl::Now(), name);
  return absl::OkStatus();
}

}  // namespace uc::testing
