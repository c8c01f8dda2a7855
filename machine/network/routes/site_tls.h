// What the ingress needs for its TLS handshakes, and for the ACME challenges that obtain it.
#pragma once

#include <map>
#include <set>
#include <string>

namespace uc::routes {

struct Certificates {
  bool operator==(const Certificates&) const = default;

  // The chain and then the key, in PEM, by hostname. A hostname may start with "*.".
  std::map<std::string, std::string> by_hostname;
  // The answer to each open HTTP challenge, by its token.
  std::map<std::string, std::string> challenges;
};

// The certificates that a site accepts from its visitors.
struct ClientAuth {
  bool operator==(const ClientAuth&) const = default;

  // If false, a visitor may also come with no certificate.
  bool required = true;
  // The authorities that a visitor's certificate must chain to, in PEM.
  std::string authorities;
  // If not empty, the SHA-256 in hex of the only certificates that are accepted.
  std::set<std::string> fingerprints;
};

}  // namespace uc::routes
