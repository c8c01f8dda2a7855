#include "tools/uc/commands/machine/machine_flags.h"

#include "absl/strings/str_split.h"
#include "client/machines.h"
#include "resolver/machine_settings.h"

namespace uc::cli {

void DeclareMachine(Syntax command, std::string& machine) {
  command.Text("MACHINE", "", machine, "Its name or id").Required();
}

void DeclareDaemonProgram(Syntax command, std::string& path) {
  command.Name("--ucd", "FILE", path, "The daemon to copy (default: beside uc, or on PATH)");
}

absl::StatusOr<v1::Machine> LookUpMachine(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, name));
  return entry.machine();
}

absl::Status ReadMachineLabels(const Words& words,
                               google::protobuf::Map<std::string, std::string>& labels) {
  for (const std::string& word : words) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('=', 1));
    UC_RETURN_IF_ERROR(Annotate(ValidateMachineLabel(parts.first, parts.second), "--label"));
    labels[parts.first] = parts.second;
  }
  return absl::OkStatus();
}

}  // namespace uc::cli
