// The warnings and notes of a plan. They name every exception to the promise that a deploy fails no
// request and can be undone, and say what the plan leaves as it is. A warning tells of what this
// deploy does or brings: one that held equally for the committed revision is left out.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// Adds the notices for a service that changes. `interrupted` says that one of its replicas stops
// before another takes its place.
void AddChangeNotices(const ServicePlan& service, bool interrupted, const Scheduler& scheduler,
                      v1::Plan& plan);

// Warns if the plan replaces replicas whose own addresses other containers may have cached, because
// their service has had no address until now.
void AddFirstAddressNotice(const std::vector<ServicePlan>& changed, const ClusterState& observed,
                           v1::Plan& plan);

// Warns of each local path with edits that this deploy cannot deliver.
void AddWithheldFileNotices(const DesiredService& service, v1::Plan& plan);

// Adds the notices about the deployment as a whole, unavailable machines, and services that the
// plan leaves alone. `orphans` are the services that are no longer in the project's files and are
// not removed.
void AddProjectNotices(const DesiredState& desired, const std::set<std::string>& orphans,
                       const ClusterState& observed, v1::Plan& plan);

// Says what it means for a service that its replicas stop before their replacements start.
// `committed` is the service's committed spec, or null.
std::string DescribeDowntime(const v1::ServiceSpec* committed);

}  // namespace uc::plan
