#pragma once

#include <string>
#include <vector>

#include "base/cancellation.h"
#include "tools/uc/output/console.h"

namespace uc::cli {

// Runs the whole `uc` program with the arguments after its name, and returns its exit code.
int Main(const std::vector<std::string>& arguments, const Console& console,
         const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc::cli
