// The serving replicas, as the store has them, with what decides whether they can move.
#pragma once

#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/relocation.h"

namespace uc {

// Points into the view.
struct Resident {
  bool global() const { return spec->mode() == v1::ServiceSpec::MODE_GLOBAL; }

  const v1::Replica* replica;
  // The committed one, or else its own.
  const v1::ServiceSpec* spec;
  Ties ties;
};

// The routed replicas. An empty project means all.
std::vector<Resident> ListResidents(const ClusterView& view, const std::string& project = "");

// Whether it serves, has no ties, and its service wants another in its place if it goes.
bool IsReplaceable(const ClusterView& view, const v1::Replica& replica);

// Adds the replica to a relocation of its project. An empty `target_id` means any machine.
void AddToRelocation(const v1::Replica& replica, v1::Relocation::Purpose purpose,
                     const std::string& target_id, v1::Deployment& deployment);

}  // namespace uc
