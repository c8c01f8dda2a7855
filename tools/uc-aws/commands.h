#pragma once

#include <iosfwd>

#include "base/cancellation.h"
#include "tools/uc-aws/arguments.h"

namespace uc::aws {

struct Console {
  std::istream& in;
  std::ostream& out;
  std::ostream& err;
  bool in_is_terminal = false;
  Environment environment;
};

// `watch` goes on until `stopping`.
ExitCode Run(Arguments arguments, const Console& console, const Cancellation& stopping);

}  // namespace uc::aws
