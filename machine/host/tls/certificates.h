// The cluster's certificate authority. Every machine holds its key, since root on one machine is
// root on all, and so renews its own certificate without asking anyone.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "uc/v1/setup.pb.h"

namespace uc {

// All in PEM.
struct Credentials {
  std::string ca_certificate;
  std::string certificate;
  std::string key;
};

struct CertificateRequest {
  // Becomes the common name.
  std::string machine_id;
  std::string epoch_id;
  Ipv4Address address;
  absl::Time now;
  absl::Duration lifetime;
};

v1::ClusterKeys GenerateClusterKeys(const std::string& cluster_id, absl::Time now);

// A new key, and a certificate for both ends of a connection.
absl::StatusOr<Credentials> IssueCredentials(const v1::ClusterKeys& keys,
                                             const CertificateRequest& request);

// The name that a client expects of a machine's daemon.
std::string MachineTlsName(const std::string& machine_id);

// The name that a client expects of the store. With the epoch in it, no machine can mistake the
// store of another epoch for its own.
std::string StoreTlsName(const std::string& epoch_id);

}  // namespace uc
