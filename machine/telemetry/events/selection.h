// Which events a reader wants.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "machine/telemetry/events/cursor.h"
#include "uc/v1/event.pb.h"

namespace uc {

// Checks it, and puts the ids of machines in the place of their names. A machine that has been
// removed is known for as long as the cluster's journal tells of it.
absl::StatusOr<v1::EventSelector> ResolveSelector(const ClusterView& view,
                                                  v1::EventSelector selector);

absl::StatusOr<Cursor> ResolveStart(const ClusterView& view, const v1::EventStart& start,
                                    absl::Time now);

// These take a selector that is resolved.
bool Selects(const v1::EventSelector& selector, const v1::Event& event);
// Whether the machine's own journal may have a match.
bool SelectsFrom(const v1::EventSelector& selector, const std::string& machine_id);

}  // namespace uc
