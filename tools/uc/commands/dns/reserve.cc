// `uc dns reserve` sets a domain under sslip.io that leads to a machine's public IP.
#include "absl/strings/str_replace.h"
#include "client/machines.h"
#include "tools/uc/commands/dns/domain.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

std::string DomainOf(const v1::Machine& machine) {
  const std::string label = absl::StrReplaceAll(machine.public_ip(), {{".", "-"}, {":", "-"}});
  return absl::StrCat(label, label.ends_with('-') ? "0" : "", kReservedSuffix);
}

absl::StatusOr<ExitCode> RunDnsReserve(Session& session, const std::string& machine_name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  std::vector<MachineEntry> candidates(list.machines().begin(), list.machines().end());
  if (!machine_name.empty()) {
    UC_ASSIGN_OR_RETURN(const MachineEntry named, FindMachine(list, machine_name));
    candidates = {named};
  }
  std::vector<std::string> domains;
  for (const MachineEntry& entry : candidates) {
    const v1::Machine& machine = entry.machine();
    if (machine.ingress() && !machine.public_ip().empty() &&
        machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE) {
      domains.push_back(DomainOf(machine));
    }
  }
  if (domains.empty()) {
    return absl::FailedPreconditionError(
        "that needs a machine with an ingress and a public IP; give it one with: uc machine update "
        "MACHINE --public-ip IP");
  }
  const std::string& current = cluster.settings().domain();
  return ChangeDomain(session, std::ranges::count(domains, current) != 0 ? current : domains[0]);
}

}  // namespace

void DeclareDnsReserve(Syntax parent) {
  auto [command, machine_name] =
      parent.Command("reserve", "Take a domain under sslip.io, from a public IP", RunDnsReserve);
  command.Examples({"uc dns reserve"});
  command.Name("-m,--machine", "NAME", machine_name, "Whose (default: the first that has one)");
  command.Yes();
}

}  // namespace uc::cli
