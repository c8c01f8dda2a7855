// Installs ucd and its dependencies on a host. An installation that is interrupted at any point
// finishes when it is run again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/host_setup/host_packages.h"
#include "client/daemon_program.h"
#include "client/setup.h"
#include "client/setup/host_shell.h"

namespace uc {

struct Installation {
  // Returns the names of the programs and libraries that the host lacks.
  std::vector<std::string> Missing() const;

  HostFacts host;
  std::vector<HostDependency> needs;
  // The ucd for the host's CPU.
  DaemonProgram program;
};

// Checks that the installation is possible, and switches the shell to root. It changes nothing on
// the host.
absl::StatusOr<Installation> PlanInstallation(HostShell& shell, HostFacts host,
                                              const DaemonProgram& program, bool ingress);

// Returns once Docker and this build of ucd answer, and the user is in the group uc.
absl::Status InstallOnHost(const HostShell& shell, const Installation& installation,
                           const OnProgress& on_progress);

}  // namespace uc
