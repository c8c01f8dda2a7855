// Shows certificates, for `uc ingress certs` and `uc cert ls`.
#pragma once

#include <vector>

#include "absl/time/time.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/table.h"
#include "uc/v1/ingress.pb.h"
#include "uc/v1/query.pb.h"

namespace uc::cli {

struct CertificateList {
  Json json = Json::array();
  Table rows;
};

// Lists each site's certificate, and then those of `added` that serve no site.
CertificateList ListOfCertificates(const v1::InspectIngressResponse& ingress,
                                   const std::vector<v1::AddedCertificate>& added, absl::Time now);

}  // namespace uc::cli
