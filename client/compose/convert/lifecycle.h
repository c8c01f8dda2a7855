// Reads the keys that say where a service's containers run, and how they are started and restarted.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadMode(const Field& field, ServiceDraft& service);
void ReadMachines(const Field& field, ServiceDraft& service);
void ReadConstraints(const Field& field, ServiceDraft& service);
void ReadPreferences(const Field& field, ServiceDraft& service);

void ReadDependsOn(const Field& field, ServiceDraft& service);
void ReadHealthDisable(const Field& field, ServiceDraft& service);
void ReadRestart(const Field& field, ServiceDraft& service);
void ReadRestartCondition(const Field& field, ServiceDraft& service);
void ReadPreDeploy(const Field& field, ServiceDraft& service);
void ReadPreStart(const Field& field, ServiceDraft& service);
void ReadPostStart(const Field& field, ServiceDraft& service);
void ReadPreStop(const Field& field, ServiceDraft& service);

// Makes the service a job if another service waits for it to complete, or if its mode says so.
void MakeJobIfAwaited(ServiceDraft& service);

}  // namespace uc::compose
