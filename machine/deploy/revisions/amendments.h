// Amendments, which are changes that start from the specs that the cluster keeps. A patch updates a
// service, and a reversion rolls back to an earlier revision.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc::revisions {

// Turns the deployment's patches or its reversion into entries of `services` and `remove`, and
// fills in the revision that a reversion goes to. A service that would stay the same is left out. A
// patched spec keeps its values of secrets, except those that the patch sets. A spec from an
// earlier revision gets the present values, unless `old_secrets` is set. FailedPrecondition if a
// service has changed since the base revision.
absl::StatusOr<v1::Deployment> WithAmendments(const store::ClusterView& view,
                                              v1::Deployment deployment);

// Updates `target.amended` for the services that the plan changes. An amendment marks them with its
// command, and any other deployment clears the mark.
void MarkAmended(const v1::Deployment& deployment, const v1::Plan& plan, v1::ProjectRecord& target);

}  // namespace uc::revisions
