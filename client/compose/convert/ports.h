// Reads the keys that say what a service publishes.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadPorts(const Field& field, ServiceDraft& service);
void ReadExtendedPorts(const Field& field, ServiceDraft& service);
void ReadExposedPorts(const Field& field, ServiceDraft& service);
void ReadCaddy(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
