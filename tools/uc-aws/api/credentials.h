// Finds AWS's credentials and region in the places where AWS's own tools look.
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

// Sends an HTTP request. This is SendHttp, except in tests.
using Http = std::function<absl::StatusOr<HttpResponse>(const HttpRequest&)>;

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
  absl::Time expires = absl::InfiniteFuture();
};

// Returns the credentials of the first source that is set up: the environment, the credentials
// file, credential_process, the config file, the container endpoint, IMDSv2. If that source fails,
// no later one is tried, because it would be another identity.
absl::StatusOr<Credentials> FindCredentials(const Config& config, const Http& http);

// Returns the first of these that is set: `flag`, AWS_REGION, AWS_DEFAULT_REGION, the profile's
// region, and the region of this EC2 instance.
absl::StatusOr<std::string> FindRegion(const std::string& flag, const Config& config,
                                       const Http& http);

// Caches credentials, and fetches new ones from the source before they expire. Thread-safe.
class CredentialCache {
 public:
  using Source = std::function<absl::StatusOr<Credentials>()>;

  explicit CredentialCache(Source source) : source_(std::move(source)) {}

  // Returns the current credentials. If the source fails, the cached credentials serve until they
  // expire; after that the error is Unauthenticated.
  absl::StatusOr<Credentials> Get(absl::Time now);

  // Drops the cached credentials. Call this when AWS has refused them.
  void Invalidate();

 private:
  const Source source_;
  absl::Mutex mutex_;
  std::optional<Credentials> cached_ ABSL_GUARDED_BY(mutex_);
  absl::Time refresh_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::aws
