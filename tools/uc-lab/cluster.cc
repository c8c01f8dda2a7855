#include "tools/uc-lab/cluster.h"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/threads.h"
#include "tools/uc-lab/enter.h"
#include "tools/uc-lab/services.h"

namespace uc::lab {
namespace {

constexpr size_t kVoters = 3;

absl::Status InstallDaemon(const Host& machine) {
  UC_RETURN_IF_ERROR(
      RunOnHost(machine, {"cp", absl::StrCat(kBuildFolder, "/ucd"), "/usr/local/bin/ucd"}));
  return RunOnHost(machine, {"ucd", "install"});
}

absl::Status InstallDaemons(const std::vector<Host>& machines) {
  std::vector<absl::Status> results(machines.size());
  TaskGroup installs;
  for (size_t i = 0; i < machines.size(); ++i) {
    installs.Run([&, i](const Cancellation&) { results[i] = InstallDaemon(machines[i]); });
  }
  installs.Wait();
  for (const absl::Status& result : results) UC_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status CheckClusterFormed(const Host& client, size_t machine_count) {
  UC_ASSIGN_OR_RETURN(const std::string listing,
                      CaptureOnHost(client, {"uc", "machine", "ls", "--format", "json"}));
  size_t up = 0;
  size_t voters = 0;
  for (nlohmann::json machine : nlohmann::json::parse(listing, nullptr, false)) {
    if (!machine.is_object()) continue;
    if (machine["state"] == "up") ++up;
    if (machine["voter"] == true) ++voters;
  }
  if (up == machine_count && (machine_count < kVoters || voters == kVoters)) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat("the cluster did not form: ", up, " of ",
                                             machine_count, " machines are up, and ", voters,
                                             " vote"));
}

}  // namespace

absl::Status FormCluster(const Lab& lab) {
  const std::vector<Host> machines = lab.Machines();
  UC_RETURN_IF_ERROR(InstallDaemons(machines));
  for (const Host& machine : machines) {
    const char* verb = &machine == &machines.front() ? "init" : "add";
    UC_RETURN_IF_ERROR(RunOnHost(lab.client(), {"uc", "machine", verb, "root@" + machine.Address(),
                                                "-n", machine.name, "--no-install", "-y"}));
  }
  UC_RETURN_IF_ERROR(RunOnHost(lab.client(), {"uc", "dns", "set", kClusterDomain, "-y"}));
  return WaitUntil(absl::Minutes(2),
                   [&] { return CheckClusterFormed(lab.client(), machines.size()); });
}

}  // namespace uc::lab
