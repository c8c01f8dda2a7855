#include "machine/host/docker/docker.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/http/http.h"
#include "base/status.h"
#include "machine/host/docker/container_body.h"
#include "machine/host/docker/docker_streams.h"
#include "machine/host/docker/engine_instance.h"
#include "machine/host/docker/volume_anchor.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {
namespace {

constexpr absl::Duration kTransferTimeout = absl::Hours(1);
// The cached EngineInfo expires, because a running virtual machine can be given more CPUs or
// memory.
constexpr absl::Duration kInfoLifetime = absl::Minutes(5);
// A busy engine can take this long to change one container.
constexpr absl::Duration kChangeTimeout = absl::Minutes(2);
constexpr absl::Duration kNetworkWatchTime = absl::Minutes(10);
constexpr size_t kMaxExecOutputBytes = 4096;

std::string ContainerPath(const std::string& name, absl::string_view rest) {
  return absl::StrCat("/containers/", UrlEncode(name), rest);
}

// Encodes an image name for a URL path. The slashes stay, because Docker routes on them.
std::string EscapeImageName(const std::string& image) { return UrlEncode(image, "/:@"); }

// Implements Engine over Docker's HTTP API, with one connection for each request. Thread-safe.
class Docker : public Engine {
 public:
  explicit Docker(std::string socket) : socket_(std::move(socket)) {}

  EngineStreams* streams() override { return streams_.get(); }

  absl::Status Ping() override {
    return Send({.url = "/_ping", .timeout = absl::Seconds(5)}).status();
  }

