// Certificates for the ingress's sites. Their authority is not the one that daemons trust.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace uc {

// In PEM. A site's own certificate comes first in its chain.
struct KeyedChain {
  std::string chain;
  std::string key;
};

struct CertificateFacts {
  std::string issuer;
  // SHA-256, in hex.
  std::string fingerprint;
  absl::Time begins;
  absl::Time ends;

  absl::Time RenewalTime() const { return ends - (ends - begins) / 3; }
};

KeyedChain GenerateSiteAuthority(const std::string& name, absl::Time now);

absl::StatusOr<KeyedChain> IssueSiteCertificate(const KeyedChain& authority,
                                                const std::string& hostname, absl::Time now);

// Of the first certificate.
absl::StatusOr<CertificateFacts> DescribeCertificate(const std::string& chain);

// Whether the first certificate is for that hostname and that key.
bool Certifies(const KeyedChain& certificate, const std::string& hostname);

// A P-256 key in PEM, as the functions below take it.
std::string GeneratePrivateKey();

// In DER.
absl::StatusOr<std::string> MakeSigningRequest(const std::string& key, const std::string& hostname);

// Both are two numbers of 32 bytes: the public key's x and y, and an ES256 signature's r and s.
absl::StatusOr<std::string> PublicPoint(const std::string& key);
absl::StatusOr<std::string> SignEs256(const std::string& key, const std::string& data);

}  // namespace uc
