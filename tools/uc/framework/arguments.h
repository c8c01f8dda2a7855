#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tools/uc/framework/command.h"
#include "tools/uc/output/console.h"

namespace uc::cli {

// Reads the arguments after the program's name. If they ask for help or make no sense, says so on
// the console and returns the code to exit with.
std::variant<Invocation, ExitCode> ParseArguments(std::vector<std::string> arguments,
                                                  const Console& console);

}  // namespace uc::cli
