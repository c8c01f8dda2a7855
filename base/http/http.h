// An HTTP client over libcurl. It uses no proxy and follows no redirect.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc {

// The scope and credentials with which AWS Signature Version 4 signs a request.
struct AwsSigning {
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret;
};

// One request for SendHttp. Its callbacks run on the thread that calls SendHttp.
struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // If set, the client connects to this socket instead of the URL's host.
  std::string unix_socket;
  // The headers, each written as "Name: value".
  std::vector<std::string> headers;
  std::string body;
  // If set, this supplies the body in place of `body`, one piece per call. An empty piece ends the
  // body.
  std::function<absl::StatusOr<std::string>()> body_source;
  // If set, this receives the body of a 2xx response as it arrives. An error ends the request.
  std::function<absl::Status(absl::string_view)> body_sink;
  absl::Duration timeout = absl::Seconds(30);
  const Cancellation* cancellation = &Cancellation::Never();
  // Root certificates in PEM. If set, they replace the system's roots for checking the server.
  std::string trusted_roots;
  // If set, the headers and `body` are signed. libcurl signs the path and the query as they are
  // given, and does not sort the query.
  std::optional<AwsSigning> aws_signing;
};

struct HttpResponse {
  bool ok() const { return status / 100 == 2; }

  int status = 0;
  // The headers, by their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Sends the request and waits for the response. Any HTTP status counts as a response. Without one,
// the error is Unavailable, DeadlineExceeded or Cancelled. A body of over 64 MiB that does not go
// to a sink is ResourceExhausted.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request);

// Percent-encodes all but the unreserved characters and those in `keep`.
std::string UrlEncode(absl::string_view text, absl::string_view keep = "");

}  // namespace uc
