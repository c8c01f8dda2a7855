#include "resolver/http_options.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text_file.h"
#include "base/utf8.h"
#include "proto/convert.h"
#include "resolver/checks.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc {
namespace {

using checks::Invalid;

constexpr size_t kMaxAllowedRanges = 200;
constexpr size_t kMaxUsers = 200;
constexpr size_t kMaxUsersBytes = 64 << 10;
constexpr size_t kMaxLoginBytes = 512;
constexpr size_t kMaxMaintenancePageBytes = 256 << 10;
constexpr size_t kMaxHeaders = 50;
constexpr size_t kMaxHeadersBytes = 4 << 10;
constexpr uint32_t kMaxRateRequests = 1'000'000;
constexpr uint64_t kMaxBodyLimit = uint64_t{1} << 40;
constexpr absl::Duration kMaxHoldTime = absl::Minutes(10);
constexpr absl::Duration kMaxHttpDuration = absl::Hours(7 * 24);

bool LooksLikePasswordHash(absl::string_view password) {
  const auto prefixes = {"$2a$", "$2b$", "$2y$",    "$apr1$", "$1$",   "$5$",
                         "$6$",  "$y$",  "$argon2", "{SHA}",  "{SSHA}"};
  return std::ranges::any_of(prefixes, [&](auto one) { return absl::StartsWith(password, one); });
}

// Returns what is wrong with a line of a basic_auth secret, or an empty text.
std::string WhyNotLogin(absl::string_view line) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(line, absl::MaxSplits(':', 1));
  const absl::string_view user = parts.first;
  const absl::string_view password = parts.second;
  if (user.empty() || password.empty()) return "is not USER:PASSWORD";
  if (line.size() > kMaxLoginBytes)
    return absl::StrCat("is longer than the limit of ", kMaxLoginBytes, " bytes");
  if (!IsValidUtf8(line)) return "is not UTF-8 text; save it as UTF-8";
  if (std::ranges::any_of(line, absl::ascii_iscntrl)) return "holds a control character";
  if (user.back() == ' ' || password.front() == ' ')
    return "has a space beside its colon; write USER:PASSWORD";
  if (!LooksLikePasswordHash(password)) return "";
  return "holds a password's hash, as htpasswd writes it, and checking a slow hash on each request "
         "would stall other sites; write the password itself, or use basic_auth in an x-caddy "
         "snippet";
}

absl::Status ValidateBasicAuth(const v1::HttpOptions::BasicAuth& auth) {
  if (auth.secret().empty()) return ParseBasicAuthUsers(auth.users()).status();
  UC_RETURN_IF_ERROR(ValidateSecretName(auth.secret()));
  if (auth.users().empty()) return absl::OkStatus();
  return Annotate(ParseBasicAuthUsers(auth.users()).status(), "the secret " + auth.secret());
}

absl::Status ValidateResponseHeaders(const checks::TextMap& headers) {
  UC_RETURN_IF_ERROR(checks::CheckCount("x-http.headers", headers.size(), kMaxHeaders));
  std::set<std::string> names;
  size_t bytes = 0;
  for (const auto& [name, value] : std::map(headers.begin(), headers.end())) {
    UC_RETURN_IF_ERROR(Annotate(ValidateResponseHeader(name, value), "x-http.headers"));
    if (!names.insert(absl::AsciiStrToLower(name)).second)
      return Invalid("x-http.headers: ", name, " is given twice; letter case makes no difference");
    bytes += name.size() + value.size();
  }
  if (bytes <= kMaxHeadersBytes) return absl::OkStatus();
  return Invalid("x-http.headers: together they are larger than the limit of 4 KiB");
}

absl::Status CheckHttpDuration(absl::string_view field, const google::protobuf::Duration& duration,
                               absl::Duration least, absl::Duration most = kMaxHttpDuration) {
  if (checks::CheckDuration(field, duration).ok() && FromProto(duration) >= least &&
      FromProto(duration) <= most) {
    return absl::OkStatus();
  }
  return Invalid(field, ": must be from ", absl::FormatDuration(least), " to ",
                 absl::FormatDuration(most));
}

absl::Status ValidateHttpValues(const v1::HttpOptions& http) {
  if (http.has_basic_auth())
    UC_RETURN_IF_ERROR(Annotate(ValidateBasicAuth(http.basic_auth()), "x-http.basic_auth"));
  UC_RETURN_IF_ERROR(ValidateAllowList("x-http.allow", http.allow()));
  if (http.has_rate_limit()) {
    UC_RETURN_IF_ERROR(checks::CheckRange("x-http.rate_limit: the number of requests",
                                          http.rate_limit().requests(), 1, kMaxRateRequests));
    UC_RETURN_IF_ERROR(CheckHttpDuration("x-http.rate_limit: the period",
                                         http.rate_limit().period(), absl::Seconds(1)));
  }
  if (http.max_body_bytes() > kMaxBodyLimit)
    return Invalid("x-http.max_body: must be from 0, which means no limit, to 1 TiB");
  if (http.has_response_timeout()) {
    UC_RETURN_IF_ERROR(
        CheckHttpDuration("x-http.timeout", http.response_timeout(), absl::Milliseconds(1)));
  }
  if (http.has_stream_timeout()) {
    UC_RETURN_IF_ERROR(
        CheckHttpDuration("x-http.stream_timeout", http.stream_timeout(), absl::Milliseconds(1)));
  }
  UC_RETURN_IF_ERROR(
      CheckHttpDuration("x-http.hold", http.hold(), absl::ZeroDuration(), kMaxHoldTime));
  UC_RETURN_IF_ERROR(CheckHttpDuration("x-http.drain", http.drain(), absl::ZeroDuration()));
  return ValidateResponseHeaders(http.headers());
}

