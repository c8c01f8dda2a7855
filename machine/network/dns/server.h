#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// The machine's DNS server, which listens on the mesh address. On UDP and TCP port 53 it answers
// containers' queries for service names, and forwards other queries to the host's resolvers. On
// kIngressDnsPort it answers Caddy's queries for backends.
//
// The sockets outlive this object and this process, so queries wait out a restart of the daemon
// instead of failing. That works only if the program offers the command in socket_holder.h.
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

  // Closes the sockets for good. No Server may exist during the call.
  static absl::Status Remove(const process::Folders& folders);

  virtual ~Server() = default;

  // Every answer after this returns comes from `routes`. Thread-safe.
  virtual void SetRoutes(std::shared_ptr<const routes::RoutingTable> routes) = 0;
};

}  // namespace uc::dns
