// Puts ucd, and what it needs, on a host. Cut off at any point, it finishes when it is run again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/daemon_program.h"
#include "client/setup/host_facts.h"
#include "client/setup/host_shell.h"

namespace uc {

// Gets a few words on each step as it begins.
using OnProgress = std::function<void(const std::string&)>;

struct Installation {
  // The names of what the host lacks.
  std::vector<std::string> Missing() const;

  HostFacts host;
  std::vector<Need> needs;
};

// Checks that the installation can be done, and makes the shell root's. Changes nothing.
absl::StatusOr<Installation> PlanInstallation(HostShell& shell, HostFacts host,
                                              const DaemonProgram& program, bool ingress);

// Returns once Docker and that very ucd answer, and the user is in the group uc.
absl::Status InstallOnHost(const HostShell& shell, const Installation& installation,
                           const DaemonProgram& program, const OnProgress& on_progress);

}  // namespace uc
