// Reads the keys of `x-http` that do not go into the spec unchanged.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadRedirects(const Field& field, ServiceDraft& service);
void ReadAllowedAddresses(const Field& field, ServiceDraft& service);
void ReadRateLimit(const Field& field, ServiceDraft& service);
void ReadMaxBody(const Field& field, ServiceDraft& service);
void ReadResponseHeaders(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
