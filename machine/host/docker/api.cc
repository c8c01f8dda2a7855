#include "machine/host/docker/api.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {
namespace {

constexpr size_t kMaxReplyBytes = 16 << 10;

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

}  // namespace

std::string ContainerPath(const std::string& name, absl::string_view rest) {
  return absl::StrCat("/containers/", UrlEncode(name), rest);
}

Api::Api(std::string socket)
    : socket_(std::move(socket)),
      watchdog_(
          {.ask = [this](bool thorough, absl::Duration timeout, const Cancellation& stopping) {
            return SendHttp({.url = thorough ? "http://docker/version" : "http://docker/_ping",
                             .unix_socket = socket_,
                             .timeout = timeout,
                             .cancellation = &stopping})
                .status();
          }}) {}

absl::StatusOr<std::string> Api::Version() {
  if (const absl::MutexLock lock(&mutex_); !version_.empty()) return version_;
  UC_ASSIGN_OR_RETURN(HttpResponse response,
                      ExchangeUnversioned({.url = "/_ping", .timeout = absl::Seconds(5)}));
  const absl::MutexLock lock(&mutex_);
  UC_ASSIGN_OR_RETURN(version_, ChooseApiVersion(response.headers["api-version"]));
  return version_;
}

void Api::ForgetVersion() {
  const absl::MutexLock lock(&mutex_);
  version_.clear();
}

absl::StatusOr<HttpResponse> Api::Exchange(HttpRequest request) {
  UC_ASSIGN_OR_RETURN(const std::string version, Version());
  const std::string path = request.url;
  const auto exchange = [&](const std::string& resolved) {
    request.url = absl::StrCat("/v", version, resolved);
    return ExchangeUnversioned(request);
  };
  const std::string resolved = names_.Resolve(path);
  absl::StatusOr<HttpResponse> response = exchange(resolved);
  if (!response.ok() || response->status != 404 || request.body_source) return response;
  // The container may have been renamed while the request was on its way.
  const std::string renamed = names_.Resolve(path);
  return renamed == resolved ? response : exchange(renamed);
}

absl::StatusOr<HttpResponse> Api::ExchangeUnversioned(HttpRequest request) {
  request.url = "http://docker" + request.url;
  request.unix_socket = socket_;
  absl::StatusOr<HttpResponse> response = SendWatched(std::move(request));
  // Docker may come back with another API version.
  if (absl::IsUnavailable(response.status())) ForgetVersion();
  return response;
}

absl::StatusOr<HttpResponse> Api::SendWatched(HttpRequest request) {
  if (watchdog_.hung()) return HungError();
  const Cancellation& caller = *request.cancellation;
  // The events and a followed log are silent for as long as nothing happens.
  const bool idle =
      absl::StrContains(request.url, "/events?") || absl::StrContains(request.url, "/logs?");
  Watchdog::Call call(watchdog_, caller, idle);
  request.cancellation = &call.cancellation();
  if (request.body_sink) {
    request.body_sink = [&call, sink = std::move(request.body_sink)](absl::string_view piece) {
      call.NoteProgress();
      return sink(piece);
    };
  }
  if (request.body_source) {
    request.body_source = [&call, source = std::move(request.body_source)] {
      call.NoteProgress();
      return source();
    };
  }
  absl::StatusOr<HttpResponse> response = SendHttp(request);
  if (!response.ok() && call.cancellation().cancelled() && !caller.cancelled()) return HungError();
  // The error of a request with a body source may be the source's own.
  if (request.body_source || !IsTransient(response.status())) return response;
  return Annotate(response.status(), NoAnswerError().message());
}

absl::StatusOr<std::string> Api::Send(HttpRequest request) {
  UC_ASSIGN_OR_RETURN(HttpResponse response, Exchange(std::move(request)));
  if (response.ok() || response.status == 304) return std::move(response.body);
  return ToError(response.status, response.body);
}

absl::StatusOr<std::string> Api::Post(std::string path, std::string json) {
  return Send({.method = "POST",
               .url = std::move(path),
               .headers = {kJsonType, "Expect:"},
               .body = std::move(json),
               .timeout = kChangeTimeout});
}

absl::Status Api::Delete(std::string path, absl::Duration timeout) {
  return Send({.method = "DELETE", .url = std::move(path), .timeout = timeout}).status();
}

// libcurl cannot hand over a socket, so this function speaks HTTP itself.
absl::StatusOr<Fd> Api::Hijack(const std::string& path, const std::string& json) {
  UC_ASSIGN_OR_RETURN(const std::string version, Version());
  const std::string request = absl::StrCat(
      "POST /v", version, names_.Resolve(path), " HTTP/1.1\r\nHost: docker\r\n", kJsonType,
      "\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: ", json.size(), "\r\n\r\n", json);
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  UC_RETURN_IF_ERROR(SendRaw(connection, request, /*timeout_seconds=*/30));
  const std::string head = ReceiveUntil(connection, "\r\n\r\n");
  int status = 0;
  if (!absl::EndsWith(head, "\r\n\r\n") || head.size() < 12 ||
      !absl::SimpleAtoi(head.substr(9, 3), &status)) {
    return NoAnswerError();
  }
  if (status != 101 && status != 200) return ToError(status, ReceiveUntil(connection, "\n"));
  SetSocketTimeouts(connection, 0);
  return connection;
}

absl::Status Api::SendRaw(const Fd& connection, absl::string_view request,
                          time_t timeout_seconds) const {
  if (watchdog_.hung()) return HungError();
  SetSocketTimeouts(connection, timeout_seconds);
  sockaddr_un address = {.sun_family = AF_UNIX};
  socket_.copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return NoAnswerError();
  }
  return absl::OkStatus();
}

absl::Status Api::NoAnswerError() const {
  return absl::UnavailableError("Docker does not answer on " + socket_);
}

absl::Status Api::HungError() const {
  return absl::UnavailableError(absl::StrCat(
      NoAnswerError().message(), ": it hangs; on that machine, run: systemctl restart docker"));
}

}  // namespace uc::docker
