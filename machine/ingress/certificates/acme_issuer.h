#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/certificates/acme.h"
#include "machine/ingress/certificates/lego.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/ingress/certificates/stored_certificates.h"

namespace uc::certificates {

// Obtains certificates with ACME and puts them into the store. Every machine with an ingress has an
// issuer. The first machine to write its id into an order's record asks the authority, and the
// others wait until that machine has a result, loses its lease or runs out of time. Not
// thread-safe.
class AcmeIssuer {
 public:
  struct Options {
    std::string machine_id;
    std::function<absl::Time()> now = absl::Now;
    // Waits until the ingresses serve a challenge that is in the store, or until they have had
    // enough time.
    std::function<void(const std::string& token, const Cancellation&)> await_served;
    // If this is set, the issuer orders only wildcards, with lego. Otherwise it orders all else.
    std::optional<Lego> lego;
  };

  AcmeIssuer(store::Mirror& mirror, Options options)
      : mirror_(mirror), options_(std::move(options)) {}

  // Creates the cluster's ingress keys if there are none, obtains or renews one certificate if any
  // is due, and deletes expired certificates. Returns how long to wait before the next call, unless
  // the store changes. A failed attempt is not an error: it is written into the hostname's record.
  absl::StatusOr<absl::Duration> Reconcile(const SecureHostnames& hostnames,
                                           const Cancellation& stopping);

 private:
  absl::Status EnsureKeys();
  // Returns this issuer's orders, each with the time from which its certificate is needed.
  std::map<std::string, absl::Time> ListOrders(const StoredCertificates& stored,
                                               const SecureHostnames& hostnames);
  absl::Time DueAt(const store::ClusterView& view, const std::string& name,
                   absl::Time needed_at) const;
  // `seen` is the order's record as it was when `needed_at` was worked out.
  absl::Status Attempt(const std::string& name, const v1::CertificateRecord& seen,
                       absl::Time needed_at, const Cancellation& stopping);
  // Applies `change` to the order's record and the account's. Returns Aborted if another machine
  // has taken over.
  absl::Status UpdateRecord(
      const std::string& name,
      const std::function<void(v1::CertificateRecord&, v1::CertificateRecord& account)>& change);
  absl::Status Prune(const StoredCertificates& stored,
                     const std::map<std::string, absl::Time>& orders);

  store::Mirror& mirror_;
  const Options options_;
  ChainParser parser_;
};

// Polls each live machine's ingress until it serves the challenge, for ten seconds at most.
void AwaitChallengeEverywhere(const store::Mirror& mirror, const std::string& token,
                              const Cancellation& stopping);

}  // namespace uc::certificates
