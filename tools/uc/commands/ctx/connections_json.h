// A context's connections as `uc ctx ls` and `uc ctx show` print them.
#pragma once

#include "client/connection.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

Json ConnectionsJson(const std::vector<Connection>& connections);

}  // namespace uc::cli
