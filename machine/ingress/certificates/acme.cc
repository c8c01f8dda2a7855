#include "machine/ingress/certificates/acme.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/exponential_backoff.h"
#include "base/http/http.h"
#include "base/status.h"
#include "base/version.h"
#include "machine/host/tls/pem_bundle.h"
#include "machine/ingress/certificates/schedule.h"

namespace uc::certificates {
namespace {

using Json = nlohmann::json;

constexpr int kMaxBadNonces = 10;
constexpr size_t kMaxReasonBytes = 500;
constexpr size_t kMaxChainBytes = 64 << 10;
constexpr size_t kMaxTokenBytes = 200;
constexpr absl::Duration kLongestPause = absl::Seconds(5);

std::string Encode(absl::string_view bytes) { return absl::WebSafeBase64Escape(bytes); }

// Returns the field `name`, or null if the server's response lacks that field.
const Json& At(const Json& object, const char* name) {
  static const Json* const kNull = new Json();
  return object.contains(name) ? object[name] : *kNull;
}

std::string Text(const Json& object, const char* name) {
  const Json& value = At(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

Json BodyOf(const HttpResponse& response) { return Json::parse(response.body, nullptr, false); }

absl::Status ProblemToStatus(const Json& problem, const std::string& otherwise) {
  const std::string detail = Text(problem, "detail");
  return absl::FailedPreconditionError(detail.empty() ? otherwise
                                                      : detail.substr(0, kMaxReasonBytes));
}

bool IsToken(const std::string& text) {
  return !text.empty() && text.size() <= kMaxTokenBytes && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
}

// Carries out the requests of one ACME order, from the account to the certificate.
class AcmeClient {
 public:
  AcmeClient(const AcmeOrder& order, const Cancellation& cancellation)
      : order_(order), cancellation_(cancellation) {}

  OrderOutcome Run() {
    outcome_.certificate = Obtain();
    return outcome_;
  }

 private:
  absl::StatusOr<tls::ChainAndKey> Obtain() {
    UC_RETURN_IF_ERROR(Annotate(RegisterAccount(), order_.directory));
    const Json identifier = {{"type", "dns"}, {"value", order_.hostname}};
    UC_ASSIGN_OR_RETURN(HttpResponse placed, Post(Text(directory_, "newOrder"),
                                                  {{"identifiers", Json::array({identifier})}}));
    const Json order = BodyOf(placed);
    for (const Json& url : At(order, "authorizations")) {
      if (url.is_string()) UC_RETURN_IF_ERROR(Authorize(url));
    }
    UC_RETURN_IF_ERROR(AwaitChange(placed.headers["location"], "pending").status());

    tls::ChainAndKey result = {.key = tls::GeneratePrivateKey()};
    UC_ASSIGN_OR_RETURN(const std::string request,
                        tls::MakeSigningRequest(result.key, order_.hostname));
    UC_RETURN_IF_ERROR(Post(Text(order, "finalize"), {{"csr", Encode(request)}}).status());
    UC_ASSIGN_OR_RETURN(const Json done, AwaitChange(placed.headers["location"], "processing"));
    if (Text(done, "status") != "valid")
      return ProblemToStatus(At(done, "error"), "the order failed");
    UC_ASSIGN_OR_RETURN(HttpResponse chain, Post(Text(done, "certificate"), nullptr));
    result.chain = std::move(chain.body);
    if (result.chain.size() > kMaxChainBytes ||
        !tls::MatchesHostnameAndKey(result, order_.hostname)) {
      return absl::FailedPreconditionError("the authority sent another certificate than was asked");
    }
    return Annotate(tls::NormalizeBundle(result), "the authority's answer");
  }

  absl::Status RegisterAccount() {
    UC_ASSIGN_OR_RETURN(const std::string point, tls::PublicPoint(order_.account_key));
    public_key_ = {{"crv", "P-256"},
                   {"kty", "EC"},
                   {"x", Encode(point.substr(0, point.size() / 2))},
                   {"y", Encode(point.substr(point.size() / 2))}};
    UC_ASSIGN_OR_RETURN(const HttpResponse directory, Send(order_.directory, ""));
    directory_ = BodyOf(directory);
    if (Text(directory_, "newAccount").empty()) {
      return absl::FailedPreconditionError("it is not an ACME directory");
    }
    Json account = {{"termsOfServiceAgreed", true}};
    if (!order_.email.empty()) account["contact"] = Json::array({"mailto:" + order_.email});
    UC_ASSIGN_OR_RETURN(HttpResponse made, Post(Text(directory_, "newAccount"), account));
    account_ = made.headers["location"];
    // The authority returns an existing account unchanged, so its contact is updated separately.
    // That may fail, because some authorities store no contact.
    const Json known = At(BodyOf(made), "contact");
    if (made.status == 200 && !order_.email.empty() && known != account["contact"]) {
      Post(account_, {{"contact", account["contact"]}}).IgnoreError();
    }
    return absl::OkStatus();
  }

  absl::Status Authorize(const std::string& url) {
    UC_ASSIGN_OR_RETURN(const HttpResponse response, Post(url, nullptr));
    const Json authorization = BodyOf(response);
    if (Text(authorization, "status") == "valid") return absl::OkStatus();
    const Json challenge = HttpChallenge(authorization);
    const std::string token = Text(challenge, "token");
    if (!IsToken(token)) {
      return absl::FailedPreconditionError("the authority offers no http-01 challenge");
    }
    // The thumbprint hashes the key's fields sorted by name, which is how dump() writes them.
    const std::string thumbprint = absl::HexStringToBytes(Sha256Hex(public_key_.dump()));
    UC_RETURN_IF_ERROR(order_.serve(token, absl::StrCat(token, ".", Encode(thumbprint))));
    // A validation whose result is never seen may have failed too.
    outcome_.failed_validations = 1;
    // Another machine may have begun this order, and already triggered the challenge.
    if (Text(challenge, "status") == "pending") {
      UC_RETURN_IF_ERROR(Post(Text(challenge, "url"), Json::object()).status());
    }
    UC_ASSIGN_OR_RETURN(const Json outcome, AwaitChange(url, "pending"));
    if (Text(outcome, "status") != "valid") {
      return ProblemToStatus(At(HttpChallenge(outcome), "error"), "the challenge failed");
    }
    outcome_.failed_validations = 0;
    return absl::OkStatus();
  }

  static Json HttpChallenge(const Json& authorization) {
    for (const Json& challenge : At(authorization, "challenges")) {
      if (Text(challenge, "type") == "http-01") return challenge;
    }
    return nullptr;
  }

  absl::StatusOr<Json> AwaitChange(const std::string& url, const std::string& from) {
    for (ExponentialBackoff backoff(absl::Milliseconds(250), kLongestPause);;) {
      UC_ASSIGN_OR_RETURN(const HttpResponse response, Post(url, nullptr));
      if (Json object = BodyOf(response); Text(object, "status") != from) return object;
      if (!cancellation_.Sleep(backoff.Next())) return absl::CancelledError("cancelled");
    }
  }

  // Sends a signed request. A null payload makes it a read (POST-as-GET).
  absl::StatusOr<HttpResponse> Post(const std::string& url, const Json& payload) {
    for (int attempt = 0;; ++attempt) {
      if (nonce_.empty()) UC_RETURN_IF_ERROR(Send(Text(directory_, "newNonce"), "").status());
      UC_ASSIGN_OR_RETURN(const std::string body, Signed(url, payload));
      UC_ASSIGN_OR_RETURN(HttpResponse response, Send(url, body));
      if (response.ok()) return response;
      const Json problem = BodyOf(response);
      if (!absl::EndsWith(Text(problem, "type"), ":badNonce") || attempt == kMaxBadNonces) {
        return ProblemToStatus(problem, absl::StrCat("the authority answered ", response.status));
      }
    }
  }

  absl::StatusOr<std::string> Signed(const std::string& url, const Json& payload) {
    const auto dump = [](const Json& json) {
      return Encode(json.dump(-1, ' ', false, Json::error_handler_t::replace));
    };
    Json header = {{"alg", "ES256"}, {"nonce", std::exchange(nonce_, "")}, {"url", url}};
    header[account_.empty() ? "jwk" : "kid"] = account_.empty() ? public_key_ : Json(account_);
    const std::string head = dump(header);
    const std::string body = payload.is_null() ? "" : dump(payload);
    UC_ASSIGN_OR_RETURN(const std::string signature,
                        tls::SignEs256(order_.account_key, absl::StrCat(head, ".", body)));
    return Json{{"protected", head}, {"payload", body}, {"signature", Encode(signature)}}.dump();
  }

  absl::StatusOr<HttpResponse> Send(const std::string& url, const std::string& body) {
    if (absl::Now() > deadline_) {
      return absl::DeadlineExceededError("the authority did not finish in time");
    }
    if (!url.starts_with("https://")) {
      return absl::FailedPreconditionError("the authority named no HTTPS address for a step");
    }
    UC_ASSIGN_OR_RETURN(
        HttpResponse response,
        SendHttp({.method = body.empty() ? "GET" : "POST",
                  .url = url,
                  .headers = {"Content-Type: application/jose+json",
                              absl::StrCat("User-Agent: uc/", std::string(Version()))},
                  .body = body,
                  .cancellation = &cancellation_,
                  .trusted_roots = order_.trusted_root}));
    nonce_ = response.headers["replay-nonce"];
    if (response.status != 429 && response.status != 503) return response;
    outcome_.retry_after = ParseRetryAfter(response.headers["retry-after"], absl::Now());
    // An answer that comes before the account is known cannot be about one hostname.
    outcome_.authority_is_down = response.status == 503 || account_.empty();
    return ProblemToStatus(BodyOf(response),
                           absl::StrCat("the authority answered ", response.status));
  }

  const AcmeOrder& order_;
  const Cancellation& cancellation_;
  const absl::Time deadline_ = absl::Now() + order_.timeout;
  Json public_key_;
  Json directory_;
  // The URL of the account.
  std::string account_;
  std::string nonce_;
  OrderOutcome outcome_;
};

}  // namespace

OrderOutcome OrderCertificate(const AcmeOrder& order, const Cancellation& cancellation) {
  return AcmeClient(order, cancellation).Run();
}

}  // namespace uc::certificates
