// The findings about jobs and backups.
#pragma once

#include "proto/diagnosis/diagnosis.h"

namespace uc {

void DiagnoseTasks(const v1::ClusterReport& report, Diagnosis& found);

}  // namespace uc
