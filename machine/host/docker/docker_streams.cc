#include "machine/host/docker/docker_streams.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "machine/host/docker/json.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {
namespace {

constexpr char kJsonType[] = "Content-Type: application/json";
constexpr char kDefaultShell[] = "command -v bash >/dev/null 2>&1 && exec bash; exec sh";
// The bit that marks a directory in Go's FileMode.
constexpr uint32_t kFolderBit = 1U << 31;
constexpr size_t kMaxReplyBytes = 16 << 10;

std::string ContainerUrl(const std::string& container, absl::string_view rest) {
  return absl::StrCat("/containers/", UrlEncode(container), rest);
}

std::string ResizeQuery(const v1::TerminalSize& size) {
  return absl::StrCat("/resize?h=", size.rows(), "&w=", size.columns());
}

// Reads up to and including `end`, one byte at a time, so that what follows stays in the socket.
std::string ReceiveUntil(const Fd& socket, absl::string_view end) {
  std::string text;
  for (char byte = 0; !absl::EndsWith(text, end) && text.size() < kMaxReplyBytes &&
                      recv(socket.get(), &byte, 1, 0) == 1;) {
    text.push_back(byte);
  }
  return text;
}

void SetSocketTimeouts(const Fd& socket, time_t seconds) {
  const timeval timeout = {.tv_sec = seconds, .tv_usec = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

// Implements EngineStreams over Docker's HTTP API. Thread-safe.
class DockerStreams : public EngineStreams {
 public:
  DockerStreams(std::string socket, std::function<absl::StatusOr<std::string>()> api_version)
      : socket_(std::move(socket)), api_version_(std::move(api_version)) {}

  absl::StatusOr<StreamTarget> InspectTarget(const std::string& name) override {
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = ContainerUrl(name, "/json")}));
    return Parse(body, [](const Json& json) {
      StreamTarget target = {.id = StringAt(json, "/Id"),
                             .running = ValueAt(json, "/State/Running", false),
                             .terminal = ValueAt(json, "/Config/Tty", false),
                             .pid = ValueAt(json, "/State/Pid", 0)};
      for (const Json& network : ValueAt(json, "/NetworkSettings/Networks", Json::object())) {
        if (target.address.empty()) target.address = StringAt(network, "/IPAddress");
      }
      return target;
    });
  }

  absl::Status ReadLog(const std::string& name, const LogQuery& query, const Engine::ByteSink& sink,
                       const Cancellation& cancellation) override {
    std::string url = ContainerUrl(name, "/logs?stdout=1&stderr=1&timestamps=1");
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
    if (start.has_terminal() && api_version_().value_or("") == "1.41" &&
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
                        Send({.method = "POST",
                              .url = ContainerUrl(start.replica(), "/exec"),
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
    if (!start.exec().detach()) return Hijack(path, body.dump());
    UC_RETURN_IF_ERROR(
        Send({.method = "POST", .url = path, .headers = {kJsonType}, .body = body.dump()})
            .status());
    return Fd();
  }

  absl::StatusOr<ExecState> InspectExec(const std::string& id) override {
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = "/exec/" + UrlEncode(id) + "/json"}));
    return Parse(body, [](const Json& json) {
      ExecState state = {.pid = ValueAt(json, "/Pid", 0)};
      if (!ValueAt(json, "/Running", false) && ValueAt(json, "/ExitCode", Json()).is_number())
        state.exit_code = ValueAt(json, "/ExitCode", 0);
      return state;
    });
  }

  absl::Status ResizeExec(const std::string& id, const v1::TerminalSize& size) override {
    return Send({.method = "POST", .url = "/exec/" + UrlEncode(id) + ResizeQuery(size)}).status();
  }

  absl::StatusOr<Fd> Attach(const std::string& name) override {
    return Hijack(ContainerUrl(name, "/attach?stream=1&stdin=1&stdout=1&stderr=1"), "");
  }

