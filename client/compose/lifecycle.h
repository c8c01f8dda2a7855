// How a service's containers are started, replaced and stopped.
#pragma once

#include <vector>

#include "client/compose/service.h"

namespace uc::compose {

void ReadDependsOn(const Field& field, ServiceDraft& service);
void ReadUpdateConfig(const Field& field, ServiceDraft& service);
void ReadRollbackConfig(const Field& field, ServiceDraft& service);
void ReadRestart(const Field& field, ServiceDraft& service);
void ReadRestartPolicy(const Field& field, ServiceDraft& service);
void ReadStopSignal(const Field& field, ServiceDraft& service);
void ReadStopGracePeriod(const Field& field, ServiceDraft& service);
void ReadPreDeploy(const Field& field, ServiceDraft& service);

// Makes a job of each service that another waits for to complete.
void MarkJobs(const Node& root, std::vector<v1::ServiceSpec>& specs, Diagnostics& diagnostics);

}  // namespace uc::compose
