// The HTTP connection to Docker. The header is private to this folder.
#pragma once

#include <ctime>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/fd.h"
#include "base/http/http.h"
#include "base/status.h"
#include "machine/host/docker/bound_names.h"
#include "machine/host/docker/watchdog.h"

namespace uc::docker {

// A busy engine can take this long to change one container. A rollout then fails within two
// minutes.
inline constexpr absl::Duration kChangeTimeout = absl::Seconds(110);

inline constexpr char kJsonType[] = "Content-Type: application/json";
inline constexpr char kTarType[] = "Content-Type: application/x-tar";

// Returns the API's path for the container `name`, followed by `rest`.
std::string ContainerPath(const std::string& name, absl::string_view rest);

// Sends requests to Docker's API on a unix socket, with one connection for each request. The `url`
// of a request is a path of the API, without a version. While Docker hangs, every request fails
// with Unavailable. Thread-safe.
class Api {
 public:
  explicit Api(std::string socket);

  // Returns the API version. It is negotiated at the first call, and again after ForgetVersion or
  // after Docker has been unreachable.
  absl::StatusOr<std::string> Version();
  void ForgetVersion();

  // Returns the response, whatever its HTTP status.
  absl::StatusOr<HttpResponse> Exchange(HttpRequest request);
  // Returns the body of a success. Any other response is an error.
  absl::StatusOr<std::string> Send(HttpRequest request);

  // Fetches `path`, and returns the body as one of the functions in wire.h parses it.
  template <typename T>
  absl::StatusOr<T> Get(std::string path, absl::StatusOr<T> (*parse)(const std::string&)) {
    UC_ASSIGN_OR_RETURN(const std::string body, Send({.url = std::move(path)}));
    return parse(body);
  }
  absl::StatusOr<std::string> Post(std::string path, std::string json = "");
  absl::Status Delete(std::string path, absl::Duration timeout = kChangeTimeout);

  // Posts a request that upgrades the connection to a raw stream, and returns the socket.
  absl::StatusOr<Fd> Hijack(const std::string& path, const std::string& json);
  // Connects a new unix socket to Docker and writes `request` to it. Each call on the socket then
  // waits for at most `timeout_seconds`.
  absl::Status SendRaw(const Fd& connection, absl::string_view request,
                       time_t timeout_seconds) const;

  absl::Status NoAnswerError() const;

  // Returns the names that are replaced with ids in the paths of all requests.
  BoundNames& names() { return names_; }

 private:
  absl::StatusOr<HttpResponse> ExchangeUnversioned(HttpRequest request);
  // Sends the request, unless the watchdog gives it up.
  absl::StatusOr<HttpResponse> SendWatched(HttpRequest request);
  absl::Status HungError() const;

  const std::string socket_;
  absl::Mutex mutex_;
  std::string version_ ABSL_GUARDED_BY(mutex_);
  BoundNames names_;
  Watchdog watchdog_;
};

}  // namespace uc::docker