// Returns the first key that is set and has no meaning without a site, or null.
const char* KeyThatNeedsSite(const v1::HttpOptions& http) {
  for (const auto& [key, set] : {std::pair("strip_prefix", http.strip_prefix()),
                                 {"basic_auth", http.has_basic_auth()},
                                 {"allow", !http.allow().empty()},
                                 {"rate_limit", http.has_rate_limit()},
                                 {"max_body", http.max_body_bytes() != 0},
                                 {"timeout", http.has_response_timeout()},
                                 {"stream_timeout", http.has_stream_timeout()},
                                 {"headers", !http.headers().empty()},
                                 {"sticky", http.sticky()}}) {
    if (set) return key;
  }
  return nullptr;
}

}  // namespace

absl::Duration HoldTime(const v1::HttpOptions& http) {
  return http.has_hold() ? FromProto(http.hold()) : kDefaultHoldTime;
}

absl::Duration DrainTime(const v1::HttpOptions& http) {
  return http.has_drain() ? FromProto(http.drain()) : kDefaultDrainTime;
}

bool HasRouteSettings(const v1::ServiceSpec& spec) {
  return !spec.caddyfile().empty() || spec.http().ByteSizeLong() > 0 ||
         spec.endpoint_mode() != v1::ServiceSpec::ENDPOINT_MODE_VIP;
}

bool HasSite(const v1::ServiceSpec& spec) {
  return !spec.caddyfile().empty() || std::ranges::any_of(spec.ports(), IsProxiedSite);
}

absl::Status ValidateHttpOptions(const v1::ServiceSpec& spec) {
  if (!spec.has_http()) return absl::OkStatus();
  const v1::HttpOptions& http = spec.http();
  UC_RETURN_IF_ERROR(ValidateHttpValues(http));
  if (const char* key = KeyThatNeedsSite(http); key != nullptr && !HasSite(spec)) {
    return Invalid("x-http.", key, ": applies to HTTP(S) sites, and the service has none; publish ",
                   "one, as in x-ports: [app.example.com:8080/https]");
  }
  if (!spec.caddyfile().empty() && http.strip_prefix())
    return Invalid("x-http.strip_prefix: cannot go with x-caddy; use handle_path in the snippet");
  if (!spec.caddyfile().empty() && http.sticky())
    return Invalid("x-http.sticky: cannot go with x-caddy, whose snippet chooses the replica");
  const auto has_path = [](const v1::PortSpec& port) { return !port.path().empty(); };
  if (http.strip_prefix() && std::ranges::none_of(spec.ports(), has_path)) {
    return Invalid("x-http.strip_prefix: no port has a path to strip; give it one, as in x-ports: ",
                   "[app.example.com/api:8080/https]");
  }
  return absl::OkStatus();
}

absl::Status ValidateResponseHeader(absl::string_view name, absl::string_view value) {
  if (name.empty() || !checks::IsMadeOf(name, absl::ascii_isalpha, "!#$%&'*+-.^_`|~"))
    return Invalid(QuoteInput(name), " is not a header's name, such as Cache-Control");
  const auto reserved = {"connection",       "content-length",
                         "keep-alive",       "proxy-authenticate",
                         "proxy-connection", "te",
                         "trailer",          "transfer-encoding",
                         "upgrade"};
  if (std::ranges::count(reserved, absl::AsciiStrToLower(name)) > 0) {
    return Invalid(name,
                   " says how a response is carried, which is up to the ingress; leave it out");
  }
  if (!std::ranges::all_of(value, absl::ascii_isprint) ||
      absl::StripAsciiWhitespace(value) != value) {
    return Invalid("the value of ", name,
                   " must be one line of printable ASCII, with no space at either end");
  }
  return absl::OkStatus();
}

absl::Status ValidateAllowList(absl::string_view field, const checks::Texts& ranges) {
  UC_RETURN_IF_ERROR(checks::CheckCount(field, ranges.size(), kMaxAllowedRanges));
  for (const std::string& range : ranges) {
    if (IsAddressRange(range)) continue;
    return Invalid(field, ": ", QuoteInput(range),
                   " is not an IP address, or a CIDR such as 203.0.113.0/24");
  }
  return absl::OkStatus();
}

absl::Status ValidateMaintenancePage(absl::string_view html) {
  if (html.size() > kMaxMaintenancePageBytes)
    return Invalid("the page is larger than the limit of 256 KiB");
  return IsValidUtf8(html) ? absl::OkStatus()
                           : Invalid("the page is not UTF-8 text; save it as UTF-8");
}

absl::StatusOr<std::vector<std::string>> ParseBasicAuthUsers(absl::string_view text) {
  if (text.size() > kMaxUsersBytes) return Invalid("it is larger than the limit of 64 KiB");
  UC_ASSIGN_OR_RETURN(const std::string decoded, DecodeText(text));
  std::vector<std::string> users;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(decoded, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || absl::StartsWith(line, "#")) continue;
    if (const std::string why = WhyNotLogin(line); !why.empty())
      return Invalid("line ", number, " ", why);
    users.emplace_back(line);
  }
  if (users.empty()) return Invalid("it has no line of the form USER:PASSWORD");
  if (users.size() > kMaxUsers)
    return Invalid("it has more than the limit of ", kMaxUsers, " users");
  return users;
}

}  // namespace uc
