#include "machine/host/docker/docker_streams.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "machine/host/docker/json.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {
namespace {

constexpr char kDefaultShell[] = "command -v bash >/dev/null 2>&1 && exec bash; exec sh";
// The bit that marks a directory in Go's FileMode.
constexpr uint32_t kFolderBit = 1U << 31;

std::string ResizeQuery(const v1::TerminalSize& size) {
  return absl::StrCat("/resize?h=", size.rows(), "&w=", size.columns());
}

struct InspectedTarget {
  StreamTarget target;
  // The id of the container whose network this one has joined, if any.
  std::string network_owner;
};

absl::StatusOr<InspectedTarget> ParseTarget(const std::string& body) {
  return Parse(body, [](const Json& json) {
    StreamTarget target = {.id = StringAt(json, "/Id"),
                           .running = ValueAt(json, "/State/Running", false),
                           .terminal = ValueAt(json, "/Config/Tty", false),
                           .pid = ValueAt(json, "/State/Pid", 0)};
    for (const Json& network : ValueAt(json, "/NetworkSettings/Networks", Json::object())) {
      if (target.address.empty()) target.address = StringAt(network, "/IPAddress");
    }
    const std::string mode = StringAt(json, "/HostConfig/NetworkMode");
    return InspectedTarget{target,
                           mode.starts_with("container:") ? mode.substr(mode.find(':') + 1) : ""};
  });
}

// Implements EngineStreams over Docker's HTTP API. Thread-safe.
class DockerStreams : public EngineStreams {
 public:
  explicit DockerStreams(Api& api) : api_(api) {}

  absl::StatusOr<StreamTarget> InspectTarget(const std::string& name) override {
    UC_ASSIGN_OR_RETURN(InspectedTarget own, api_.Get(ContainerPath(name, "/json"), ParseTarget));
    for (std::string owner = own.network_owner; own.target.running && !owner.empty();) {
      UC_ASSIGN_OR_RETURN(const InspectedTarget next,
                          api_.Get(ContainerPath(owner, "/json"), ParseTarget));
      if (!next.target.running) return absl::FailedPreconditionError("its network is gone");
      own.target.address = next.target.address;
      owner = next.network_owner;
    }
    return own.target;
  }

  absl::Status ReadLog(const std::string& name, const LogQuery& query, const Engine::ByteSink& sink,
                       const Cancellation& cancellation) override {
    std::string url = ContainerPath(name, "/logs?stdout=1&stderr=1&timestamps=1");
    if (query.follow) url += "&follow=1";
    if (query.tail) absl::StrAppend(&url, "&tail=", *query.tail);
    if (query.since > absl::UnixEpoch()) {
      const timespec since = absl::ToTimespec(query.since);
      absl::StrAppendFormat(&url, "&since=%d.%09d", since.tv_sec, since.tv_nsec);
    }
    return Stream({.url = url, .body_sink = std::cref(sink)}, cancellation);
  }

  absl::StatusOr<std::string> CreateExec(const v1::StreamStart& start) override {
    const v1::StreamStart::Exec& exec = start.exec();
    std::vector<std::string> command(exec.command().begin(), exec.command().end());
    if (command.empty()) command = {"sh", "-c", kDefaultShell};
    // Docker 20.10 sizes a terminal only once the command runs, which is too late for a quick
    // command. So a shell sets the size first.
    if (start.has_terminal() && api_.Version().value_or("") == "1.41" &&
        Stat(start.replica(), "/bin/sh").ok()) {
      const std::string script =
          absl::StrFormat(R"(stty rows %d cols %d 2>/dev/null; exec "$@")", start.terminal().rows(),
                          start.terminal().columns());
      command.insert(command.begin(), {"/bin/sh", "-c", script, "sh"});
    }
    Json body = {{"Cmd", command},
                 {"User", exec.user()},
                 {"WorkingDir", exec.working_dir()},
                 {"Tty", start.has_terminal()}};
    for (const char* stream : {"AttachStdin", "AttachStdout", "AttachStderr"})
      body[stream] = !exec.detach();
    for (const auto& [name, value] : exec.environment())
      body["Env"].push_back(absl::StrCat(name, "=", value));
    UC_ASSIGN_OR_RETURN(const std::string created,
                        api_.Send({.method = "POST",
                                   .url = ContainerPath(start.replica(), "/exec"),
                                   .headers = {kJsonType, "Expect:"},
                                   .body = Dump(body)}));
    return ParseId(created);
  }

