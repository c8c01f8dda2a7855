// Finds the revisions that the store keeps for a project, and their specs. A revision is a
// committed rollout that is not a relocation.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc::revisions {

// One revision of a project. It points into a view, and is valid only while that view is unchanged.
struct KeptRevision {
  uint64_t number() const { return state->revision(); }
  // Returns whether the revision created, updated or removed the service.
  bool Changed(const std::string& service) const;

  const v1::ProjectRecord* state;
  // The rollout that made the revision. It is an empty record, never null, if the store no longer
  // has it.
  const v1::RolloutRecord* rollout;
};

// Returns how many revisions a project keeps, including the current one.
uint32_t RevisionsToKeep(const store::ClusterView& view);

// Returns whether the rollout only moves replicas.
bool IsRelocation(const v1::RolloutRecord& rollout);
// Returns whether the rollout was committed and is not a relocation.
bool IsRevision(const v1::RolloutRecord& rollout);

// Returns the rollouts whose change of some service is neither committed nor undone.
std::set<const v1::RolloutRecord*> UnsettledRollouts(const store::ClusterView& view,
                                                     const std::string& project);

// Returns the projects of which the store keeps any spec, even if none is committed.
std::set<std::string> ProjectsWithSpecs(const store::ClusterView& view);

// Returns the states of the project that its replicas may be in: the committed one, and the targets
// of its open and unsettled rollouts.
std::vector<const v1::ProjectRecord*> StatesInUse(const store::ClusterView& view,
                                                  const std::string& project);

// Returns the project's revisions, oldest first, so the last is the current one. Empty if nothing
// has been committed.
std::vector<KeptRevision> KeptRevisions(const store::ClusterView& view, const std::string& project);

// Returns the revision with that number. NotFound lists the numbers that are kept.
absl::StatusOr<KeptRevision> FindRevision(const std::vector<KeptRevision>& kept,
                                          const std::string& project, uint64_t number);

// Returns the number of the revision that last changed or removed the service. Zero if none is
// known.
uint64_t LastChange(const std::vector<KeptRevision>& kept, const std::string& service);

// Returns the service's spec in that state of the project, or null if the state lacks the service.
const v1::ServiceSpec* SpecIn(const store::ClusterView& view, const std::string& project,
                              const v1::ProjectRecord& state, const std::string& service);

// Returns whether two specs have the same effect. Null stands for no service.
bool SameSpec(const v1::ServiceSpec* a, const v1::ServiceSpec* b);

// Returns a phrase such as "revision 7 (scale, by dev@laptop)".
std::string DescribeRevision(const KeptRevision& revision);

}  // namespace uc::revisions
