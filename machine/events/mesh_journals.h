#pragma once

#include "machine/events/event_journal.h"
#include "machine/events/merge.h"
#include "machine/trust/certificates.h"

namespace uc {

// This machine's own journal, and the others' over the mesh. All that it is given must outlive it.
EventSources ConnectToJournals(Mirror& mirror, const std::string& machine_id, EventJournal& own,
                               const Credentials& credentials, const v1::Epoch& epoch);

}  // namespace uc