  // The answer is cached: Docker runs three programs to give it, which costs about as much as
  // creating a container.
  absl::StatusOr<EngineInfo> Info() override {
    const absl::StatusOr<std::string> instance = InstanceId();
    if (const absl::MutexLock lock(&mutex_);
        instance.ok() && *instance == info_instance_ && absl::Now() < info_expiry_)
      return info_;
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = "/info"}));
    UC_ASSIGN_OR_RETURN(const EngineInfo info, docker::ParseInfo(body));
    const absl::MutexLock lock(&mutex_);
    info_instance_ = instance.value_or("");
    info_expiry_ = absl::Now() + kInfoLifetime;
    return info_ = info;
  }

  absl::StatusOr<std::string> InstanceId() override { return docker::EngineInstanceId(socket_); }

  absl::Status EnsureNetwork(const NetworkConfig& config) override {
    // Older engines create two networks of the same name if two requests arrive at once.
    const absl::MutexLock lock(&network_mutex_);
    const absl::StatusOr<std::string> found = Send({.url = "/networks/" + UrlEncode(config.name)});
    if (absl::IsNotFound(found.status())) {
      UC_ASSIGN_OR_RETURN(const std::string info, Send({.url = "/info"}));
      return Post("/networks/create", docker::NetworkBody(config, info)).status();
    }
    UC_RETURN_IF_ERROR(found.status());
    UC_ASSIGN_OR_RETURN(const std::string subnet, docker::ParseNetworkSubnet(*found));
    if (subnet == config.subnet.ToString()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "the Docker network ", config.name, " has the subnet ", subnet, ", not ",
        config.subnet.ToString(), "; remove it with: docker network rm ", config.name));
  }

  absl::Status RemoveNetwork(const std::string& name) override {
    return Send({.method = "DELETE", .url = "/networks/" + UrlEncode(name)}).status();
  }

  absl::Status AwaitNetworkRemoval(const std::string& name,
                                   const Cancellation& cancellation) override {
    const auto check = [&] { return Send({.url = "/networks/" + UrlEncode(name)}).status(); };
    const absl::Time since = absl::Now();
    absl::Status status = check();
    // An event may be old, or about a network whose name only starts the same, so each event just
    // triggers another check.
    const auto on_event = [&](absl::string_view) { return check(); };
    if (status.ok()) {
      status =
          Send({.url = absl::StrCat("/events?since=", absl::ToUnixSeconds(since),
                                    "&filters=", UrlEncode(docker::NetworkRemovalFilters(name))),
                .body_sink = on_event,
                .timeout = kNetworkWatchTime,
                .cancellation = &cancellation})
              .status();
    }
    if (absl::IsNotFound(status)) return absl::OkStatus();
    return status.ok() ? absl::UnavailableError("Docker has stopped") : status;
  }

  absl::StatusOr<v1::InspectImageResponse> InspectImage(const std::string& image) override {
    UC_ASSIGN_OR_RETURN(const std::string body,
                        Send({.url = "/images/" + EscapeImageName(image) + "/json"}));
    return docker::ParseImage(body);
  }

  absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(
      const std::string& image, const RegistryLogin& login,
      const Cancellation& cancellation) override {
    UC_ASSIGN_OR_RETURN(const std::string body,
                        Send({.url = "/distribution/" + EscapeImageName(image) + "/json",
                              .headers = docker::LoginHeaders(login),
                              .timeout = absl::Minutes(1),
                              .cancellation = &cancellation}));
    return docker::ParseDistribution(body);
  }

  absl::Status PullImage(const std::string& name, const std::string& digest,
                         const RegistryLogin& login, const Cancellation& cancellation) override {
    // Without a digest the engine would pull every tag.
    UC_CHECK(!digest.empty());
    return SendWithProgress(
        {.method = "POST",
         .url = "/images/create?fromImage=" + UrlEncode(name) + "&tag=" + UrlEncode(digest),
         .headers = docker::LoginHeaders(login),
         .cancellation = &cancellation});
  }

  absl::StatusOr<v1::ListImagesResponse> ListImages() override {
    UC_ASSIGN_OR_RETURN(const std::string images, Send({.url = "/images/json"}));
    UC_ASSIGN_OR_RETURN(const std::string containers, Send({.url = "/containers/json?all=1"}));
    return docker::ParseImageList(images, containers);
  }

  absl::Status TagImage(const std::string& id, const std::string& name,
                        const std::string& tag) override {
    return Post("/images/" + EscapeImageName(id) + "/tag?repo=" + UrlEncode(name) +
                "&tag=" + UrlEncode(tag))
        .status();
  }

  absl::Status RemoveImage(const std::string& image) override {
    return Send({.method = "DELETE",
                 .url = "/images/" + EscapeImageName(image) + "?noprune=1",
                 .timeout = kChangeTimeout})
        .status();
  }

  absl::Status SaveImage(const std::string& id, const ByteSink& sink) override {
    return Send({.url = "/images/" + EscapeImageName(id) + "/get",
                 .body_sink = sink,
                 .timeout = kTransferTimeout})
        .status();
  }

  absl::Status LoadImage(const ByteSource& source) override {
    return SendWithProgress({.method = "POST",
                             .url = "/images/load?quiet=1",
                             .headers = {"Content-Type: application/x-tar", "Expect:"},
                             .body_source = source});
  }

  absl::Status CreateVolume(const VolumeConfig& config) override {
    return Post("/volumes/create", docker::VolumeBody(config)).status();
  }

  absl::StatusOr<Volume> InspectVolume(const std::string& name) override {
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = "/volumes/" + UrlEncode(name)}));
    return docker::ParseVolume(body);
  }

  absl::StatusOr<std::vector<Volume>> ListVolumes() override {
    UC_ASSIGN_OR_RETURN(const std::string volumes, Send({.url = "/volumes"}));
    if (auto unused = docker::ParseVolumes(volumes, "[]"); !unused.ok() || unused->empty())
      return unused;
    UC_ASSIGN_OR_RETURN(const std::string containers, Send({.url = "/containers/json?all=1"}));
    return docker::ParseVolumes(volumes, containers);
  }

  absl::Status RemoveVolume(const std::string& name) override {
    return anchor_.RemoveVolume(name, kTransferTimeout);
  }

  absl::Status ProtectVolumes(const std::set<std::string>& names) override {
    return anchor_.Protect(names);
  }

  absl::StatusOr<std::vector<std::string>> VolumesOfImage(const std::string& image) override {
    UC_ASSIGN_OR_RETURN(const std::string body,
                        Send({.url = "/images/" + EscapeImageName(image) + "/json"}));
    return docker::ParseImageVolumes(body);
  }

  absl::Status CreateContainer(const ContainerConfig& config) override {
    UC_ASSIGN_OR_RETURN(const std::string version, ApiVersion());
    UC_ASSIGN_OR_RETURN(const std::string body, docker::ContainerBody(config, version));
    std::string path = "/containers/create?name=" + UrlEncode(config.name);
    if (!config.spec.platform().empty()) path += "&platform=" + UrlEncode(config.spec.platform());
    const absl::Status status = Post(path, body).status();
    return absl::IsFailedPrecondition(status) ? absl::AlreadyExistsError(status.message()) : status;
  }

  absl::StatusOr<ContainerInfo> InspectContainer(const std::string& name) override {
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = ContainerPath(name, "/json")}));
    return docker::ParseContainer(body);
  }

  absl::Status StartContainer(const std::string& name) override {
    absl::Status started = Post(ContainerPath(name, "/start")).status();
    if (started.ok() || IsTransient(started) || !Reattach(name).value_or(false)) return started;
    return Post(ContainerPath(name, "/start")).status();
  }

  absl::Status StopContainer(const std::string& name, absl::Duration grace) override {
    return Send({.method = "POST",
                 .url = ContainerPath(name, absl::StrCat("/stop?t=", docker::WholeSeconds(grace))),
                 .timeout = grace + kChangeTimeout})
        .status();
  }

  absl::Status SignalContainer(const std::string& name, const std::string& signal) override {
    absl::Status sent = Post(ContainerPath(name, "/kill?signal=" + UrlEncode(signal))).status();
    return absl::IsFailedPrecondition(sent) ? absl::OkStatus() : sent;
  }

  absl::Status RemoveContainer(const std::string& name) override {
    streams_->holds().Await(name);
    return Send({.method = "DELETE",
                 .url = ContainerPath(name, "?force=1"),
                 .timeout = kChangeTimeout})
        .status();
  }

  absl::StatusOr<std::string> LastOutput(const std::string& name, int lines) override {
    UC_ASSIGN_OR_RETURN(
        const std::string frames,
        Send({.url = ContainerPath(name, absl::StrCat("/logs?stdout=1&stderr=1&tail=", lines))}));
    return docker::JoinFrames(frames);
  }

  absl::Status ReadOutput(const std::string& name, const ByteSink& sink) override {
    const ByteSink unframe = docker::Unframe(sink);
    return Send({.url = ContainerPath(name, "/logs?stdout=1&stderr=1"),
                 .body_sink = std::cref(unframe)})
        .status();
  }

  absl::StatusOr<ExecResult> Exec(const std::string& name, const ExecConfig& config,
                                  const Cancellation& cancellation) override {
    UC_ASSIGN_OR_RETURN(const std::string created,
                        Post(ContainerPath(name, "/exec"), docker::ExecBody(config)));
    UC_ASSIGN_OR_RETURN(const std::string id, docker::ParseId(created));
    std::string frames;
    const auto keep_start = [&](absl::string_view piece) {
      absl::StrAppend(&frames, piece.substr(0, kMaxExecOutputBytes - frames.size()));
      return absl::OkStatus();
    };
    UC_RETURN_IF_ERROR(Send({.method = "POST",
                             .url = "/exec/" + UrlEncode(id) + "/start",
                             .headers = {"Content-Type: application/json"},
                             .body = "{}",
                             .body_sink = keep_start,
                             .timeout = config.timeout,
                             .cancellation = &cancellation})
                           .status());
    UC_ASSIGN_OR_RETURN(const std::string state, Send({.url = "/exec/" + UrlEncode(id) + "/json"}));
    UC_ASSIGN_OR_RETURN(const int exit_code, docker::ParseExecExitCode(state));
    return ExecResult{.exit_code = exit_code, .output = docker::JoinFrames(frames)};
  }

  absl::Status WatchContainers(const std::string& label, absl::Time since, absl::Duration duration,
                               const std::function<void(const std::string&)>& on_change,
                               const Cancellation& cancellation) override {
    const auto on_line = [&](const std::string& line) -> absl::Status {
      UC_ASSIGN_OR_RETURN(const std::string name, docker::ParseEvent(line));
      on_change(name);
      return absl::OkStatus();
    };
    UC_RETURN_IF_ERROR(
        Send({.url = absl::StrCat("/events?since=", absl::ToUnixSeconds(since),
                                  "&filters=", UrlEncode(docker::EventFilters(label))),
              .body_sink = docker::SplitLines(on_line),
              .timeout = duration,
              .cancellation = &cancellation})
            .status());
    // With socket activation no call fails during an upgrade of Docker, so the end of this stream
    // may be the only sign that the API version has changed.
    SetApiVersion("");
    return absl::UnavailableError("Docker has stopped");
  }

 private:
  // Connects a stopped container to its network again. The container refers to the network by an
  // id, which changes when the network is pruned and recreated. Returns whether the container had
  // an old id and now has the new one.
  absl::StatusOr<bool> Reattach(const std::string& name) {
    UC_ASSIGN_OR_RETURN(const std::string container, Send({.url = ContainerPath(name, "/json")}));
    UC_ASSIGN_OR_RETURN(const docker::Attachment old, docker::ParseAttachment(container));
    if (old.network_id.empty()) return false;
    const std::string path = "/networks/" + UrlEncode(old.network);
    UC_ASSIGN_OR_RETURN(const std::string network, Send({.url = path}));
    UC_ASSIGN_OR_RETURN(const std::string id, docker::ParseId(network));
    if (id == old.network_id) return false;
    UC_RETURN_IF_ERROR(Post(path + "/connect", old.connect_body).status());
    return true;
  }

  absl::StatusOr<std::string> Post(std::string path, std::string json = "") {
    return Send({.method = "POST",
                 .url = std::move(path),
                 .headers = {"Content-Type: application/json", "Expect:"},
                 .body = std::move(json),
                 .timeout = kChangeTimeout});
  }

  // Sends a request whose response is lines of progress, and returns any failure that they report.
  // The last line may lack a line break.
  absl::Status SendWithProgress(HttpRequest request) {
    const ByteSink check = docker::SplitLines(docker::CheckProgress);
    request.body_sink = std::cref(check);
    request.timeout = kTransferTimeout;
    UC_RETURN_IF_ERROR(Send(std::move(request)).status());
    return check("\n");
  }

  // Sends a request whose `url` is a path of the API, and returns the body of a success.
  absl::StatusOr<std::string> Send(HttpRequest request) {
    UC_ASSIGN_OR_RETURN(const std::string version, ApiVersion());
    request.url = absl::StrCat("/v", version, request.url);
    UC_ASSIGN_OR_RETURN(HttpResponse response, SendUnversioned(std::move(request)));
    if (response.ok() || response.status == 304) return std::move(response.body);
    return docker::ToError(response.status, response.body);
  }

  absl::StatusOr<HttpResponse> SendUnversioned(HttpRequest request) {
    request.url = "http://docker" + request.url;
    request.unix_socket = socket_;
    absl::StatusOr<HttpResponse> response = SendHttp(request);
    // Docker may come back with another API version.
    if (absl::IsUnavailable(response.status())) SetApiVersion("");
    if (request.body_source || !IsTransient(response.status())) return response;
    return Annotate(response.status(), absl::StrCat("Docker does not answer on ", socket_));
  }

  absl::StatusOr<std::string> ApiVersion() {
    {
      const absl::MutexLock lock(&mutex_);
      if (!version_.empty()) return version_;
    }
    UC_ASSIGN_OR_RETURN(HttpResponse response,
                        SendUnversioned({.url = "/_ping", .timeout = absl::Seconds(5)}));
    UC_ASSIGN_OR_RETURN(std::string version,
                        docker::ChooseApiVersion(response.headers["api-version"]));
    SetApiVersion(version);
    return version;
  }

  void SetApiVersion(const std::string& version) {
    const absl::MutexLock lock(&mutex_);
    version_ = version;
  }

  const std::string socket_;
  const std::unique_ptr<EngineStreams> streams_ =
      docker::MakeStreams(socket_, [this] { return ApiVersion(); });
  docker::VolumeAnchor anchor_{[this](HttpRequest request) { return Send(std::move(request)); }};
  absl::Mutex network_mutex_;
  absl::Mutex mutex_;
  std::string version_ ABSL_GUARDED_BY(mutex_);
  // The cached answer to Info, the engine instance that gave it, and the time when it expires.
  EngineInfo info_ ABSL_GUARDED_BY(mutex_);
  std::string info_instance_ ABSL_GUARDED_BY(mutex_);
  absl::Time info_expiry_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace

std::unique_ptr<Engine> ConnectToDocker(std::string socket) {
  return std::make_unique<Docker>(std::move(socket));
}

}  // namespace uc::docker
