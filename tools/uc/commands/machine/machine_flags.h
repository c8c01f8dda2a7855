// The arguments and flags that several `uc machine` commands have.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Declares the argument MACHINE.
void DeclareMachine(Syntax command, std::string& machine);

// Declares --ucd.
void DeclareDaemonProgram(Syntax command, std::string& path);

// Connects, and returns the machine that has this name or id.
absl::StatusOr<v1::Machine> LookUpMachine(Session& session, const std::string& name);

// Reads the values of --label, each of which is KEY=VALUE.
absl::Status ReadMachineLabels(const Words& words,
                               google::protobuf::Map<std::string, std::string>& labels);

}  // namespace uc::cli
