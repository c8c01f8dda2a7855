#pragma once

#include "client/compose/service.h"

namespace uc::compose {

// Compose's `ports`, short and long, with ranges: TCP and UDP only.
void ReadPorts(const Field& field, ServiceDraft& service);

// `x-ports`, in the syntax of ParsePort.
void ReadExtendedPorts(const Field& field, ServiceDraft& service);

// `x-caddy`: a snippet, or the path of one.
void ReadCaddy(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
