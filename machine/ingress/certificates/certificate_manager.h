#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/host/process/folders.h"
#include "machine/ingress/certificates/acme_issuer.h"
#include "machine/ingress/certificates/certificate_cache.h"

namespace uc::certificates {

// Provides this machine's ingress with certificates. One background thread keeps the
// CertificateCache in step with the mirror, and two more run an AcmeIssuer each, so that a slow
// DNS provider delays no other order. Thread-safe.
class CertificateManager {
 public:
  // Hands the whole set of certificates and challenges to the ingress.
  using Serve = std::function<absl::Status(const routes::Certificates&)>;

  // `serve` is called before the constructor returns, whenever the set changes, and again after it
  // has failed. The calls never overlap, and must not call the manager.
  CertificateManager(store::Mirror& mirror, const std::string& machine_id, process::Folders folders,
                     SecureHostnames hostnames, Serve serve);

  // Sets the hostnames that need certificates. Returns once each has a certificate, which at first
  // may come from the cluster's own authority.
  void SetHostnames(SecureHostnames hostnames);

  // Adds the state of the certificates that are served, and the root, to `response`.
  void Describe(v1::InspectIngressResponse& response);

 private:
  // Returns how long the result holds, or how long to wait after a failure.
  absl::Duration RefreshCache();
  absl::Duration RunIssuer(AcmeIssuer& issuer, const Cancellation& stopping);

  store::Mirror& mirror_;
  const Serve serve_;
  AcmeIssuer http_issuer_;
  AcmeIssuer dns_issuer_;
  absl::Mutex mutex_;
  CertificateCache cache_ ABSL_GUARDED_BY(mutex_);
  SecureHostnames hostnames_ ABSL_GUARDED_BY(mutex_);
  // What `serve_` took last. Not set if that call failed.
  std::optional<routes::Certificates> served_ ABSL_GUARDED_BY(mutex_);
  // The description of the last set that `serve_` has accepted.
  v1::InspectIngressResponse description_ ABSL_GUARDED_BY(mutex_);
  Worker cache_worker_;
  Worker http_worker_;
  Worker dns_worker_;
  store::Mirror::Subscription changes_;
};

}  // namespace uc::certificates
