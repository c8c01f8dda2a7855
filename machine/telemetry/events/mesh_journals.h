#pragma once

#include "machine/host/tls/certificates.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/merge.h"

namespace uc {

// This machine's own journal, and the others' over the mesh. All that it is given must outlive it.
EventSources ConnectToJournals(Mirror& mirror, const std::string& machine_id, EventJournal& own,
                               const Credentials& credentials, const v1::Epoch& epoch);

}  // namespace uc
