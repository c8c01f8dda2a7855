// What machines report about themselves, for the commands that only read it.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

using Replies = std::vector<v1::MachineReply>;

// Sends the query to `machines`, or to all if that is empty. Returns the replies of those that
// respond, warns of each that does not, and fails if none does.
absl::StatusOr<Replies> QueryMachines(Session& session, const Words& machines,
                                      const v1::Query& query);

// The flags of `uc machine logs` and `uc ingress logs`.
struct AgentLogFlags {
  Words machines;
  std::string program = "ucd";
  std::optional<uint32_t> tail;
  bool follow = false;
};

// Declares all of them but `program`.
void DeclareAgentLogFlags(Syntax command, AgentLogFlags& flags);

// Prints the log of a program that runs on the machines, with the machine's name before each line.
absl::StatusOr<ExitCode> PrintAgentLogs(Session& session, const AgentLogFlags& flags);

}  // namespace uc::cli
