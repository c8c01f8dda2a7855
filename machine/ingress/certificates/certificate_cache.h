#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/site_certificates.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/network/routes/site_tls.h"
#include "uc/v1/query.pb.h"

namespace uc::certificates {

// Holds what this machine's ingress serves: each hostname's chain and key, and the open ACME
// challenges. A hostname with no certificate in the store gets one that is issued locally by the
// cluster's own authority. Not thread-safe.
class CertificateCache {
 public:
  // Returns what to serve now, from the mirror, which needs no quorum. Call it at least daily, so
  // that the locally issued certificates are renewed.
  routes::Certificates Refresh(const store::Mirror& mirror, const SecureHostnames& hostnames,
                               absl::Time now);

  // Adds the certificates and the root to `response`, as of the last Refresh.
  void Describe(v1::InspectIngressResponse& response) const { response.MergeFrom(description_); }

 private:
  struct Certificate {
    tls::ChainAndKey pem;
    tls::CertificateInfo facts;
  };

  absl::StatusOr<Certificate> InternalCertificate(const tls::ChainAndKey& root,
                                                  const std::string& hostname, absl::Time now);

  // The certificates from the cluster's own authority, by hostname.
  std::map<std::string, Certificate> internal_certificates_;
  v1::InspectIngressResponse description_;
};

}  // namespace uc::certificates
