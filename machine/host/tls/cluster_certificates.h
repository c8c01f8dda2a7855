// The cluster's certificate authority. Every machine holds the authority's key, since root on one
// machine is root on all. So each machine renews its own certificate without asking another.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "uc/v1/setup.pb.h"

namespace uc::tls {

// What a machine needs for mutual TLS. All fields are in PEM.
struct Credentials {
  std::string ca_certificate;
  std::string certificate;
  std::string key;
};

// Describes the machine certificate that IssueCredentials is to make.
struct CertificateRequest {
  // The machine's id, which becomes the certificate's common name.
  std::string machine_id;
  std::string epoch_id;
  Ipv4Address address;
  absl::Time now;
  absl::Duration lifetime;
};

// Generates a new cluster's certificate authority, and the key that seals values in the store.
v1::ClusterKeys GenerateClusterKeys(const std::string& cluster_id, absl::Time now);

// Issues a new key, and a certificate that serves both a client and a server.
absl::StatusOr<Credentials> IssueCredentials(const v1::ClusterKeys& keys,
                                             const CertificateRequest& request);

// Returns the TLS name that a client expects of a machine's daemon.
std::string MachineTlsName(const std::string& machine_id);

// Returns the TLS name that a client expects of the store. The name includes the epoch, so no
// machine can mistake the store of another epoch for its own.
std::string StoreTlsName(const std::string& epoch_id);

}  // namespace uc::tls
