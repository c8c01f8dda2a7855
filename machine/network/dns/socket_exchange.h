// How ucd and the DNS process pass each other the DNS sockets. Both keep copies, so the sockets
// stay open, and queries wait in them, while either process is replaced.
//
// The DNS process sends its bundle to each caller that connects to its control socket. While it has
// no sockets, it takes those that a caller sends back. The two processes may be of different
// versions, so this exchange must not change.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/fd.h"

namespace uc::dns {

struct SocketBundle {
  // Says what the sockets are. It is never empty.
  std::string label = "empty";
  std::vector<Fd> sockets;
};

absl::Status SendBundle(const Fd& connection, std::string label, const std::vector<Fd>& sockets);
absl::StatusOr<SocketBundle> ReceiveBundle(const Fd& connection, absl::Duration timeout);

}  // namespace uc::dns
