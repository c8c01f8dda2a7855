// What `service update`, `scale` and `rollback` share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/revisions.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {

// Options that show the plan, ask, and show the rollout, as the session's flags say.
ChangeOptions ChangeOptionsOf(Session& session, const std::string& command, bool pull = false);

// Prints how it ended.
ExitCode ShowReport(Session& session, const ChangeReport& report);

// A flag or an argument that takes a revision's number. `target` stays zero without it.
Option DeclareRevision(Syntax app, const std::string& names, uint64_t& target,
                       const std::string& help);

}  // namespace uc::cli
