// Connects the merge of events to the journals of the cluster's machines.
#pragma once

#include "machine/host/tls/cluster_certificates.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/merge.h"

namespace uc::events {

// Returns sources that read this machine's own journal directly, and the other machines' journals
// over the mesh. The mirror, journal, credentials and epoch must outlive the result.
EventSources ConnectToJournals(store::Mirror& mirror, const std::string& machine_id,
                               EventJournal& own, const tls::Credentials& credentials,
                               const v1::Epoch& epoch);

}  // namespace uc::events
