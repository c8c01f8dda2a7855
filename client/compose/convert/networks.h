// Reads the keys that say what a service can reach, and under which names it is found.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadNetworkMode(const Field& field, ServiceDraft& service);
void ReadNetworks(const Field& field, ServiceDraft& service);
void ReadEndpointMode(const Field& field, ServiceDraft& service);
void ReadExtraHosts(const Field& field, ServiceDraft& service);
void ReadAlias(const Field& field, ServiceDraft& service);
void ReadHostname(const Field& field, ServiceDraft& service);

// Adds the aliases that other services' `links` give to this service.
void AddLinkAliases(ServiceDraft& service);

}  // namespace uc::compose
