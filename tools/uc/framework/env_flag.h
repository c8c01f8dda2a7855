// The flag --env of the commands that start a process in a container.
#pragma once

#include <string>

#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

void DeclareEnvFlag(Syntax command, Words& entries);

// Sets `variables` from the flag's values. Each is VAR=VALUE, or VAR alone for its value in this
// process's environment. A VAR that is not set there is left out, with a warning.
void ReadEnvFlags(Session& session, const Words& entries,
                  google::protobuf::Map<std::string, std::string>& variables);

}  // namespace uc::cli
