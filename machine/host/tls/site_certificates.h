// Keys and certificates for the ingress's sites. The authority that signs them is separate from the
// one that daemons trust.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace uc::tls {

// A certificate chain and its private key, both in PEM. The key's own certificate comes first in
// the chain.
struct ChainAndKey {
  bool operator==(const ChainAndKey&) const = default;

  std::string chain;
  std::string key;
};

// The names, issuer, fingerprint and validity period of a certificate.
struct CertificateInfo {
  // The DNS names in lower case, without those that no site can have. A name may start with "*.".
  std::vector<std::string> hostnames;
  std::string issuer;
  // The SHA-256 of the certificate, in hex.
  std::string fingerprint;
  absl::Time not_before;
  absl::Time not_after;

  // Returns the time when a third of the validity period is left.
  absl::Time RenewalTime() const { return not_after - (not_after - not_before) / 3; }
};

// Generates the self-signed authority that IssueSiteCertificate signs with.
ChainAndKey GenerateSiteAuthority(const std::string& name, absl::Time now);

absl::StatusOr<ChainAndKey> IssueSiteCertificate(const ChainAndKey& authority,
                                                 const std::string& hostname, absl::Time now);

// Describes the first certificate in `chain`.
absl::StatusOr<CertificateInfo> DescribeCertificate(const std::string& chain);

// Returns whether the first certificate in the chain is for `hostname` and matches the key.
bool MatchesHostnameAndKey(const ChainAndKey& certificate, const std::string& hostname);

// Returns a new P-256 key in PEM, the form that the functions below take.
std::string GeneratePrivateKey();

// Returns the same key as an "EC PRIVATE KEY", which is the only form that lego reads.
absl::StatusOr<std::string> ToSec1(const std::string& key);

// Returns a certificate signing request for `hostname`, in DER.
absl::StatusOr<std::string> MakeSigningRequest(const std::string& key, const std::string& hostname);

// Each returns two numbers of 32 bytes: PublicPoint the public key's x and y, and SignEs256 the
// signature's r and s.
absl::StatusOr<std::string> PublicPoint(const std::string& key);
absl::StatusOr<std::string> SignEs256(const std::string& key, const std::string& data);

}  // namespace uc::tls
