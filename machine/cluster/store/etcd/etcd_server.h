// Runs this machine's member of the store.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/tls/certificates.h"

namespace uc {

struct EtcdServerOptions {
  Folders folders;
  std::string machine_id;
  std::string epoch_id;
  // Both IP:PORT.
  std::string client_address;
  std::string peer_address;
  // NAME=PEER_URL of each member, for joining; empty to found a store. Either is read only at the
  // very first start.
  std::string initial_cluster;
  // Whether it has run as this member before.
  bool has_run = false;
};

// Writes the files that etcd reads at each handshake, so a running one takes new credentials too.
absl::Status WriteEtcdCredentials(const Folders& folders, const Credentials& credentials);

// Starts etcd, or adopts the running one. A member that has run is never started without its data:
// it would vote again having forgotten its votes, which etcd does not always notice. That is
// DataLoss.
absl::StatusOr<std::unique_ptr<ManagedProcess>> RunEtcd(const EtcdServerOptions& options);

// Ends etcd and deletes its data. No ManagedProcess may be watching it.
absl::Status RemoveEtcd(const Folders& folders);

}  // namespace uc
