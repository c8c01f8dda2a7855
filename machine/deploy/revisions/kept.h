// Which of a project's rollouts are its revisions, and what those hold.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Points into a view.
struct KeptRevision {
  uint64_t number() const { return state->revision(); }
  // Whether it created, updated or removed the service.
  bool Changed(const std::string& service) const;

  const v1::ProjectRecord* state;
  // Empty if its record is gone.
  const v1::RolloutRecord* rollout;
};

// How many a project keeps, the current one included.
uint32_t RevisionsToKeep(const ClusterView& view);

// Whether it only moves replicas; and whether it did more, and was committed.
bool IsRelocation(const v1::RolloutRecord& rollout);
bool IsRevision(const v1::RolloutRecord& rollout);

// Those whose change of some service is neither committed nor undone. See ClusterView::Unsettled.
std::set<const v1::RolloutRecord*> UnsettledRollouts(const ClusterView& view,
                                                     const std::string& project);

// Oldest first, so the last is the current one. None if nothing has been committed.
std::vector<KeptRevision> KeptRevisions(const ClusterView& view, const std::string& project);

// NotFound lists the numbers that there are.
absl::StatusOr<KeptRevision> FindRevision(const std::vector<KeptRevision>& kept,
                                          const std::string& project, uint64_t number);

// The revision that last changed the service, or its removal. Zero if none is known.
uint64_t LastChange(const std::vector<KeptRevision>& kept, const std::string& service);

// Null if that state of the project lacks the service.
const v1::ServiceSpec* SpecIn(const ClusterView& view, const std::string& project,
                              const v1::ProjectRecord& state, const std::string& service);

// Whether two specs are the same in effect. Null stands for no service.
bool SameSpec(const v1::ServiceSpec* a, const v1::ServiceSpec* b);

// Such as "revision 7 (scale, by dev@laptop)".
std::string DescribeRevision(const KeptRevision& revision);

}  // namespace uc
