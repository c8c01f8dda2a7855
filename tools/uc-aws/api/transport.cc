#include "tools/uc-aws/api/transport.h"

#include <pugixml.hpp>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

absl::StatusCode CodeOf(int http_status, const std::string& code) {
  const auto among = [&](const std::set<std::string>& codes) { return codes.contains(code); };
  if (http_status >= 500 || http_status == 429 || absl::StrContains(code, "Throttl") ||
      among({"RequestLimitExceeded", "TooManyRequestsException", "ResourceContention",
             "ConcurrentModificationException", "OverLimit", "RequestTimeout"})) {
    return absl::StatusCode::kUnavailable;
  }
  if (code == "ValidationError") return absl::StatusCode::kInvalidArgument;
  if (among({"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue",
             "ResourceNotFoundException"})) {
    return absl::StatusCode::kNotFound;
  }
  if (among({"ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId",
             "UnrecognizedClientException", "SignatureDoesNotMatch",
             "InvalidSignatureException"})) {
    return absl::StatusCode::kUnauthenticated;
  }
  if (absl::StartsWith(code, "AccessDenied")) return absl::StatusCode::kPermissionDenied;
  return absl::StatusCode::kFailedPrecondition;
}

}  // namespace

absl::Status ErrorOf(const HttpResponse& response) {
  std::string code;
  std::string message;
  if (const Json json = ParseObject(response.body); !json.is_null()) {
    code = Text(json, "__type");
    code.erase(0, code.find('#') + 1);
    message = Text(json, json.contains("message") ? "message" : "Message");
  } else {
    pugi::xml_document document;
    document.load_buffer(response.body.data(), response.body.size());
    const pugi::xml_node error = document.first_child().child("Error");
    code = error.child_value("Code");
    message = error.child_value("Message");
  }
  const absl::StatusCode kind = CodeOf(response.status, code);
  if (code.empty()) return {kind, absl::StrCat("HTTP ", response.status)};
  // Only the first line is kept: after a wrong signature, AWS goes on to quote the request,
  // including its session token.
  return {kind, Excerpt(absl::StrCat(code, ": ", message.substr(0, message.find('\n'))))};
}

absl::StatusOr<std::string> Transport::Post(const Service& service, const HttpRequest& request) {
  for (int tries = 1;; ++tries) {
    absl::StatusOr<std::string> body = PostOnce(service, request);
    if (!IsTransient(body.status()) || !options_.retry || !options_.retry(tries)) return body;
  }
}

absl::StatusOr<std::string> Transport::PostOnce(const Service& service, HttpRequest request) {
  UC_ASSIGN_OR_RETURN(request.url, EndpointOf(options_.config, service, options_.region));
  UC_ASSIGN_OR_RETURN(const Credentials keys, credentials_.Get(absl::Now()));
  request.method = "POST";
  request.aws_signing = {options_.region, service.name, keys.key_id, keys.secret};
  if (!keys.token.empty()) request.headers.push_back("X-Amz-Security-Token: " + keys.token);
  UC_ASSIGN_OR_RETURN(const HttpResponse response, Annotate(options_.http(request), request.url));
  if (response.ok()) return response.body;
  absl::Status error = ErrorOf(response);
  if (absl::IsUnauthenticated(error)) credentials_.Invalidate();
  return error;
}

bool RetryWithBackoff(int tries) {
  if (tries >= 7) return false;
  const double share = 0.5 + static_cast<unsigned char>(RandomBytes(1)[0]) / 512.0;
  absl::SleepFor(absl::Milliseconds(200 << tries) * share);
  return true;
}

}  // namespace uc::aws
