// Implements the calls of revision.proto, which list a project's revisions and compare two of them.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/revision.pb.h"

namespace uc::revisions {

absl::StatusOr<v1::History> GetHistory(const store::ClusterView& view,
                                       const v1::HistoryRequest& request);
absl::StatusOr<v1::RevisionDiff> DiffRevisions(const store::ClusterView& view,
                                               const v1::DiffRequest& request);

}  // namespace uc::revisions
