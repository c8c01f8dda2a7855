#pragma once

#include "machine/cluster/store/view.h"

namespace uc {

// Adds to a plan what only the project's history can tell: the services that an amendment leaves as
// they are, what going back does not restore, and which amendments a deploy overwrites.
// `deployment` has been through WithAmendments.
void ExplainRevisions(const ClusterView& view, const v1::Deployment& deployment, v1::Plan& plan);

}  // namespace uc
