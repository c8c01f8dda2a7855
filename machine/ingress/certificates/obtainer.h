#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/certificates/acme.h"
#include "machine/ingress/certificates/policy.h"

namespace uc {

// One machine's part in filling the store with certificates. Every machine with an ingress has one.
// Whichever first writes its id into a hostname's record asks the authority, and the others wait
// until it has an answer, has lost its lease, or is out of time. Not thread-safe.
class Obtainer {
 public:
  struct Options {
    std::string machine_id;
    std::function<absl::Time()> now = absl::Now;
    // Returns once the ingresses serve a challenge that is in the store, or have had time to.
    std::function<void(const std::string& token, const Cancellation&)> await_served;
  };

  Obtainer(Mirror& mirror, Options options) : mirror_(mirror), options_(std::move(options)) {}

  // Makes the cluster's keys if it has none, obtains or renews one certificate if any is due, and
  // deletes what has expired. Returns how long until there is more to do, unless the store changes.
  // The failure of an attempt is no error: it goes into the record.
  absl::StatusOr<absl::Duration> Work(const SecureHostnames& hostnames,
                                      const Cancellation& stopping);

 private:
  absl::Status MakeKeys();
  absl::Time DueAt(const ClusterView& view, const std::string& hostname) const;
  absl::Status Attempt(const std::string& hostname, const Cancellation& stopping);
  // Aborted if another machine has taken the record over.
  absl::Status Amend(const std::string& hostname,
                     const std::function<void(v1::CertificateRecord&)>& change);
  absl::Status Prune(const SecureHostnames& hostnames);

  Mirror& mirror_;
  const Options options_;
};

// Asks each live machine's ingress for the challenge, for a few seconds at most.
void AwaitChallengeEverywhere(const Mirror& mirror, const std::string& token,
                              const Cancellation& stopping);

}  // namespace uc
