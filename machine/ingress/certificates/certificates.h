#pragma once

#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/ingress/certificates/obtainer.h"
#include "machine/ingress/certificates/shelf.h"

namespace uc {

// Provides this machine's ingress with certificates. One background thread keeps the
// CertificateCache in step with the mirror, and another runs the AcmeIssuer. Thread-safe.
class Certificates {
 public:
  Certificates(Mirror& mirror, const std::string& machine_id, Shelf shelf,
               SecureHostnames hostnames);

  // Sets the hostnames that need certificates. Returns once each has a certificate, which at first
  // may come from the cluster's own authority.
  void SetHostnames(SecureHostnames hostnames);

  // Adds the state of the certificates to `response`.
  void Describe(v1::InspectIngressResponse& response);

 private:
  absl::Duration Stock();
  absl::Duration Obtain(const Cancellation& stopping);

  Mirror& mirror_;
  Obtainer obtainer_;
  absl::Mutex mutex_;
  Shelf shelf_ ABSL_GUARDED_BY(mutex_);
  SecureHostnames hostnames_ ABSL_GUARDED_BY(mutex_);
  Worker stocking_;
  Worker obtaining_;
  Mirror::Subscription changes_;
};

}  // namespace uc