  absl::StatusOr<Fd> StartExec(const std::string& id, const v1::StreamStart& start) override {
    const std::string path = "/exec/" + UrlEncode(id) + "/start";
    Json body = {{"Detach", start.exec().detach()}, {"Tty", start.has_terminal()}};
    // Docker before version 23 ignores ConsoleSize.
    if (start.has_terminal())
      body["ConsoleSize"] = {start.terminal().rows(), start.terminal().columns()};
    if (!start.exec().detach()) return api_.Hijack(path, body.dump());
    UC_RETURN_IF_ERROR(
        api_.Send({.method = "POST", .url = path, .headers = {kJsonType}, .body = body.dump()})
            .status());
    return Fd();
  }

  absl::StatusOr<ExecState> InspectExec(const std::string& id) override {
    UC_ASSIGN_OR_RETURN(const std::string body,
                        api_.Send({.url = "/exec/" + UrlEncode(id) + "/json"}));
    return Parse(body, [](const Json& json) {
      ExecState state = {.pid = ValueAt(json, "/Pid", 0)};
      if (!ValueAt(json, "/Running", false) && ValueAt(json, "/ExitCode", Json()).is_number())
        state.exit_code = ValueAt(json, "/ExitCode", 0);
      return state;
    });
  }

  absl::Status ResizeExec(const std::string& id, const v1::TerminalSize& size) override {
    return api_.Send({.method = "POST", .url = "/exec/" + UrlEncode(id) + ResizeQuery(size)})
        .status();
  }

  absl::StatusOr<Fd> Attach(const std::string& name) override {
    return api_.Hijack(ContainerPath(name, "/attach?stream=1&stdin=1&stdout=1&stderr=1"), "");
  }

  absl::Status Resize(const std::string& name, const v1::TerminalSize& size) override {
    return api_.Send({.method = "POST", .url = ContainerPath(name, ResizeQuery(size))}).status();
  }

  absl::StatusOr<v1::PathInfo> Stat(const std::string& name, const std::string& path) override {
    UC_ASSIGN_OR_RETURN(
        HttpResponse response,
        api_.Exchange(
            {.method = "HEAD", .url = ContainerPath(name, "/archive?path=" + UrlEncode(path))}));
    if (response.status == 404) return absl::NotFoundError("no such file or directory");
    // A response to HEAD has no body, so Docker cannot give a reason.
    if (!response.ok())
      return absl::FailedPreconditionError("it cannot be looked at; is a part of it no folder?");
    std::string text;
    absl::Base64Unescape(response.headers["x-docker-container-path-stat"], &text);
    return Parse(text, [](const Json& json) {
      v1::PathInfo info;
      info.set_folder((ValueAt<uint32_t>(json, "/mode", 0) & kFolderBit) != 0);
      info.set_link_target(StringAt(json, "/linkTarget"));
      return info;
    });
  }

  absl::Status Pack(const std::string& name, const std::string& path, const Engine::ByteSink& sink,
                    const Cancellation& cancellation) override {
    return Stream({.url = ContainerPath(name, "/archive?path=" + UrlEncode(path)),
                   .body_sink = std::cref(sink)},
                  cancellation);
  }

  absl::Status Unpack(const std::string& name, const std::string& folder,
                      const Engine::ByteSource& source, const Cancellation& cancellation) override {
    const absl::Status status = Stream(
        {.method = "PUT",
         .url = ContainerPath(name, "/archive?noOverwriteDirNonDir=1&path=" + UrlEncode(folder)),
         .headers = {kTarType, "Expect:"},
         .body_source = std::cref(source)},
        cancellation);
    return IsTransient(status) ? Annotate(status, api_.NoAnswerError().message()) : status;
  }

 private:
  absl::Status Stream(HttpRequest request, const Cancellation& cancellation) {
    request.timeout = absl::InfiniteDuration();
    request.cancellation = &cancellation;
    return api_.Send(std::move(request)).status();
  }

  Api& api_;
};

}  // namespace

std::unique_ptr<EngineStreams> MakeStreams(Api& api) {
  return std::make_unique<DockerStreams>(api);
}

}  // namespace uc::docker
