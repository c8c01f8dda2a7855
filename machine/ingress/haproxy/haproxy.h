#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/host/process/folders.h"
#include "machine/ingress/haproxy/desired_state.h"
#include "machine/ingress/haproxy/runtime_api.h"

namespace uc::haproxy {

// Runs HAProxy, and keeps both its running state and its files equal to a DesiredState. A change
// goes through HAProxy's socket where it can, and otherwise by a reload, which closes no stream.
// HAProxy keeps serving after this object and this process are gone. Thread-safe.
class Haproxy {
 public:
  struct Options {
    process::Folders folders;
    // Lets HAProxy listen on ports that another program of root's still has.
    bool share_ports = false;
  };

  struct Description {
    std::string version;
    std::string config;
  };

  // A project and a service's name.
  using Service = std::pair<std::string, std::string>;
  using Traffic = std::map<Service, Counters>;

  // Starts HAProxy, or adopts and reloads a running one. The executable is $UC_HAPROXY or else
  // `haproxy`. Returns FailedPrecondition if another program has port 80 or 443.
  static absl::StatusOr<std::unique_ptr<Haproxy>> Start(Options options, DesiredState desired);

  // Stops HAProxy, and deletes its files with their keys. No Haproxy may exist.
  static absl::Status Remove(const process::Folders& folders);

  virtual ~Haproxy() = default;

  // Puts as much of `desired` in force as possible. After an error, a background thread keeps
  // trying, and further calls do not wait for an HAProxy that does not respond.
  virtual absl::Status Set(DesiredState desired) = 0;

  // Returns an error while HAProxy is down, or does not serve all that it should.
  virtual absl::Status Health() = 0;

  // Returns an error if HAProxy has rejected the reload that the service's settings need.
  virtual absl::Status ServiceStatus(const Service& service) = 0;

  virtual bool Listens(uint16_t port) = 0;

  // Waits until no worker has a request or a stream open to an address in `retired`, or could still
  // send one there. Returns DeadlineExceeded if time runs out. It does not ask HAProxy about
  // addresses that were never its servers.
  virtual absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) = 0;

  virtual absl::StatusOr<Description> Describe() = 0;

  // Returns the requests since this object was made.
  virtual Traffic ReadTraffic() = 0;
};

}  // namespace uc::haproxy
