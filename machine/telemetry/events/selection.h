// Decides which events a reader gets, and where it starts.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "machine/telemetry/events/cursor.h"
#include "uc/v1/event.pb.h"

namespace uc::events {

// Validates the selector, and replaces the names of machines with their ids. A removed machine can
// be named for as long as the cluster journal mentions it.
absl::StatusOr<v1::EventSelector> ResolveSelector(const store::ClusterView& view,
                                                  v1::EventSelector selector);

// Returns the cursor at which a reader starts. Unavailable if the mirror has not been filled yet.
absl::StatusOr<Cursor> ResolveStart(const store::ClusterView& view, const v1::EventStart& start,
                                    absl::Time now);

// Returns whether the event matches the selector, which must be resolved.
bool Selects(const v1::EventSelector& selector, const v1::Event& event);
// Returns whether the machine's own journal may have a match for the resolved selector.
bool SelectsFromMachine(const v1::EventSelector& selector, const std::string& machine_id);

}  // namespace uc::events
