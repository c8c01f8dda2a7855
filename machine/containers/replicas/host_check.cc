#include "machine/containers/replicas/host_check.h"

#include "base/files.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "resolver/port_syntax.h"
#include "resolver/quote.h"

namespace uc::replicas {

absl::StatusOr<v1::CheckHostResponse> CheckHost(const v1::CheckHostRequest& request) {
  for (const v1::PortSpec& port : request.ports()) {
    const absl::StatusOr<Ipv4Address> address =
        Ipv4Address::Parse(port.host_address().empty() ? "0.0.0.0" : port.host_address());
    // An IPv6 address or a range of addresses is checked only when the container starts.
    if (!address.ok()) continue;
    const bool udp = port.protocol() == v1::PortSpec::PROTOCOL_UDP;
    UC_RETURN_IF_ERROR(
        process::CheckPortIsFree(PublishedPort(port), udp ? SOCK_DGRAM : SOCK_STREAM, *address));
  }
  for (const std::string& path : request.paths()) {
    if (!PathExists(path))
      return absl::FailedPreconditionError("that machine has no " + QuoteInput(path));
  }
  return v1::CheckHostResponse();
}

}  // namespace uc::replicas
