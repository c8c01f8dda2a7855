// A container's variables. No message shows any of their values.
#pragma once

#include "client/compose/service.h"

namespace uc::compose {

void ReadEnvironment(const Field& field, ServiceDraft& service);

// Comes after ReadEnvironment, whose variables win and may be used in the files.
void ReadEnvFiles(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
