#include "machine/ingress/caddy/caddy_admin.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/http/http.h"
#include "base/status.h"

namespace uc::caddy {
namespace {

using Json = nlohmann::json;

// A load is the only call that may be slow while Caddy is well.
constexpr absl::Duration kReadTimeout = absl::Seconds(2);
constexpr absl::Duration kLoadTimeout = absl::Seconds(10);

absl::StatusOr<Json> Call(const std::string& socket, const std::string& path,
                          const std::string& body = "") {
  UC_ASSIGN_OR_RETURN(const HttpResponse response,
                      Annotate(SendHttp({.method = body.empty() ? "GET" : "POST",
                                         .url = "http://localhost" + path,
                                         .unix_socket = socket,
                                         .headers = {"Content-Type: application/json"},
                                         .body = body,
                                         .timeout = body.empty() ? kReadTimeout : kLoadTimeout}),
                               "Caddy"));
  if (!response.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("Caddy: ", absl::StripAsciiWhitespace(response.body)));
  }
  return Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
}

}  // namespace

// Caddy logs a request for any other path.
absl::Status CaddyAdmin::Ping() const { return Call(socket_, "/metrics").status(); }

absl::StatusOr<std::string> CaddyAdmin::Config() const {
  UC_ASSIGN_OR_RETURN(const Json config, Call(socket_, "/config/"));
  if (!config.is_object()) return absl::UnavailableError("Caddy has no configuration");
  return config.dump(2);
}

absl::Status CaddyAdmin::Load(const std::string& config) const {
  return Call(socket_, "/load", config).status();
}

absl::StatusOr<std::map<std::string, int>> CaddyAdmin::RequestsInFlight() const {
  UC_ASSIGN_OR_RETURN(const Json upstreams, Call(socket_, "/reverse_proxy/upstreams"));
  if (upstreams.is_discarded()) return absl::InternalError("Caddy's upstreams are not JSON");
  std::map<std::string, int> requests;
  try {
    for (const Json& upstream : upstreams) {
      const std::string host = upstream.at("address");
      requests[host.substr(0, host.rfind(':'))] += upstream.at("num_requests").get<int>();
    }
  } catch (const Json::exception& error) {
    return absl::InternalError(absl::StrCat("reading Caddy's upstreams: ", error.what()));
  }
  return requests;
}

}  // namespace uc::caddy
