#include "tools/uc-aws/api/credentials.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/ipv4.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

constexpr int kMetadataSeconds = 2;
constexpr absl::Duration kProcessTimeout = absl::Minutes(1);
constexpr absl::Duration kRefreshAhead = absl::Minutes(5);
constexpr absl::Duration kRefreshPause = absl::Seconds(30);
// Even keys that never expire are read again after this time, because their file may have changed.
constexpr absl::Duration kMaxCacheAge = absl::Minutes(15);

absl::StatusOr<Credentials> ValidateCredentials(Credentials credentials) {
  if (credentials.key_id.empty() || credentials.secret.empty())
    return absl::InvalidArgumentError("it takes both a key id and a secret key");
  for (const std::string& part : {credentials.key_id, credentials.secret, credentials.token}) {
    if (!std::ranges::all_of(part, absl::ascii_isgraph))
      return absl::InvalidArgumentError("a key or token holds a space or a control character");
  }
  return credentials;
}

// Returns the keys in `values`, or nullopt if it has neither a key id nor a secret key.
std::optional<Credentials> KeysIn(const StringMap& values, bool upper_case) {
  const auto get = [&](const std::string& key) {
    return ValueOf(values, upper_case ? absl::AsciiStrToUpper(key) : key);
  };
  Credentials keys = {get("aws_access_key_id"), get("aws_secret_access_key"),
                      get("aws_session_token")};
  if (keys.key_id.empty() && keys.secret.empty()) return std::nullopt;
  return keys;
}

// Reads credentials from a JSON document. No error quotes the document, which holds secrets.
absl::StatusOr<Credentials> FromDocument(const Json& document, const std::string& token_key) {
  if (document.is_null()) return absl::InvalidArgumentError("the answer is not a JSON object");
  Credentials credentials = {Text(document, "AccessKeyId"), Text(document, "SecretAccessKey"),
                             Text(document, token_key)};
  if (!Member(document, "Expiration").is_null() &&
      !absl::ParseTime(absl::RFC3339_full, Text(document, "Expiration"), &credentials.expires,
                       nullptr)) {
    return absl::InvalidArgumentError("its Expiration is not a time");
  }
  return ValidateCredentials(std::move(credentials));
}

absl::StatusOr<Credentials> FromProcess(const Config& config, const std::string& command) {
  // The setting is a command line from the user's own file, so a shell may run it.
  UC_ASSIGN_OR_RETURN(const RunResult result,
                      RunProgram({"/bin/sh", "-c", command},
                                 {.environment = config.environment, .timeout = kProcessTimeout}));
  if (result.exit_code != 0)
    return absl::UnknownError(absl::StrCat("exit ", result.exit_code, ": ", Excerpt(result.err)));
  const Json document = ParseObject(result.out);
  if (!document.is_null() && Member(document, "Version") != 1)
    return absl::InvalidArgumentError("its Version must be 1");
  return FromDocument(document, "SessionToken");
}

absl::StatusOr<std::string> Fetch(const Config& config, const Http& http, const std::string& method,
                                  const std::string& url, std::vector<std::string> headers) {
  const std::string setting =
      config.Setting("AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
  int seconds = kMetadataSeconds;
  if (!setting.empty() && (!absl::SimpleAtoi(setting, &seconds) || seconds < 1 || seconds > 600))
    return absl::InvalidArgumentError("AWS_METADATA_SERVICE_TIMEOUT must be 1 to 600 seconds");
  UC_ASSIGN_OR_RETURN(const HttpResponse response,
                      Annotate(http({.method = method,
                                     .url = url,
                                     .headers = std::move(headers),
                                     .timeout = absl::Seconds(seconds)}),
                               url));
  if (!response.ok()) return absl::UnavailableError(absl::StrCat(url, ": HTTP ", response.status));
  return std::string(absl::StripAsciiWhitespace(response.body));
}

// Returns whether credentials may be fetched from `url`. Without TLS, the token and the keys must
// not leave this host.
bool IsSafeForKeys(absl::string_view url) {
  if (absl::StartsWith(url, "https://")) return true;
  if (!absl::ConsumePrefix(&url, "http://")) return false;
  absl::string_view host = url.substr(0, url.find_first_of("/?#"));
  if (absl::StrContains(host, '@')) return false;
  if (!absl::EndsWith(host, "]")) host = host.substr(0, host.rfind(':'));
  return host == "localhost" || host == "[::1]" || host == "169.254.170.2" ||
         host == "169.254.170.23" || host == "[fd00:ec2::23]" ||
         (absl::StartsWith(host, "127.") && Ipv4Address::Parse(host).ok());
}

// Returns the URL of the container credentials endpoint, or an empty string if none is set.
std::string ContainerUrl(const Config& config) {
  const std::string path = config.Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  return path.empty() ? config.Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                      : "http://169.254.170.2" + path;
}

absl::StatusOr<Credentials> FromContainer(const Config& config, const Http& http) {
  const std::string url = ContainerUrl(config);
  if (!IsSafeForKeys(url))
    return absl::InvalidArgumentError("its URI must be https, or a loopback, ECS or EKS address");
  std::string token = config.Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string path = config.Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
      !path.empty()) {
    UC_ASSIGN_OR_RETURN(token, ReadFile(path, 64 << 10));
    absl::StripAsciiWhitespace(&token);
  }
  std::vector<std::string> headers;
  if (!token.empty()) headers.push_back("Authorization: " + token);
  UC_ASSIGN_OR_RETURN(const std::string body, Fetch(config, http, "GET", url, headers));
  return FromDocument(ParseObject(body), "Token");
}

