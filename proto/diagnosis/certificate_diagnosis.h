// The part of Diagnose that looks at the sites' certificates.
#pragma once

#include "proto/diagnosis/diagnosis.h"

namespace uc {

// Adds the findings about certificates. One that serves several sites is reported once.
void DiagnoseCertificates(const v1::ClusterReport& report, Diagnosis& found);

}  // namespace uc
