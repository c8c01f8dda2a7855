// Connects the merge of events to the journals of the cluster's machines.
#pragma once

#include "machine/cluster/peers/grpc/channels.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/merge.h"

namespace uc::events {

// Returns sources that read this machine's own journal directly, and the other machines' journals
// over the mesh. The mirror, the journal and the channels must outlive the result.
EventSources ConnectToJournals(store::Mirror& mirror, const std::string& machine_id,
                               EventJournal& own, peers::Channels& channels);

}  // namespace uc::events
