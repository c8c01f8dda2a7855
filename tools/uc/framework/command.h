// What the arguments ask for, as plain values. docs/reference/cli.md says what each means.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/settings.h"

namespace uc::cli {

enum ExitCode : uint8_t {
  kDone = 0,
  // And nothing changed.
  kFailed = 1,
  kUsage = 2,
  kRolledBack = 3,
  // Paused, or going on out of the client's sight.
  kUnfinished = 4,
  // Only from `rollout status`.
  kUnderWay = 5,
  // Only from `service update`, `scale` and `rollback`.
  kNoSuchService = 6,
  kChangedElsewhere = 7,
  kDeletedAfterUpdate = 8,
  // Only from `status`.
  kSomethingIsWrong = 9,
};

struct BuildFlags {
  // Each NAME or NAME=VALUE.
  std::vector<std::string> args;
  bool no_cache = false;
  bool pull = false;
};

struct DeployCommand {
  std::vector<std::string> services;
  std::vector<std::string> files;
  std::vector<std::string> profiles;
  std::vector<std::string> env_files;
  std::string project;
  bool pull = false;
  bool recreate = false;
  bool remove_orphans = false;
  std::string on_conflict;
  bool no_build = false;
  std::vector<std::string> shared_volumes;
  BuildFlags build;
};

struct RunCommand {
  std::string image;
  std::vector<std::string> command;
  std::string project = "default";
  std::string name;
  std::vector<std::string> ports;
  std::vector<std::string> environment;
  std::vector<std::string> machines;
  std::string user;
  std::string mode;
  std::optional<uint32_t> replicas;
  std::string pull_policy;
  std::optional<std::string> cpus;
  std::optional<std::string> memory;
  std::optional<std::string> shm_size;
  std::vector<std::string> ulimits;
  std::optional<std::string> entrypoint;
  bool privileged = false;
  std::vector<std::string> volumes;
  std::vector<std::string> shared_volumes;
  std::string caddyfile;
};

struct RemoveCommand {
  std::vector<std::string> services;
};

struct ListServicesCommand {
  std::string project;
};

struct ListReplicasCommand {
  std::string project;
  std::string sort;
  bool all = false;
};

struct ListMachinesCommand {};

struct NewMachine {
  std::string target;
  std::string ssh_key_file;
  std::string name;
  std::string public_ip;
  std::vector<std::string> wireguard_endpoints;
  std::optional<uint32_t> wireguard_port;
  std::optional<uint32_t> wireguard_mtu;
  bool no_caddy = false;
  // Each KEY=VALUE.
  std::vector<std::string> labels;
  bool spot = false;
  bool no_install = false;
  std::string daemon_program;
};

struct InitMachineCommand {
  NewMachine machine;
  std::string network;
  // Accepted, and always so.
  bool no_dns = false;
};

struct AddMachineCommand {
  NewMachine machine;
};

struct ResetMachineCommand {
  // Only its target and key.
  NewMachine machine;
};

// `machine update` and `machine rename`.
struct UpdateMachineCommand {
  std::string machine;
  std::optional<std::string> name;
  std::optional<std::string> public_ip;
  std::vector<std::string> wireguard_endpoints;
  // Each KEY=VALUE.
  std::vector<std::string> labels;
  std::vector<std::string> removed_labels;
  bool spot = false;
  bool no_spot = false;
};

struct RemoveMachineCommand {
  std::string machine;
  bool no_reset = false;
  bool no_drain = false;
  bool move_volumes = false;
};

struct UpgradeCommand {
  std::vector<std::string> machines;
  std::string daemon_program;
};

struct RejoinCommand {
  std::string machine;
};

struct LatencyCommand {};

struct MachineLogsCommand {
  std::vector<std::string> machines;
  std::string program = "ucd";
  std::optional<uint32_t> tail;
  bool follow = false;
};

struct ShowMeshCommand {
  std::vector<std::string> machines;
};

struct RecoverCommand {
  std::vector<std::string> lost;
};

struct RepairStoreCommand {};

struct BackupCommand {
  std::string file;
  std::string passphrase_file;
  bool ask_passphrase = false;
};

struct RestoreCommand {
  std::string file;
  NewMachine machine;
  std::string passphrase_file;
  bool drill = false;
};

struct SetDomainCommand {
  std::string domain;
};

struct ShowDomainCommand {};
struct ListContextsCommand {};
struct ShowContextCommand {};

struct UseContextCommand {
  std::string name;
};

struct UseConnectionCommand {
  std::string address;
};

struct AddContextCommand {
  // Only its target and key.
  NewMachine machine;
  std::string name;
};

struct VersionCommand {};

// The flags that several commands have.
struct CommonFlags {
  Settings settings;
  bool yes = false;
  bool dry_run = false;
  bool json = false;
  // These three are for a command that starts a rollout.
  bool detach = false;
  bool skip_health = false;
  std::optional<absl::Duration> timeout;
};

class Session;

// Runs one command. An error that it returns is printed by the caller.
using Action = std::function<absl::StatusOr<ExitCode>(Session&)>;

struct Invocation {
  Action action;
  CommonFlags flags;
};

}  // namespace uc::cli
