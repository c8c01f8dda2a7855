// Runs the subcommands of uc-aws.
#pragma once

#include <iosfwd>

#include "base/cancellation.h"
#include "tools/uc-aws/arguments.h"

namespace uc::aws {

// The streams and the environment of the process.
struct Console {
  std::istream& in;
  std::ostream& out;
  std::ostream& err;
  bool in_is_terminal = false;
  Environment environment;
};

// Runs the subcommand that `arguments` names. `watch` runs until `stopping` is cancelled.
ExitCode Run(Arguments arguments, const Console& console, const Cancellation& stopping);

}  // namespace uc::aws
