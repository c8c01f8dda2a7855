// Finds AWS's credentials and region where AWS's own tools do.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/http/http.h"
#include "tools/uc-aws/api/config.h"

namespace uc::aws {

// SendHttp, or a test's stand-in.
using Http = std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)>;

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
  absl::Time expires = absl::InfiniteFuture();
};

// Takes the first source that is set up: the environment, the credentials file, credential_process,
// the config file, the container endpoint, IMDSv2. If that one fails, no other identity stands in.
absl::StatusOr<Credentials> FindCredentials(const Config& config, const Http& http);

// `flag`, else AWS_REGION, AWS_DEFAULT_REGION, the profile's, and that of this instance.
absl::StatusOr<std::string> FindRegion(const std::string& flag, const Config& config,
                                       const Http& http);

// Keeps credentials, and looks again before they expire. Thread-safe.
class CredentialCache {
 public:
  using Source = std::function<absl::StatusOr<Credentials>()>;

  explicit CredentialCache(Source source) : source_(std::move(source)) {}

  // If the source fails, those that it gave last serve until they expire. Else Unauthenticated.
  absl::StatusOr<Credentials> Get(absl::Time now);

  // AWS has refused them.
  void Forget();

 private:
  const Source source_;
  absl::Mutex mutex_;
  std::optional<Credentials> held_ ABSL_GUARDED_BY(mutex_);
  absl::Time look_again_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::aws
