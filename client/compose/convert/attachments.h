// Reads what a service is known by on each of its networks, and what it calls others there.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadExternalLinks(const Field& field, ServiceDraft& service);

// Fills in the spec's `attachments`. Call it once the spec has all of its aliases.
void AddAttachments(ServiceDraft& service);

}  // namespace uc::compose
