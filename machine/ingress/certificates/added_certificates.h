// Implements the calls of ingress.proto for the certificates that users add. Each function takes
// the hostnames of the cluster's HTTPS sites, to say which of them a certificate serves.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

absl::StatusOr<v1::AddedCertificate> AddCertificate(const store::Mirror& mirror,
                                                    const v1::AddCertificateRequest& request,
                                                    const std::set<std::string>& sites,
                                                    absl::Time now);

v1::ListCertificatesResponse ListCertificates(const store::Mirror& mirror,
                                              const std::set<std::string>& sites, absl::Time now);

// Returns the certificate as it was before its removal.
absl::StatusOr<v1::AddedCertificate> RemoveCertificate(const store::Mirror& mirror,
                                                       const std::string& name,
                                                       const std::set<std::string>& sites,
                                                       absl::Time now);

}  // namespace uc::certificates
