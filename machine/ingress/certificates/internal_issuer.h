#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/ingress/certificates/policy.h"
#include "machine/ingress/certificates/stored_certificates.h"

namespace uc::certificates {

// Issues this machine's certificates from the cluster's own authority. It keeps them in a file, so
// that a restart of the daemon changes nothing that the ingress serves. Not thread-safe.
class InternalIssuer {
 public:
  // Loads the file. If it is missing or damaged, the certificates are issued again.
  explicit InternalIssuer(std::string path);

  // Returns the hostname's certificate, which is issued first if it is missing or due for renewal.
  absl::StatusOr<Certificate> Get(const tls::ChainAndKey& root, const std::string& hostname,
                                  absl::Time now);

  // If a certificate was issued since the last call, writes those of `hostnames` to the file and
  // forgets the others.
  absl::Status Save(const SecureHostnames& hostnames);

 private:
  const std::string path_;
  // The certificate of the authority that has issued `issued_`.
  std::string root_;
  std::map<std::string, Certificate> issued_;
  bool unsaved_ = false;
};

}  // namespace uc::certificates
