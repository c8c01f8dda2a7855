// dns reserve and release. sslip.io answers a name with the address that is spelt in it, so nothing
// is registered anywhere.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "client/machines.h"
#include "tools/uc/commands.h"

namespace uc::cli {
namespace {

constexpr char kSuffix[] = ".sslip.io";

struct Reserve {
  std::string machine;
};

struct Release {};

std::string DomainOf(const v1::Machine& machine) {
  const std::string label = absl::StrReplaceAll(machine.public_ip(), {{".", "-"}, {":", "-"}});
  return absl::StrCat(label, label.ends_with('-') ? "0" : "", kSuffix);
}

absl::StatusOr<ExitCode> Execute(Session& session, const Reserve& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  std::vector<MachineEntry> candidates(list.machines().begin(), list.machines().end());
  if (!command.machine.empty()) {
    UC_ASSIGN_OR_RETURN(const MachineEntry named, FindMachine(list, command.machine));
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
        "that needs a machine with Caddy and a public IP; give it one with: uc machine update "
        "MACHINE --public-ip IP");
  }
  const std::string& current = cluster.settings().domain();
  return cli::Execute(
      session, SetDomainCommand{std::ranges::count(domains, current) != 0 ? current : domains[0]});
}

absl::StatusOr<ExitCode> Execute(Session& session, const Release& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& domain = cluster.settings().domain();
  if (!domain.empty() && !domain.ends_with(kSuffix)) {
    return absl::FailedPreconditionError(
        absl::StrCat(domain, " was not reserved; to remove it: uc dns set \"\""));
  }
  return cli::Execute(session, SetDomainCommand{});
}

}  // namespace

void DeclareReserveCommands(Syntax group) {
  auto [app, reserve] =
      group.Command<Reserve>("reserve", "Take a domain under sslip.io, from a public IP");
  app.Examples({"uc dns reserve"});
  app.Name("-m,--machine", "NAME", reserve.machine, "Whose (default: the first that has one)");
  app.Yes();
  group.Command<Release>("release", "Give that domain up").first.Examples({"uc dns release"}).Yes();
}

}  // namespace uc::cli
