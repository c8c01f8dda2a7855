// Finds and installs the programs and libraries that a host lacks. An installation that is
// interrupted finishes when it is run again.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/host_setup/host_facts.h"

namespace uc {

// A program or library that a host lacks.
struct HostDependency {
  std::string what;
  // The package's names on Debian and Ubuntu, in order of preference. The list is empty if no
  // package is known.
  std::vector<std::string> packages;
  // An optional dependency is installed only if apt offers it.
  bool optional = false;
  // If this is set, nothing is installed unless apt offers this version or a later one.
  std::string oldest_version;
};

std::vector<HostDependency> FindMissingDependencies(const HostFacts& host, bool ingress,
                                                    const std::vector<std::string>& libraries);

// Fails if uc cannot install one of `needs` on the host.
absl::Status CheckInstallable(const HostFacts& host, const std::vector<HostDependency>& needs);

// Returns whether InstallPackages has any work.
bool HasPackagesToInstall(const HostFacts& host, const std::vector<HostDependency>& needs);

// Installs `needs`, and checks the HAProxy that came with them. `run` must run as root.
absl::Status InstallPackages(const ScriptRunner& run, const HostFacts& host,
                             const std::vector<HostDependency>& needs);

// Returns once Docker answers. `run` must run as root.
absl::Status StartDocker(const ScriptRunner& run);

}  // namespace uc
