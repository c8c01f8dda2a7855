// The commands. An error that one returns is printed by the caller.
#pragma once

#include "absl/status/statusor.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {

// service_syntax.cc
void DeclareDeploy(Syntax parent);
void DeclareServiceCommands(Syntax parent);
// Those that choose the Compose files, and those for building.
void DeclareSourceFlags(Syntax app, DeployCommand& command);

// lifecycle_commands.cc, down_command.cc, job_commands.cc
void DeclareLifecycleCommands(Syntax parent);
void DeclareDown(Syntax root);
void DeclareJobCommands(Syntax group);

// image_commands.cc, registry_commands.cc
void DeclareImageCommands(Syntax root);
void DeclareRegistryCommands(Syntax group);

// status_commands.cc, prune_command.cc
void DeclareStatusCommands(Syntax root);
void DeclarePruneCommand(Syntax root);

// rollout_commands.cc
void DeclareRolloutCommands(Syntax group);

// update_commands.cc, history_commands.cc
void DeclareUpdateCommands(Syntax root);
void DeclareHistoryCommands(Syntax root);

// logs_command.cc, stream_commands.cc
void DeclareLogs(Syntax parent);
void DeclareExec(Syntax parent);
void DeclareProxyAndCopy(Syntax root);

// config_command.cc
void DeclareConfig(Syntax parent);

// event_commands.cc
void DeclareEventCommands(Syntax root);

// caddy_commands.cc
void DeclareCaddyCommands(Syntax group);

// reserve_commands.cc
void DeclareReserveCommands(Syntax group);

// volume_commands.cc, secret_commands.cc
void DeclareVolumeCommands(Syntax group);
void DeclareSecretCommands(Syntax group);

// drain_commands.cc, rebalance_command.cc, policy_commands.cc
void DeclareDrainCommands(Syntax machine);
void DeclareRebalance(Syntax root);
void DeclarePolicyCommands(Syntax cluster);

// shell_commands.cc
void DeclareShellCommands(Syntax root);

// token_commands.cc
void DeclareTokenCommands(Syntax machine);

// machine_syntax.cc
// The argument MACHINE.
void DeclareMachine(Syntax app, std::string& machine);
void DeclareMachineCommands(Syntax parent);
void DeclareClusterCommands(Syntax parent);
void DeclareMeshCommands(Syntax parent);
void DeclareDnsCommands(Syntax parent);
void DeclareContextCommands(Syntax parent);

// service_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const DeployCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RunCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RemoveCommand& command);

// list_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const ListServicesCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ListReplicasCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ListMachinesCommand& command);

// setup_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const InitMachineCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const AddMachineCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ResetMachineCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RestoreCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const AddContextCommand& command);

// machine_commands.cc
// The values of --label, each KEY=VALUE.
absl::Status ReadMachineLabels(const Words& words,
                               google::protobuf::Map<std::string, std::string>& labels);
absl::StatusOr<ExitCode> Execute(Session& session, const UpdateMachineCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RemoveMachineCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RejoinCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const UpgradeCommand& command);

// inspect_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const LatencyCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const MachineLogsCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ShowMeshCommand& command);

// cluster_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const RecoverCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const RepairStoreCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const BackupCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const SetDomainCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ShowDomainCommand& command);

// local_commands.cc
absl::StatusOr<ExitCode> Execute(Session& session, const ListContextsCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const ShowContextCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const UseContextCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const UseConnectionCommand& command);
absl::StatusOr<ExitCode> Execute(Session& session, const VersionCommand& command);

}  // namespace uc::cli
