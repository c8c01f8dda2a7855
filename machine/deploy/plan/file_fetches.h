// Decides which blobs a machine gets before a rollout changes anything.
#pragma once

#include <string>
#include <vector>

#include "machine/deploy/plan/cluster_state.h"
#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Returns the files, among those of the service that are blobs, that a new container on the machine
// needs: read-only files, the seed of a volume that the machine lacks, and edited files. A volume
// that is there and gets no edit needs none, so it does not matter if its blobs are lost.
std::vector<const v1::ProjectFiles*> FilesToFetch(const DesiredService& service,
                                                  const std::string& machine_id,
                                                  const ClusterState& observed);

// Returns a key that is the same for files that one fetch can serve.
std::string FetchKeyOf(const v1::ProjectFiles& files);

}  // namespace uc::plan
