// The readers of a job's `triggers` and a service's `x-backup`.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadTriggers(const Field& field, ServiceDraft& service);
void ReadBackup(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
