// The flags and steps of the commands that reach a host directly: `uc machine init`, `add` and
// `reset`, `uc cluster restore` and `uc ctx add`.
#pragma once

#include "client/connection.h"
#include "client/setup.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// How to reach a host.
struct HostFlags {
  std::string target;
  std::string ssh_key_file;
};

// How to make a host a machine of a cluster.
struct SetupFlags {
  HostFlags host;
  std::string name;
  std::string public_ip;
  Words wireguard_endpoints;
  std::optional<uint32_t> wireguard_port;
  std::optional<uint32_t> wireguard_mtu;
  bool no_ingress = false;
  // Each is KEY=VALUE.
  Words labels;
  bool spot = false;
  bool no_install = false;
  std::string daemon_program;
};

void DeclareHostFlags(Syntax command, HostFlags& flags);
void DeclareSetupFlags(Syntax command, SetupFlags& flags);

absl::StatusOr<Connection> ConnectionTo(const Session& session, const HostFlags& flags);

// Returns options that ask and show progress at the console. `cluster` completes the question
// "Make HOST the machine NAME of ...?".
absl::StatusOr<SetupOptions> SetupOptionsOf(Session& session, const SetupFlags& flags,
                                            const std::string& cluster);

// As SetupOptionsOf, for the first machine of a cluster, whose context --context names.
absl::StatusOr<SetupOptions> FirstMachineOptionsOf(Session& session, const SetupFlags& flags,
                                                   const std::string& cluster);

// Says that the machine is in the cluster. ShowNewCluster also names the new context.
void ShowJoined(Session& session, const SetupResult& result);
void ShowNewCluster(Session& session, const SetupResult& result);

}  // namespace uc::cli
