#include "machine/cluster/join/prepare_host.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/host_setup/host_checks.h"
#include "base/host_setup/host_packages.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/process/folders.h"
#include "resolver/machine_settings.h"

namespace uc::join {
namespace {

absl::StatusOr<std::string> RunScriptHere(absl::string_view script,
                                          const std::vector<std::string>& arguments) {
  std::vector<std::string> words = {"sh", "-euc", absl::StrCat(kScriptPrologue, script), "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  UC_ASSIGN_OR_RETURN(const RunResult result, RunProgram(words, {.timeout = absl::Minutes(30)}));
  if (result.exit_code == 0) return result.out;
  return absl::FailedPreconditionError(absl::StripAsciiWhitespace(result.err));
}

}  // namespace

absl::Status PrepareHost(const v1::MachineOptions& options) {
  if (PathExists(process::Folders().data + "/tls")) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(HostFacts host, InspectHost(RunScriptHere));
  if (std::getenv("UC_HAPROXY") != nullptr) host.has.insert({"haproxy", "fit-haproxy"});
  if (std::getenv("UC_DOCKER_SOCKET") != nullptr) host.has.insert("dockerd");
  const uint32_t port = options.wireguard_port();
  const HostRequirements required = {.wireguard_port = port == 0 ? kDefaultWireguardPort : port,
                                     .ingress = !options.no_ingress()};
  UC_RETURN_IF_ERROR(RefuseHost("this host cannot join", FindHostProblems(host, required)));
  std::vector<HostDependency> needs = FindMissingDependencies(host, required.ingress, {});
  // A disk image that has all that is needed must join without a mirror.
  if (std::ranges::all_of(needs, &HostDependency::optional)) needs.clear();
  UC_RETURN_IF_ERROR(Annotate(CheckInstallable(host, needs), "this host cannot join"));
  if (!HasPackagesToInstall(host, needs)) return absl::OkStatus();
  LogInfo("installing ", absl::StrJoin(needs, ", ", [](std::string* out, const auto& need) {
            out->append(need.what);
          }));
  UC_RETURN_IF_ERROR(InstallPackages(RunScriptHere, host, needs));
  // A Docker that was there before may still be starting at boot, and the join waits for it.
  return host.has.contains("dockerd") ? absl::OkStatus() : StartDocker(RunScriptHere);
}

}  // namespace uc::join
