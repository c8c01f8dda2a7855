// Formats a command's description as help and as a manual page.
#pragma once

#include <string>

#include "tools/uc/framework/command_info.h"

namespace uc::cli {

// Returns what --help prints.
std::string FormatHelp(const CommandInfo& command, size_t columns);

// Return a page of section 1 in roff, and its name, such as "uc-machine-ls".
std::string ManualPage(const CommandInfo& command);
std::string ManualName(const CommandInfo& command);

}  // namespace uc::cli