// Reads a path under /latest/meta-data/.
using Metadata = std::function<absl::StatusOr<std::string>(const std::string& path)>;

absl::StatusOr<Metadata> OpenMetadata(const Config& config, const Http& http) {
  if (absl::EqualsIgnoreCase(config.Variable("AWS_EC2_METADATA_DISABLED"), "true"))
    return absl::FailedPreconditionError("AWS_EC2_METADATA_DISABLED is set");
  std::string base =
      config.Setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
  if (base.empty()) {
    const std::string mode = config.Setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                            "ec2_metadata_service_endpoint_mode");
    base =
        absl::EqualsIgnoreCase(mode, "ipv6") ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
  }
  base = absl::StrCat(absl::StripSuffix(base, "/"), "/latest/");
  UC_ASSIGN_OR_RETURN(const std::string token,
                      Fetch(config, http, "PUT", base + "api/token",
                            {"X-aws-ec2-metadata-token-ttl-seconds: 60", "Content-Length: 0"}));
  return Metadata([&config, &http, base, token](const std::string& path) {
    return Fetch(config, http, "GET", absl::StrCat(base, "meta-data/", path),
                 {"X-aws-ec2-metadata-token: " + token});
  });
}

absl::StatusOr<Credentials> FromInstance(const Config& config, const Http& http) {
  const std::string roles = "iam/security-credentials/";
  UC_ASSIGN_OR_RETURN(const Metadata read, OpenMetadata(config, http));
  UC_ASSIGN_OR_RETURN(const std::string role, read(roles));
  UC_ASSIGN_OR_RETURN(const std::string body, read(roles + UrlEncode(role, "+=,@")));
  return FromDocument(ParseObject(body), "Token");
}

// Fails if a source of credentials is set up that uc-aws does not support. Skipping that source
// would make uc-aws act under another identity.
absl::Status RefuseUnsupportedSources(const Config& config) {
  std::string found;
  for (const char* key : {"role_arn", "sso_session", "sso_start_url", "login_session"}) {
    if (!config.Setting("", key).empty())
      found = absl::StrCat(key, " in the profile ", config.profile);
  }
  if (!config.profile_from_flag && !config.Variable("AWS_WEB_IDENTITY_TOKEN_FILE").empty())
    found = "AWS_WEB_IDENTITY_TOKEN_FILE";
  if (found.empty()) return absl::OkStatus();
  return absl::UnimplementedError(
      found +
      " is not supported; use a profile with \"credential_process = aws configure "
      "export-credentials --profile NAME\"");
}

}  // namespace

absl::StatusOr<Credentials> FindCredentials(const Config& config, const Http& http) {
  if (auto keys = KeysIn(config.environment, true); keys && !config.profile_from_flag)
    return Annotate(ValidateCredentials(*keys), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  UC_RETURN_IF_ERROR(RefuseUnsupportedSources(config));
  const std::string profile = "the profile " + config.profile;
  if (auto keys = KeysIn(config.from_credentials_file, false))
    return Annotate(ValidateCredentials(*keys), profile);
  if (const std::string command = config.Setting("", "credential_process"); !command.empty())
    return Annotate(FromProcess(config, command), "credential_process of " + profile);
  if (auto keys = KeysIn(config.from_config_file, false))
    return Annotate(ValidateCredentials(*keys), profile);
  if (!ContainerUrl(config).empty())
    return Annotate(FromContainer(config, http), "the container's credentials endpoint");
  return Annotate(FromInstance(config, http),
                  absl::StrCat("no AWS credentials in the environment, in ", profile,
                               ", or from the instance's metadata"));
}

absl::StatusOr<std::string> FindRegion(const std::string& flag, const Config& config,
                                       const Http& http) {
  std::string region = flag.empty() ? config.Variable("AWS_REGION") : flag;
  if (region.empty()) region = config.Setting("AWS_DEFAULT_REGION", "region");
  if (region.empty()) {
    const absl::StatusOr<Metadata> read = OpenMetadata(config, http);
    UC_ASSIGN_OR_RETURN(
        region, Annotate(read.ok() ? (*read)("placement/region") : read.status(),
                         "pass --region or set AWS_REGION; the instance's metadata gives none"));
  }
  UC_RETURN_IF_ERROR(Annotate(ValidateRegion(region), "the region \"" + Excerpt(region) + "\""));
  return region;
}

absl::StatusOr<Credentials> CredentialCache::Get(absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (cached_ && now < std::min(refresh_at_, cached_->expires)) return *cached_;
  const absl::StatusOr<Credentials> found = source_();
  refresh_at_ = now + kRefreshPause;
  if (found.ok()) {
    cached_ = *found;
    refresh_at_ = std::clamp(found->expires - kRefreshAhead, refresh_at_, now + kMaxCacheAge);
  } else if (cached_ && now < cached_->expires) {
    LogIfError("renewing AWS's credentials", found.status());
  } else {
    return absl::UnauthenticatedError(found.status().message());
  }
  return *cached_;
}

void CredentialCache::Invalidate() {
  const absl::MutexLock lock(&mutex_);
  cached_.reset();
}

}  // namespace uc::aws