  absl::Status Resize(const std::string& name, const v1::TerminalSize& size) override {
    return Send({.method = "POST", .url = ContainerUrl(name, ResizeQuery(size))}).status();
  }

  absl::StatusOr<v1::PathInfo> Stat(const std::string& name, const std::string& path) override {
    UC_ASSIGN_OR_RETURN(HttpResponse response,
                        Exchange({.method = "HEAD",
                                  .url = ContainerUrl(name, "/archive?path=" + UrlEncode(path))}));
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
    return Stream({.url = ContainerUrl(name, "/archive?path=" + UrlEncode(path)),
                   .body_sink = std::cref(sink)},
                  cancellation);
  }

  absl::Status Unpack(const std::string& name, const std::string& folder,
                      const Engine::ByteSource& source, const Cancellation& cancellation) override {
    return Stream(
        {.method = "PUT",
         .url = ContainerUrl(name, "/archive?noOverwriteDirNonDir=1&path=" + UrlEncode(folder)),
         .headers = {"Content-Type: application/x-tar", "Expect:"},
         .body_source = std::cref(source)},
        cancellation);
  }

 private:
  // Sends a request whose `url` is a path of the API.
  absl::StatusOr<HttpResponse> Exchange(HttpRequest request) {
    UC_ASSIGN_OR_RETURN(const std::string version, api_version_());
    request.url = absl::StrCat("http://docker/v", version, request.url);
    request.unix_socket = socket_;
    absl::StatusOr<HttpResponse> response = SendHttp(request);
    if (IsTransient(response.status())) return Annotate(response.status(), NoAnswerMessage());
    return response;
  }

  // Like Exchange, but returns the body of a success. Any other answer is an error.
  absl::StatusOr<std::string> Send(HttpRequest request) {
    UC_ASSIGN_OR_RETURN(HttpResponse response, Exchange(std::move(request)));
    if (!response.ok()) return ToError(response.status, response.body);
    return std::move(response.body);
  }

  absl::Status Stream(HttpRequest request, const Cancellation& cancellation) {
    request.timeout = absl::InfiniteDuration();
    request.cancellation = &cancellation;
    return Send(std::move(request)).status();
  }

  // Posts a request that upgrades the connection to a raw stream, and returns the socket. libcurl
  // cannot hand over a socket, so this function speaks HTTP itself.
  absl::StatusOr<Fd> Hijack(const std::string& path, const std::string& body) {
    UC_ASSIGN_OR_RETURN(const std::string version, api_version_());
    const std::string request =
        absl::StrCat("POST /v", version, path, " HTTP/1.1\r\nHost: docker\r\n", kJsonType,
                     "\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: ", body.size(),
                     "\r\n\r\n", body);
    Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    SetSocketTimeouts(connection, 30);
    sockaddr_un address = {.sun_family = AF_UNIX};
    socket_.copy(address.sun_path, sizeof address.sun_path - 1);
    if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
      return absl::UnavailableError(NoAnswerMessage());
    }
    const std::string head = ReceiveUntil(connection, "\r\n\r\n");
    int status = 0;
    if (!absl::EndsWith(head, "\r\n\r\n") || head.size() < 12 ||
        !absl::SimpleAtoi(head.substr(9, 3), &status)) {
      return absl::UnavailableError(NoAnswerMessage());
    }
    if (status == 101 || status == 200) {
      SetSocketTimeouts(connection, 0);
      return connection;
    }
    return ToError(status, ReceiveUntil(connection, "\n"));
  }

  std::string NoAnswerMessage() const { return "Docker does not answer on " + socket_; }

  const std::string socket_;
  const std::function<absl::StatusOr<std::string>()> api_version_;
};

}  // namespace

std::unique_ptr<EngineStreams> MakeStreams(
    std::string socket, std::function<absl::StatusOr<std::string>()> api_version) {
  return std::make_unique<DockerStreams>(std::move(socket), std::move(api_version));
}

}  // namespace uc::docker
