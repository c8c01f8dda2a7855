// Checks and stores the settings and the added certificates of the cluster's ingress.
#pragma once

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/ingress.pb.h"

namespace uc::daemon {

// Each implements the call of the same name in ingress.proto. The caller should have synced the
// mirror.
absl::StatusOr<v1::ConfigureIngressResponse> ConfigureIngress(
    const store::Mirror& mirror, peers::Peers& peers, const v1::ConfigureIngressRequest& request,
    const Cancellation& cancellation);
absl::StatusOr<v1::AddedCertificate> AddCertificate(const store::Mirror& mirror,
                                                    const v1::AddCertificateRequest& request);
v1::ListCertificatesResponse ListCertificates(const store::Mirror& mirror);
absl::StatusOr<v1::AddedCertificate> RemoveCertificate(const store::Mirror& mirror,
                                                       const v1::RemoveCertificateRequest& request);

}  // namespace uc::daemon
