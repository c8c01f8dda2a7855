#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/certificates/internal_issuer.h"
#include "machine/ingress/certificates/lego.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/ingress/certificates/stored_certificates.h"
#include "machine/network/routes/site_tls.h"
#include "uc/v1/query.pb.h"

namespace uc::certificates {

// Chooses the certificate that this machine's ingress serves for each hostname. That is the first
// that it has of these: its snippet's own, an added one, one from ACME, and one from the cluster's
// own authority. Not thread-safe.
class CertificateCache {
 public:
  // The longest time for which a selection holds.
  static constexpr absl::Duration kRefreshInterval = absl::Hours(1);

  struct Selection {
    routes::Certificates served;
    // Only the certificates and the root are set.
    v1::InspectIngressResponse description;
    // The time by which Refresh must be called again, even if the store does not change.
    absl::Time valid_until;
  };

  // `file` is where the certificates from the cluster's own authority are kept.
  CertificateCache(std::string file, Lego lego)
      : internal_(std::move(file)), lego_(std::move(lego)) {}

  // Returns what to serve now, from the mirror, which needs no quorum. It parses only what is new.
  Selection Refresh(const store::Mirror& mirror, const SecureHostnames& hostnames, absl::Time now);

 private:
  using Entry = v1::InspectIngressResponse::Certificate;

  // Each fills in the entry of the hostname that it names, and returns the certificate to serve.
  std::optional<Certificate> Choose(const StoredCertificates& stored, const SecureSite& site,
                                    absl::Time now, Entry& entry);
  std::optional<Certificate> ChooseAutomatic(const StoredCertificates& stored,
                                             const std::string& order, absl::Time now,
                                             Entry& entry);

  const absl::StatusOr<Certificate>& CheckOwn(const std::string& hostname,
                                              const tls::ChainAndKey& files);
  std::string ProblemOf(const StoredCertificates& stored, const std::string& order, absl::Time now);

  ChainParser parser_;
  InternalIssuer internal_;
  const Lego lego_;
  bool has_lego_ = false;
  // Each snippet's files, and the result of checking them, by hostname.
  std::map<std::string, std::pair<tls::ChainAndKey, absl::StatusOr<Certificate>>> own_;
};

}  // namespace uc::certificates
