// Adds to a plan what only the project's history can tell.
#pragma once

#include "machine/cluster/store/view.h"

namespace uc::revisions {

// Adds the services that an amendment leaves unchanged, each service's base revision, and notices
// about what a rollback does not restore and which amendments a deploy overwrites. `deployment`
// must have been through WithAmendments.
void ExplainRevisions(const store::ClusterView& view, const v1::Deployment& deployment,
                      v1::Plan& plan);

// Records in `target` the warnings about the deployment's files, so that the next deploy does not
// repeat them. A deployment that comes from no files, such as an update, keeps the earlier ones.
void RememberWarnings(const v1::Deployment& deployment, v1::ProjectRecord& target);

}  // namespace uc::revisions
