#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadVolumes(const Field& field, ServiceDraft& service);
void ReadVolumesFrom(const Field& field, ServiceDraft& service);
void ReadTmpfs(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
