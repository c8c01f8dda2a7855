#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "base/ipv4.h"

namespace uc::dns {

// The threads of the DNS process, which answer queries from the file of a TableWriter. Destroying
// the responder stops it from reading queries, and waits for the replies to those it has forwarded.
class Responder {
 public:
  struct Options {
    std::string table_path;
    Ipv4Address address;
    std::string machine_id;
    std::string resolv_conf;
    int queries_per_second = 0;
  };

  // The responder makes a file with this suffix beside the table, when something other than a
  // container of the cluster first asks for one of the cluster's names.
  static constexpr char kHostLookupSuffix[] = ".host-lookup";

  // Opens the sockets that Start needs. Change kSocketsVersion whenever they change, so that an
  // older daemon's sockets are not mistaken for these.
  static absl::StatusOr<std::vector<Fd>> OpenSockets(Ipv4Address address);
  static constexpr int kSocketsVersion = 1;

  // `sockets` must outlive the responder.
  static absl::StatusOr<std::unique_ptr<Responder>> Start(const Options& options,
                                                          const std::vector<Fd>& sockets);

  virtual ~Responder() = default;

  // Takes each lock that an answer needs, and so returns only if the responder is not stuck.
  virtual void Ping() = 0;
};

}  // namespace uc::dns
