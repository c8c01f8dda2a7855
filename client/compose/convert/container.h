// Reads the keys for a container's image, limits and privileges.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadImage(const Field& field, ServiceDraft& service);
void ReadPullPolicy(const Field& field, ServiceDraft& service);
void ReadLabels(const Field& field, ServiceDraft& service);

void ReadCpus(const Field& field, ServiceDraft& service);
void ReadReservedCpus(const Field& field, ServiceDraft& service);
void ReadUlimits(const Field& field, ServiceDraft& service);
void ReadBlockIo(const Field& field, ServiceDraft& service);

void ReadSecurityOptions(const Field& field, ServiceDraft& service);
void ReadDevices(const Field& field, ServiceDraft& service);
void ReadDeviceRequests(const Field& field, ServiceDraft& service);
void ReadGpus(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
