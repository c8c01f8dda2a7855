#include "tests/machine/docker/fakes/fake_engine.h"

#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc::testing {
namespace {

// An engine finds a digest whatever tag stands before it.
std::string WithoutIdleTag(std::string image) {
  const size_t at = image.find('@');
  const size_t colon = image.find(':');
  return at != std::string::npos && colon < at ? image.erase(colon, at - colon) : image;
}

}  // namespace

void FakeEngine::AddImage(const std::string& name, const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  images_[WithoutIdleTag(name)] = images_[id] = id;
}

void FakeEngine::AddToRegistry(const std::string& digest) {
  const absl::MutexLock lock(&mutex_);
  registry_.insert(digest);
}

void FakeEngine::SetStart(Start start) {
  const absl::MutexLock lock(&mutex_);
  start_ = start;
}

void FakeEngine::Crash(const std::string& name) { UC_CHECK(End(name, 1).ok()); }

absl::StatusOr<v1::InspectImageResponse> FakeEngine::InspectImage(const std::string& image) {
  const absl::MutexLock lock(&mutex_);
  const auto found = images_.find(WithoutIdleTag(image));
  if (found == images_.end()) return absl::NotFoundError("No such image");
  v1::InspectImageResponse response;
  response.set_id(found->second);
  return response;
}

absl::Status FakeEngine::PullImage(const std::string& name, const std::string& digest,
                                   const Cancellation& /*cancellation*/) {
  const absl::MutexLock lock(&mutex_);
  if (!registry_.contains(digest)) return absl::NotFoundError("manifest unknown");
  images_[name + "@" + digest] = "sha256:" + Sha256Hex(digest);
  return absl::OkStatus();
}

absl::Status FakeEngine::TagImage(const std::string& id, const std::string& name,
                                  const std::string& tag) {
  UC_RETURN_IF_ERROR(InspectImage(id).status());
  AddImage(name + ":" + tag, id);
  return absl::OkStatus();
}

absl::Status FakeEngine::SaveImage(const std::string& id, const ByteSink& sink) {
  UC_RETURN_IF_ERROR(InspectImage(id).status());
  return sink(id);
}

absl::Status FakeEngine::LoadImage(const ByteSource& source) {
  UC_ASSIGN_OR_RETURN(const std::string id, source());
  AddImage(id, id);
  return absl::OkStatus();
}

absl::Status FakeEngine::CreateContainer(const ContainerConfig& config) {
  UC_RETURN_IF_ERROR(InspectImage(config.spec.image()).status());
  const absl::MutexLock lock(&mutex_);
  const bool added = containers_.emplace(config.name, ContainerInfo{.id = RandomId()}).second;
  return added ? absl::OkStatus() : absl::AlreadyExistsError("the name is in use");
}

absl::StatusOr<ContainerInfo> FakeEngine::InspectContainer(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (!containers_.contains(name)) return absl::NotFoundError("No such container");
  return containers_.at(name);
}

absl::Status FakeEngine::StartContainer(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (!containers_.contains(name)) return absl::NotFoundError("No such container");
  ContainerInfo& container = containers_.at(name);
  if (container.running) return absl::OkStatus();
  if (start_ == Start::kIsRefused) return absl::UnknownError("port is already allocated");
  container.running = start_ == Start::kRuns;
  container.exit_code = container.running ? 0 : 1;
  container.started_at = events_.emplace_back(absl::Now(), name).first;
  return absl::OkStatus();
}

absl::Status FakeEngine::StopContainer(const std::string& name) { return End(name, 0); }

absl::Status FakeEngine::RemoveContainer(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  if (containers_.erase(name) == 0) return absl::NotFoundError("No such container");
  events_.emplace_back(absl::Now(), name);
  return absl::OkStatus();
}

absl::StatusOr<std::string> FakeEngine::LastOutput(const std::string& name, int /*lines*/) {
  UC_RETURN_IF_ERROR(InspectContainer(name).status());
  return "last words";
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
    const auto news = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return cancelled || next < events_.size();
    };
    std::pair<absl::Time, std::string> event;
    {
      const absl::MutexLock lock(&mutex_);
      if (!mutex_.AwaitWithDeadline(absl::Condition(&news), deadline))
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
