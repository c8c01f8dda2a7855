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

// What AWS's Signature Version 4 needs.
struct AwsSigning {
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // If set, connects here instead of to the URL's host.
  std::string unix_socket;
  // Each "Name: value".
  std::vector<std::string> headers;
  std::string body;
  // If set, supplies the body in place of `body`, a piece a call; an empty piece ends it.
  std::function<absl::StatusOr<std::string>()> body_source;
  // If set, receives the body of a 2xx response as it arrives. An error ends the request.
  std::function<absl::Status(absl::string_view)> body_sink;
  absl::Duration timeout = absl::Seconds(30);
  const Cancellation* cancellation = &Cancellation::Never();
  // In PEM. If set, the server's certificate is checked against these in place of the system's.
  std::string trusted_roots;
  // Signs the headers and `body`. libcurl takes the path and the query as they are, unsorted.
  std::optional<AwsSigning> aws_signing;
};

struct HttpResponse {
  bool ok() const { return status / 100 == 2; }

  int status = 0;
  // Names are in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Any HTTP status is a response. No response is Unavailable, DeadlineExceeded or Cancelled; a body
// of over 64 MiB without a sink is ResourceExhausted.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request);

// Percent-encodes all but the unreserved characters and those in `keep`.
std::string UrlEncode(absl::string_view text, absl::string_view keep = "");

}  // namespace uc
