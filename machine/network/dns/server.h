#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// The machine's DNS server, which listens on the mesh address. On UDP and TCP port 53 it answers
// containers' queries for service names, and forwards other queries to the host's resolvers. On
// kIngressDnsPort it answers Caddy's queries for backends.
//
// The answers come from a process of its own, which outlives this object and the daemon. This
// object writes that process's table, and restarts the process if it exits, hangs or is of another
// build. The program must offer the command in dns_process.h.
class Server {
 public:
  struct Options {
    process::Folders folders;
    Ipv4Address address;
    std::string machine_id;
    // The routes that the server answers from until SetRoutes is called.
    std::shared_ptr<const routes::RoutingTable> routes;
    std::string resolv_conf = "/etc/resolv.conf";
    // The rate limit for each container.
    int queries_per_second = 10'000;
  };

  static absl::StatusOr<std::unique_ptr<Server>> Start(Options options);

  // Ends the process and closes the sockets. No Server may exist during the call.
  static absl::Status Remove(const process::Folders& folders);

  // Returns whether, since the machine started, something other than its containers has asked for a
  // name of the cluster, or NoteHostCaller has been called.
  static bool HasHostCaller(const process::Folders& folders);
  static absl::Status NoteHostCaller(const process::Folders& folders);

  virtual ~Server() = default;

  // Every answer after this returns comes from `routes`. Never waits for the process.
  // Thread-safe.
  virtual void SetRoutes(std::shared_ptr<const routes::RoutingTable> routes) = 0;

  // Leaves the questions on kIngressDnsPort waiting for `duration`, or until the next call. Only
  // the hand-over from the released Caddy needs this. Thread-safe.
  virtual void PauseIngressLookups(absl::Duration duration) = 0;
};

}  // namespace uc::dns
