#include "tools/uc/commands/machine/changes.h"

#include "resolver/machine_settings.h"
#include "tools/uc/commands/machine/machine_flags.h"

namespace uc::cli {
namespace {

std::string PublicIpOf(const v1::Machine& machine) {
  return machine.public_ip().empty() ? "none" : machine.public_ip();
}

absl::Status ReadLabels(const MachineChanges& flags, v1::UpdateMachineRequest& request) {
  UC_RETURN_IF_ERROR(ReadMachineLabels(flags.labels, *request.mutable_set_labels()));
  for (const std::string& key : flags.removed_labels) {
    UC_RETURN_IF_ERROR(Annotate(ValidateMachineLabel(key, ""), "--label-rm"));
    if (request.set_labels().contains(key)) {
      return absl::InvalidArgumentError("the label " + key + " is both set and removed");
    }
    request.add_remove_labels(key);
  }
  return absl::OkStatus();
}

std::string LabelsAfter(v1::Machine machine, const v1::UpdateMachineRequest& request) {
  for (const std::string& key : request.remove_labels()) machine.mutable_labels()->erase(key);
  for (const auto& [key, value] : request.set_labels()) (*machine.mutable_labels())[key] = value;
  return machine.labels().empty() ? "none" : FormatLabels(machine.labels());
}

std::vector<std::string> DescribeChanges(const v1::Machine& machine, const MachineChanges& flags,
                                         const v1::UpdateMachineRequest& request) {
  std::vector<std::string> changes;
  const auto compare = [&](const char* what, const std::string& before, const std::string& after) {
    if (before != after) changes.push_back(absl::StrCat(what, " from ", before, " to ", after));
  };
  if (flags.name) compare("name", machine.name(), *flags.name);
  if (flags.public_ip) compare("public IP", PublicIpOf(machine), *flags.public_ip);
  if (!flags.wireguard_endpoints.empty()) {
    compare("endpoints", absl::StrJoin(machine.wireguard_endpoints(), ","),
            absl::StrJoin(flags.wireguard_endpoints, ","));
  }
  if (flags.spot || flags.no_spot)
    compare("spot mark", machine.spot() ? "on" : "off", flags.spot ? "on" : "off");
  compare("labels", LabelsAfter(machine, {}), LabelsAfter(machine, request));
  return changes;
}

}  // namespace

absl::StatusOr<ExitCode> ChangeMachine(Session& session, const MachineChanges& flags) {
  if (!flags.name && !flags.public_ip && flags.wireguard_endpoints.empty() &&
      flags.labels.empty() && flags.removed_labels.empty() && !flags.spot && !flags.no_spot) {
    return absl::InvalidArgumentError(
        "say what to change: --name, --public-ip, --wg-endpoint, --label, --label-rm or --spot");
  }
  v1::UpdateMachineRequest request;
  UC_RETURN_IF_ERROR(ReadLabels(flags, request));
  UC_ASSIGN_OR_RETURN(v1::Machine machine, LookUpMachine(session, flags.machine));
  const std::string old_name = machine.name();
  if (const std::vector<std::string> changes = DescribeChanges(machine, flags, request);
      !changes.empty()) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Change ", old_name, "'s ", absl::StrJoin(changes, ", and its "), "?")));
    request.set_machine(machine.id());
    if (flags.name) request.set_name(*flags.name);
    if (flags.spot || flags.no_spot) request.set_spot(flags.spot);
    if (flags.public_ip) request.set_public_ip(*flags.public_ip);
    request.mutable_wireguard_endpoints()->Add(flags.wireguard_endpoints.begin(),
                                               flags.wireguard_endpoints.end());
    UC_ASSIGN_OR_RETURN(machine, session.client().UpdateMachine(request, session.cancellation()));
  }
  std::string text =
      absl::StrCat(machine.name(), ": public IP ", PublicIpOf(machine), ", endpoints ",
                   absl::StrJoin(machine.wireguard_endpoints(), ", "),
                   machine.spot() ? "; a spot machine" : "", "\n");
  if (!flags.labels.empty() || !flags.removed_labels.empty()) {
    absl::StrAppend(&text, "Labels: ", LabelsAfter(machine, {}),
                    ". Replicas follow them at their next deploy.\n");
  }
  if (machine.name() != old_name) {
    absl::StrAppend(&text, "Where x-machines says ", old_name, ", change it and deploy again.\n");
  }
  session.out() << PrintableLines(text);
  return kDone;
}

}  // namespace uc::cli
