// Functions that run and remove this machine's etcd process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/tls/cluster_certificates.h"

namespace uc::store {

// The identity and addresses of the etcd member that RunEtcd starts.
struct EtcdServerOptions {
  process::Folders folders;
  std::string machine_id;
  std::string epoch_id;
  // Both addresses are IP:PORT.
  std::string client_address;
  std::string peer_address;
  // The NAME=PEER_URL of each member, to join an existing store, or empty to create a new store.
  // etcd reads this only at its very first start.
  std::string initial_cluster;
  // Whether etcd has run as this member before.
  bool has_run = false;
};

// Writes the TLS files. etcd reads them at each handshake, so a running etcd picks up the change.
absl::Status WriteEtcdCredentials(const process::Folders& folders,
                                  const tls::Credentials& credentials);

// Starts etcd, or adopts the running process, after WriteEtcdCredentials. Returns DataLoss if the
// member has run before and its data is gone. Such a member would vote again having forgotten its
// earlier votes, which etcd does not always notice.
absl::StatusOr<std::unique_ptr<process::ManagedProcess>> RunEtcd(const EtcdServerOptions& options);

// Returns whether the process runs another program than the etcd that this ucd carries.
bool IsOtherEtcd(const process::Folders& folders, pid_t pid);

// Succeeds if this ucd's etcd runs on this host, and can open the data of that process.
absl::Status CheckCanReplaceEtcd(const process::Folders& folders, pid_t pid);

// Stops etcd, and keeps its data. No ManagedProcess may be watching the process.
absl::Status StopEtcd(const process::Folders& folders);

// Stops etcd and deletes its data. No ManagedProcess may be watching the process.
absl::Status RemoveEtcd(const process::Folders& folders);

}  // namespace uc::store
