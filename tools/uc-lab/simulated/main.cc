// uc-lab-machine is the daemon with a simulated engine and mesh, so that one host can run hundreds
// of machines. See docs/reference/performance.md.

#include <sys/socket.h>

#include <cstdio>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/host/init/service.h"
#include "machine/host/process/build_id.h"
#include "machine/host/process/daemon_process.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/dns_process.h"
#include "machine/server/api/servers.h"
#include "tools/uc-lab/simulated/engine.h"
#include "tools/uc-lab/simulated/mesh.h"

namespace uc::lab {
namespace {

// The echo server's port.
constexpr uint16_t kReplicaPort = 8080;

absl::Status Serve(const std::string& folder) {
  process::PrepareDaemonProcess();
  const process::Folders folders = {
      .data = folder + "/data", .run = folder + "/run", .log = folder + "/log"};
  UC_RETURN_IF_ERROR(MakeFolders(folders.run));
  UC_RETURN_IF_ERROR(MakeFolders(folders.log));
  const auto engine = MakeSimulatedEngine();
  UC_ASSIGN_OR_RETURN(const auto daemon,
                      daemon::Daemon::Start({.folders = folders,
                                             .engine = engine.get(),
                                             .build = process::BuildId(),
                                             .serve_peers = api::ServePeers,
                                             .serve_metrics = api::ServeMetrics,
                                             .start_mesh = [](const auto&) {
                                               return std::make_unique<SimulatedMesh>();
                                             }}));
  UC_ASSIGN_OR_RETURN(const auto server, api::ServeClients(*daemon, init::DaemonSocketPath(folders),
                                                           init::kServiceGroup));
  // Every replica's address leads to this socket, so every replica counts as ready.
  UC_ASSIGN_OR_RETURN(
      const Fd port,
      process::Listen(process::SocketAddress(Ipv4Address(), kReplicaPort), SOCK_STREAM));
  while (true) const Fd closed(accept(port.get(), nullptr, nullptr));
}

}  // namespace
}  // namespace uc::lab

int main(int argc, char** argv) {
  absl::Status status = absl::InvalidArgumentError("usage: uc-lab-machine FOLDER");
  if (argc == 2 && argv[1][0] == '/') status = uc::lab::Serve(argv[1]);
  if (argc > 1 && std::string(argv[1]) == uc::dns::kProcessCommand)
    status = uc::dns::RunProcess({argv + 2, argv + argc});
  if (!status.ok()) std::fputs(absl::StrCat(status.message(), "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}
