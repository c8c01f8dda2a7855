// The console's side of a change that starts from stored specs, as `uc service update`, `uc scale`
// and `uc rollback` make.
#pragma once

#include "client/revisions.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Returns options that show the plan, ask for confirmation and show the rollout's progress.
// `command` is recorded in the revision's author.
ChangeOptions ChangeOptionsOf(Session& session, const std::string& command, bool pull = false);

// Prints how the change ended, and returns the code to exit with.
ExitCode ShowReport(Session& session, const ChangeReport& report);

}  // namespace uc::cli
