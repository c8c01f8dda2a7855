// Sends signed requests to AWS, and translates its errors.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-aws/api/credentials.h"

namespace uc::aws {

// Returns the status for a response that is not a success, with the codes that aws.h lists.
absl::Status ErrorOf(const HttpResponse& response);

// Signs requests with cached credentials, sends them to a service's endpoint, and retries transient
// failures as its options say. Thread-safe.
class Transport {
 public:
  struct Options {
    Config config;
    std::string region;
    Http http = SendHttp;
    // Called after a try that is Unavailable, with the number of tries so far. It may wait, and
    // returns whether to try again. If it is not set, each request is tried once.
    std::function<bool(int)> retry;
  };

  Transport(Options options, CredentialCache::Source source)
      : options_(std::move(options)), credentials_(std::move(source)) {}

  // Signs `request`, posts it to the service, and returns the body of a successful response.
  absl::StatusOr<std::string> Post(const Service& service, const HttpRequest& request);

 private:
  absl::StatusOr<std::string> PostOnce(const Service& service, HttpRequest request);

  const Options options_;
  CredentialCache credentials_;
};

// A function for Options::retry. It allows seven tries, with growing, random pauses of about 25 s
// at most in all.
bool RetryWithBackoff(int tries);

}  // namespace uc::aws
