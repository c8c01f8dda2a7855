// The DNS process, which is the daemon's own program run with another command.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/network/dns/responder.h"

namespace uc::dns {

// A program that starts a Server is run again as `PROGRAM dns ARGUMENTS...`, and must then call
// RunProcess(ARGUMENTS) before it starts any thread. That call returns after SIGTERM.
inline constexpr char kProcessCommand[] = "dns";
absl::Status RunProcess(const std::vector<std::string>& arguments);

// Returns the command line of a DNS process that exchanges its sockets at `control_path`.
std::vector<std::string> ProcessCommandLine(const std::string& control_path,
                                            const Responder::Options& options);

}  // namespace uc::dns
