#include "machine/host/docker/docker.h"

#include <functional>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/host/docker/api.h"
#include "machine/host/docker/container_body.h"
#include "machine/host/docker/content_store.h"
#include "machine/host/docker/docker_streams.h"
#include "machine/host/docker/engine_instance.h"
#include "machine/host/docker/errors.h"
#include "machine/host/docker/pull_watch.h"
#include "machine/host/docker/volume_anchor.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {
namespace {

constexpr absl::Duration kTransferTimeout = absl::Hours(1);
constexpr size_t kMaxRememberedSizes = 1000;
// The cached EngineInfo expires, because a running virtual machine can be given more CPUs or
// memory.
constexpr absl::Duration kInfoLifetime = absl::Minutes(5);
constexpr absl::Duration kNetworkWatchTime = absl::Minutes(10);
constexpr size_t kMaxExecOutputBytes = 4096;

// Returns the API's path for an image, followed by `rest`. The slashes in the name stay, because
// Docker routes on them.
std::string ImagePath(const std::string& image, absl::string_view rest) {
  return absl::StrCat("/images/", UrlEncode(image, "/:@"), rest);
}

// Implements Engine over Docker's HTTP API. Thread-safe.
class Docker : public Engine {
 public:
  explicit Docker(std::string socket) : api_(std::move(socket)) {}

  EngineStreams* streams() override { return streams_.get(); }
  bool HasLocalProcesses() const override { return true; }

  absl::Status Ping() override {
    return api_.Send({.url = "/_ping", .timeout = absl::Seconds(5)}).status();
  }

  // The answer is cached: Docker runs three programs to give it, which costs about as much as
  // creating a container.
  absl::StatusOr<EngineInfo> Info() override {
    const absl::StatusOr<std::string> instance = InstanceId();
    if (const absl::MutexLock lock(&mutex_);
        instance.ok() && *instance == info_instance_ && absl::Now() < info_expiry_)
      return info_;
    UC_ASSIGN_OR_RETURN(const EngineInfo info, api_.Get("/info", ParseInfo));
    const absl::MutexLock lock(&mutex_);
    content_ =
        info.containerd_store && !info.containerd_socket.empty()
            ? std::make_shared<ContentStore>(info.containerd_socket, info.containerd_namespace)
            : nullptr;
    info_instance_ = instance.value_or("");
    info_expiry_ = absl::Now() + kInfoLifetime;
    return info_ = info;
  }

  absl::StatusOr<std::string> InstanceId() override { return EngineInstanceId(api_); }

  absl::Status EnsureNetwork(const NetworkConfig& config) override {
    // Older engines create two networks of the same name if two requests arrive at once.
    const absl::MutexLock lock(&network_mutex_);
    const absl::StatusOr<std::string> subnet =
        api_.Get("/networks/" + UrlEncode(config.name), ParseNetworkSubnet);
    if (absl::IsNotFound(subnet.status())) {
      UC_ASSIGN_OR_RETURN(const std::string info, api_.Send({.url = "/info"}));
      return api_.Post("/networks/create", NetworkBody(config, info)).status();
    }
    UC_RETURN_IF_ERROR(subnet.status());
    if (*subnet == config.subnet.ToString()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "the Docker network ", config.name, " has the subnet ", *subnet, ", not ",
        config.subnet.ToString(), "; remove it with: docker network rm ", config.name));
  }

  absl::Status RemoveNetwork(const std::string& name) override {
    return api_.Delete("/networks/" + UrlEncode(name), absl::Seconds(30));
  }

  absl::Status AwaitNetworkRemoval(const std::string& name,
                                   const Cancellation& cancellation) override {
    const auto check = [&] { return api_.Send({.url = "/networks/" + UrlEncode(name)}).status(); };
    const absl::Time since = absl::Now();
    absl::Status status = check();
    // An event may be old, or about a network whose name only starts the same, so each event just
    // triggers another check.
    const auto on_event = [&](absl::string_view) { return check(); };
    const std::string filters = NetworkRemovalFilters(name);
    if (status.ok())
      status = WatchEvents(filters, since, kNetworkWatchTime, on_event, cancellation);
    if (absl::IsNotFound(status)) return absl::OkStatus();
    return status.ok() ? absl::UnavailableError("Docker has stopped") : status;
  }

  absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) override {
    UC_ASSIGN_OR_RETURN(v1::InspectImageResponse found,
                        api_.Get(ImagePath(image, "/json"), ParseImage));
    UC_ASSIGN_OR_RETURN(const auto content, Content());
    if (content == nullptr) return found;
    UC_RETURN_IF_ERROR(Annotate(content->Correct(found), "containerd"));
    found.set_bytes(std::max(found.bytes(), UnpackedBytes(found.id())));
    return found;
  }

  absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& image, const RegistryLogin& login,
      const Cancellation& cancellation) override {
    const absl::StatusOr<std::string> body =
        api_.Send({.url = "/distribution/" + UrlEncode(image, "/:@") + "/json",
                   .headers = LoginHeaders(login),
                   .timeout = absl::Minutes(1),
                   .cancellation = &cancellation});
    if (IsRateLimited(body.status())) return absl::ResourceExhaustedError(body.status().message());
    UC_RETURN_IF_ERROR(body.status());
    return ParseDistribution(*body);
  }

  absl::Status PullImage(const std::string& name, const std::string& digest,
                         const RegistryLogin& login, const Cancellation& cancellation) override {
    // Without a digest the engine would pull every tag.
    UC_CHECK(!digest.empty());
    PullWatch watch(cancellation);
    return watch.Explain(SendWithProgress(
        {.method = "POST",
         .url = "/images/create?fromImage=" + UrlEncode(name) + "&tag=" + UrlEncode(digest),
         .headers = LoginHeaders(login),
         .cancellation = &watch.cancellation()},
        &watch));
  }

  absl::StatusOr<v1::ListImagesResponse> ListImages() override {
    UC_ASSIGN_OR_RETURN(const std::string images, api_.Send({.url = "/images/json"}));
    UC_ASSIGN_OR_RETURN(const std::string containers, api_.Send({.url = "/containers/json?all=1"}));
    return ParseImageList(images, containers);
  }

  absl::Status TagImage(const std::string& id, const std::string& name,
                        const std::string& tag) override {
    const std::string query = "/tag?repo=" + UrlEncode(name) + "&tag=" + UrlEncode(tag);
    return api_.Post(ImagePath(id, query)).status();
  }

  absl::Status RemoveImage(const std::string& image) override {
    return api_.Delete(ImagePath(image, "?noprune=1"));
  }

  absl::Status SaveImage(const std::string& id, const ByteSink& sink) override {
    return api_.Send({.url = ImagePath(id, "/get"), .body_sink = sink, .timeout = kTransferTimeout})
        .status();
  }

  absl::Status LoadImage(const ByteSource& source) override {
    return SendWithProgress({.method = "POST",
                             .url = "/images/load?quiet=1",
                             .headers = {kTarType, "Expect:"},
                             .body_source = source});
  }

  absl::Status CreateVolume(const VolumeConfig& config) override {
    return api_.Post("/volumes/create", VolumeBody(config)).status();
  }

  absl::StatusOr<Volume> InspectVolume(const std::string& name) override {
    return api_.Get("/volumes/" + UrlEncode(name), ParseVolume);
  }

  absl::StatusOr<std::vector<Volume>> ListVolumes() override {
    UC_ASSIGN_OR_RETURN(const std::string volumes, api_.Send({.url = "/volumes"}));
    if (auto unused = ParseVolumes(volumes, "[]"); !unused.ok() || unused->empty()) return unused;
    UC_ASSIGN_OR_RETURN(const std::string containers, api_.Send({.url = "/containers/json?all=1"}));
    return ParseVolumes(volumes, containers, api_.names().NamesById());
  }

  absl::Status RemoveVolume(const std::string& name) override {
    return anchor_.RemoveVolume(name, kTransferTimeout);
  }

  absl::Status ProtectVolumes(const std::set<std::string>& names) override {
    return anchor_.Protect(names);
  }

  absl::StatusOr<std::vector<std::string>> VolumesOfImage(const std::string& image) override {
    UC_ASSIGN_OR_RETURN(ImageVolumes volumes,
                        api_.Get(ImagePath(image, "/json"), ParseImageVolumes));
    if (!volumes.hidden) return std::move(volumes.paths);
    UC_ASSIGN_OR_RETURN(const auto content, Content());
    if (content != nullptr) return content->VolumesOf(volumes.image_id);
    return absl::FailedPreconditionError("Docker hides the VOLUMEs of the image " + image +
                                         "; upgrade it to version 27 or later");
  }

  absl::Status CreateContainer(const ContainerConfig& config) override {
    UC_ASSIGN_OR_RETURN(const std::string version, api_.Version());
    UC_ASSIGN_OR_RETURN(const std::string body, ContainerBody(config, version));
    api_.names().Unbind(config.name);
    std::string path = "/containers/create?name=" + UrlEncode(config.name);
    if (!config.spec.platform().empty()) path += "&platform=" + UrlEncode(config.spec.platform());
    const absl::Status status = api_.Post(path, body).status();
    return absl::IsFailedPrecondition(status) ? absl::AlreadyExistsError(status.message()) : status;
  }

  absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) override {
    return api_.Get(ContainerPath(name, "/json"), ParseContainer);
  }

  void BindContainerName(const std::string& name, const std::string& id) override {
    api_.names().Bind(name, id);
  }

  absl::Status RenameContainer(const std::string& name, const std::string& shown) override {
    const absl::Status status =
        api_.Post(ContainerPath(name, "/rename?name=" + UrlEncode(shown))).status();
    return absl::IsFailedPrecondition(status) ? absl::AlreadyExistsError(status.message()) : status;
  }

  absl::Status StartContainer(const std::string& name) override {
    absl::Status started = api_.Post(ContainerPath(name, "/start")).status();
    if (started.ok() || IsTransient(started) || !Reattach(name).value_or(false)) return started;
    return api_.Post(ContainerPath(name, "/start")).status();
  }

  absl::Status StopContainer(const std::string& name, absl::Duration grace) override {
    return api_
        .Send({.method = "POST",
               .url = ContainerPath(name, absl::StrCat("/stop?t=", WholeSeconds(grace))),
               .timeout = grace + kChangeTimeout})
        .status();
  }

  absl::Status SignalContainer(const std::string& name, const std::string& signal) override {
    absl::Status sent =
        api_.Post(ContainerPath(name, "/kill?signal=" + UrlEncode(signal))).status();
    return absl::IsFailedPrecondition(sent) ? absl::OkStatus() : sent;
  }

  absl::Status RemoveContainer(const std::string& name) override {
    streams_->holds().Await(name);
    // uc names every volume that holds data. Only the image of a step of `pre_start` leaves others.
    absl::Status removed = api_.Delete(ContainerPath(name, "?force=1&v=1"));
    if (removed.ok() || absl::IsNotFound(removed)) api_.names().Unbind(name);
    return removed;
  }

  absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) override {
    UC_ASSIGN_OR_RETURN(
        const std::string frames,
        api_.Send(
            {.url = ContainerPath(name, absl::StrCat("/logs?stdout=1&stderr=1&tail=", lines))}));
    return JoinFrames(frames);
  }

  absl::Status ReadOutput(const std::string& name, const ByteSink& sink) override {
    const ByteSink unframe = Unframe(sink);
    return api_
        .Send({.url = ContainerPath(name, "/logs?stdout=1&stderr=1"),
               .body_sink = std::cref(unframe)})
        .status();
  }

  absl::StatusOr<ExecResult> Exec(const std::string& name, const ExecConfig& config,
                                  const Cancellation& cancellation) override {
    UC_ASSIGN_OR_RETURN(const std::string created,
                        api_.Post(ContainerPath(name, "/exec"), ExecBody(config)));
    UC_ASSIGN_OR_RETURN(const std::string id, ParseId(created));
    std::string frames;
    const auto keep_start = [&](absl::string_view piece) {
      absl::StrAppend(&frames, piece.substr(0, kMaxExecOutputBytes - frames.size()));
      return absl::OkStatus();
    };
    UC_RETURN_IF_ERROR(api_.Send({.method = "POST",
                                  .url = "/exec/" + UrlEncode(id) + "/start",
                                  .headers = {kJsonType},
                                  .body = "{}",
                                  .body_sink = keep_start,
                                  .timeout = config.timeout,
                                  .cancellation = &cancellation})
                           .status());
    UC_ASSIGN_OR_RETURN(const int exit_code,
                        api_.Get("/exec/" + UrlEncode(id) + "/json", ParseExecExitCode));
    return ExecResult{.exit_code = exit_code, .output = JoinFrames(frames)};
  }

  absl::Status WatchContainers(const std::string& label, absl::Time since, absl::Duration duration,
                               const std::function<void(const std::string&)>& on_change,
                               const Cancellation& cancellation) override {
    const auto on_line = [&](const std::string& line) -> absl::Status {
      UC_ASSIGN_OR_RETURN(const std::string name, ParseEvent(line, api_.names().NamesById()));
      on_change(name);
      return absl::OkStatus();
    };
    UC_RETURN_IF_ERROR(
        WatchEvents(EventFilters(label), since, duration, SplitLines(on_line), cancellation));
    // With socket activation no call fails during an upgrade of Docker, so the end of this stream
    // may be the only sign that the API version has changed.
    api_.ForgetVersion();
    return absl::UnavailableError("Docker has stopped");
  }

 private:
  // Connects a stopped container to its network again. The container refers to the network by an
  // id, which changes when the network is pruned and recreated. Returns whether the container had
  // an old id and now has the new one.
  absl::StatusOr<bool> Reattach(const std::string& name) {
    UC_ASSIGN_OR_RETURN(const Attachment old,
                        api_.Get(ContainerPath(name, "/json"), ParseAttachment));
    if (old.network_id.empty()) return false;
    const std::string path = "/networks/" + UrlEncode(old.network);
    UC_ASSIGN_OR_RETURN(const std::string id, api_.Get(path, ParseId));
    if (id == old.network_id) return false;
    UC_RETURN_IF_ERROR(api_.Post(path + "/connect", old.connect_body).status());
    return true;
  }

  // Passes the events that match `filters` to `sink`, until Docker ends the stream or a failure
  // does.
  absl::Status WatchEvents(const std::string& filters, absl::Time since, absl::Duration duration,
                           ByteSink sink, const Cancellation& cancellation) {
    const HttpRequest request = {.url = absl::StrCat("/events?since=", absl::ToUnixSeconds(since),
                                                     "&filters=", UrlEncode(filters)),
                                 .body_sink = std::move(sink),
                                 .timeout = duration,
                                 .cancellation = &cancellation};
    return api_.Send(request).status();
  }

  // Sends a request whose response is lines of progress, and returns any failure that they report.
  // The last line may lack a line break.
  absl::Status SendWithProgress(HttpRequest request, PullWatch* watch = nullptr) {
    const ByteSink check = SplitLines([watch](const std::string& line) {
      if (watch != nullptr) watch->Record(line);
      return CheckProgress(line);
    });
    request.body_sink = std::cref(check);
    request.timeout = kTransferTimeout;
    UC_RETURN_IF_ERROR(api_.Send(std::move(request)).status());
    return check("\n");
  }

  // Returns the image's unpacked size, or zero if that is not known. containerd's store reports the
  // packed size, and the unpacked one only in the image's history, which is slow to get.
  int64_t UnpackedBytes(const std::string& id) {
    if (const absl::MutexLock lock(&mutex_); unpacked_bytes_.contains(id))
      return unpacked_bytes_.at(id);
    const int64_t bytes = api_.Get(ImagePath(id, "/history"), ParseHistoryBytes).value_or(0);
    const absl::MutexLock lock(&mutex_);
    if (unpacked_bytes_.size() >= kMaxRememberedSizes) unpacked_bytes_.clear();
    if (bytes > 0) unpacked_bytes_[id] = bytes;
    return bytes;
  }

  // Returns null if the engine has the classic image store, or does not say where containerd is.
  absl::StatusOr<std::shared_ptr<const ContentStore>> Content() {
    UC_RETURN_IF_ERROR(Info().status());
    const absl::MutexLock lock(&mutex_);
    return content_;
  }

  Api api_;
  const std::unique_ptr<EngineStreams> streams_ = MakeStreams(api_);
  VolumeAnchor anchor_{api_};
  absl::Mutex network_mutex_;
  absl::Mutex mutex_;

  // The cached answer to Info, the engine instance that gave it, and the time when it expires.
  EngineInfo info_ ABSL_GUARDED_BY(mutex_);
  std::string info_instance_ ABSL_GUARDED_BY(mutex_);
  absl::Time info_expiry_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  std::shared_ptr<const ContentStore> content_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int64_t> unpacked_bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Engine> ConnectToDocker(std::string socket) {
  return std::make_unique<Docker>(std::move(socket));
}

}  // namespace uc::docker
