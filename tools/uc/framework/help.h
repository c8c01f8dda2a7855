// A command's outline as text for people.
#pragma once

#include <string>

#include "tools/uc/framework/command_info.h"

namespace uc::cli {

// What --help prints.
std::string FormatHelp(const Outline& command, size_t columns);

// In roff, for section 1. Its name is such as "uc-machine-ls".
std::string ManualPage(const Outline& command);
std::string ManualName(const Outline& command);

}  // namespace uc::cli
