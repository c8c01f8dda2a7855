// Lists the services that meet on networks, for the checks of their names and addresses.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "uc/v1/spec.pb.h"

namespace uc::admission {

// A service with one of its specs, which points into the view or the deployment.
struct NetworkMember {
  // Returns the service's name as commands take it, such as "web.shop".
  std::string Name() const { return spec->name() + "." + project; }

  std::string project;
  const v1::ServiceSpec* spec = nullptr;
  // Empty if the service has no network of the cluster, as on the host's network.
  std::set<std::string> networks;
  // Whether the spec comes from the deployment.
  bool deployed = false;
};

// Returns the project's committed services.
std::vector<NetworkMember> CommittedMembers(const store::ClusterView& view,
                                            const std::string& project);

// Returns the services that the deployment's project has once the deployment is committed.
std::vector<NetworkMember> MembersAfter(const store::ClusterView& view,
                                        const v1::Deployment& deployment);

// Returns the services of all projects but `project`. A service that an open rollout changes is
// listed with both of its specs.
std::vector<NetworkMember> MembersOfOtherProjects(const store::ClusterView& view,
                                                  const std::string& project);

}  // namespace uc::admission
