// One signed request to AWS, and what its errors mean.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-aws/api/credentials.h"

namespace uc::aws {

// The status for an answer that is not a success, with the codes that aws.h lists.
absl::Status ErrorOf(const HttpResponse& response);

// Thread-safe.
class Transport {
 public:
  struct Options {
    Config config;
    std::string region;
    Http http = SendHttp;
    // Gets the number of tries so far after one that is Unavailable. It may wait, and returns
    // whether to try again. If not set, there is one try.
    std::function<bool(int)> retry;
  };

  Transport(Options options, CredentialCache::Source source)
      : options_(std::move(options)), credentials_(std::move(source)) {}

  // Signs `request`, posts it to the service, and returns the body of a success.
  absl::StatusOr<std::string> Post(const Service& service, const HttpRequest& request);

 private:
  absl::StatusOr<std::string> PostOnce(const Service& service, HttpRequest request);

  const Options options_;
  CredentialCache credentials_;
};

// For Options::retry: seven tries, within 25 s of growing, random pauses.
bool BackOff(int tries);

}  // namespace uc::aws
