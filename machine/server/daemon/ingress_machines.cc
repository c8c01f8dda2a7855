#include "machine/server/daemon/ingress_machines.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/rollout/observe.h"
#include "resolver/port_syntax.h"

namespace uc::daemon {
namespace {

// Only a host port stands in the way. The ingress shares its ports with a default route.
absl::Status CheckIngressPortsAreFree(const store::ClusterView& view, const v1::Machine& machine) {
  for (const plan::Claim& claim : rollout::ListClaims(view)) {
    const uint16_t number = PublishedPort(claim.port);
    const bool held = plan::IsHostPort(claim.port) && claim.machine_id == machine.id() &&
                      (number == 80 || number == 443);
    if (claim.port.protocol() != v1::PortSpec::PROTOCOL_TCP || !held) continue;
    return absl::FailedPreconditionError(absl::StrCat("the ingress needs port ", number, " on ",
                                                      machine.name(), ", which ", claim.service,
                                                      ".", claim.project, " has as a host port"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ChooseIngressMachines(const store::ClusterView& view, const store::Codec& codec,
                                   const v1::ConfigureIngressRequest& request,
                                   v1::ConfigureIngressResponse& response,
                                   store::Transaction& transaction) {
  std::set<std::string> wanted;
  for (const std::string& name : request.machines()) {
    UC_ASSIGN_OR_RETURN(const v1::Machine machine, store::FindMachine(view, name));
    if (machine.membership() != v1::Machine::MEMBERSHIP_ACTIVE)
      return absl::FailedPreconditionError(machine.name() + " is not an active member");
    wanted.insert(machine.id());
  }
  response.clear_starting();
  response.clear_stopping();
  for (v1::Machine& machine : view.ActiveMachines()) {
    const bool runs = wanted.contains(machine.id());
    if (wanted.empty() || runs == machine.ingress() || (!runs && request.keep_others())) continue;
    if (runs) UC_RETURN_IF_ERROR(CheckIngressPortsAreFree(view, machine));
    runs ? response.add_starting(machine.name()) : response.add_stopping(machine.name());
    machine.set_ingress(runs);
    if (!request.dry_run())
      transaction.puts.push_back(codec.Put(store::keys::kMachines + machine.id(), machine));
  }
  return absl::OkStatus();
}

}  // namespace uc::daemon
