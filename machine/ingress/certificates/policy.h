// The policy that decides where a hostname's certificate comes from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/host/tls/site_certificates.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

// What a site says about its certificate.
struct SecureSite {
  bool operator==(const SecureSite&) const = default;

  // Whether ACME may supply the certificate.
  bool acme = true;
  // The certificate in the files that the site's snippet names. Empty if it names none.
  tls::ChainAndKey own;
};

// The hostnames that need certificates. A snippet's hostname may be a wildcard.
using SecureHostnames = std::map<std::string, SecureSite>;

// An InvalidArgument error names the bad setting by its flag and by its Caddyfile option.
absl::Status ValidateAcme(const v1::AcmeSettings& acme);

// Returns the URL of the hostname's ACME directory. Empty means the cluster's own authority.
std::string DirectoryFor(const std::string& hostname, const v1::AcmeSettings& acme);

bool IsLetsEncrypt(const std::string& directory);

// Returns the wildcard that covers `hostname`: "*.example.com" for "a.example.com" and for itself.
std::string WildcardOver(const std::string& hostname);

// Returns the names of the orders whose certificates are valid for `hostname`, whether or not
// anyone orders them. An order's name is the id of its CertificateRecord. It is a hostname, for the
// HTTP challenge, or *.DOMAIN, for the DNS challenge and a certificate that covers DOMAIN too.
std::vector<std::string> OrdersCovering(const std::string& hostname);

// Returns the name of the order that is to supply the site's certificate. Empty means none.
std::string OrderFor(const std::string& hostname, const SecureSite& site,
                     const v1::AcmeSettings& acme, const v1::DnsChallenge& dns);

inline bool IsWildcard(const std::string& name) { return name.starts_with("*."); }

}  // namespace uc::certificates
