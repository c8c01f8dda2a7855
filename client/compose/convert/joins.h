// Reads the keys by which a service reaches into other containers of its host.
#pragma once

#include <string>

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

// Returns the spec's form of a `network_mode`, `pid` or `ipc`, in which a container of the project
// is named by its service. Reports a container that is not the project's, and returns nothing then.
std::string NamespaceMode(const Field& field, const ServiceDraft& service);

// An item of `volumes_from`.
struct VolumeSource {
  // Empty if the item names no service of the project.
  std::string service;
  bool read_only = false;
};

// Parses SERVICE[:MODE] or container:NAME[:MODE], and reports a container that is not the
// project's.
VolumeSource ReadVolumeSource(const Field& item, const ServiceDraft& service);

void ReadIpc(const Field& field, ServiceDraft& service);
void ReadPid(const Field& field, ServiceDraft& service);
void ReadContainerName(const Field& field, ServiceDraft& service);
void ReadApiSocket(const Field& field, ServiceDraft& service);

}  // namespace uc::compose
