#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/site_certificates.h"
#include "machine/ingress/certificates/policy.h"
#include "uc/v1/query.pb.h"

namespace uc::certificates {

// Maintains the files that this machine's Caddy serves: each hostname's chain and key, and the open
// ACME challenges. A hostname with no certificate in the store gets one that is issued locally by
// the cluster's own authority. Not thread-safe.
class CertificateCache {
 public:
  CertificateCache(std::string certificate_folder, std::string challenge_folder)
      : certificates_{std::move(certificate_folder)}, challenges_{std::move(challenge_folder)} {}

  // Brings the files up to date with the mirror, which needs no quorum. Call it at least daily, so
  // that the locally issued certificates are renewed.
  absl::Status Refresh(const store::Mirror& mirror, const SecureHostnames& hostnames,
                       absl::Time now);

  // Adds the certificates and the root to `response`, as of the last Refresh.
  void Describe(v1::InspectIngressResponse& response) const { response.MergeFrom(description_); }

 private:
  struct Folder {
    // Makes the folder contain exactly the files in `wanted`.
    absl::Status SetFiles(const std::map<std::string, std::string>& wanted);

    std::string path;
    std::map<std::string, std::string> files;
  };

  struct Certificate {
    tls::ChainAndKey pem;
    tls::CertificateInfo facts;
  };

  absl::StatusOr<Certificate> InternalCertificate(const tls::ChainAndKey& root,
                                                  const std::string& hostname, absl::Time now);

  Folder certificates_;
  Folder challenges_;
  // The certificates from the cluster's own authority, by hostname.
  std::map<std::string, Certificate> internal_certificates_;
  v1::InspectIngressResponse description_;
};

}  // namespace uc::certificates
