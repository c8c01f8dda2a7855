#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tools/uc/framework/exit_code.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"
#include "tools/uc/output/console.h"

namespace uc::cli {

// A command that has been parsed and is ready to run.
struct Invocation {
  Action action;
  CommonFlags flags;
};

// Parses the arguments after the program's name. If they ask for help or are wrong, it prints the
// help or the error, and returns the code to exit with.
std::variant<Invocation, ExitCode> ParseArguments(std::vector<std::string> arguments,
                                                  const Console& console);

}  // namespace uc::cli
