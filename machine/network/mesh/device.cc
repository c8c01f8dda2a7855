#include "machine/network/mesh/device.h"

#include <net/if.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"
#include "machine/network/interfaces/interfaces.h"
#include "machine/network/routes/service_addresses.h"

namespace uc::mesh {
namespace {

constexpr char kProcessName[] = "wireguard-go";
constexpr int kDefaultMtu = 1420;
constexpr absl::Duration kStartTimeout = absl::Seconds(10);
// This protocol number tags the route that outlives the interface, so that Remove can find it.
constexpr char kRouteProtocol[] = "210";

bool InterfaceExists() { return if_nametoindex(ports::kMeshInterface) != 0; }

absl::Status AddKernelInterface() {
  return RunChecked({"ip", "link", "add", ports::kMeshInterface, "type", "wireguard"}).status();
}

// The control ports lie in the ephemeral range, so an outgoing connection could otherwise take one.
absl::Status ReserveControlPorts() {
  UC_ASSIGN_OR_RETURN(std::string ports, ReadFile("/proc/sys/net/ipv4/ip_local_reserved_ports"));
  absl::StripAsciiWhitespace(&ports);
  absl::StrAppend(&ports, ports.empty() ? "" : ",", ports::kPeerPort, "-", ports::kStorePeerPort);
  return interfaces::SetKernelOption("ip_local_reserved_ports", ports);
}

}  // namespace

Device::Device(Options options, std::unique_ptr<process::ManagedProcess> process)
    : options_(std::move(options)), process_(std::move(process)) {
  if (options_.mtu == 0) options_.mtu = kDefaultMtu;
}

absl::StatusOr<std::unique_ptr<Device>> Device::Open(Options options,
                                                     std::function<void()> on_restart) {
  LogIfError("reserving the control ports", ReserveControlPorts());
  if (!process::ManagedProcess::IsRunning(kProcessName, options.folders.run) &&
      (InterfaceExists() || AddKernelInterface().ok())) {
    return std::make_unique<Device>(std::move(options), nullptr);
  }
  const auto argv = [] {
    return std::vector<std::string>{kProcessName, "-f", ports::kMeshInterface};
  };
  auto process = process::ManagedProcess::Start(
      {.name = kProcessName,
       .run_folder = options.folders.run,
       .log_folder = options.folders.log,
       .argv = argv,
       .environment = {{"LOG_LEVEL", "error"}, {"WG_PROCESS_FOREGROUND", "1"}},
       .on_restart = std::move(on_restart),
       .probe = ProbeWireGuardGo});
  UC_RETURN_IF_ERROR(Annotate(process.status(), "this kernel has no WireGuard"));
  return std::make_unique<Device>(std::move(options), *std::move(process));
}

absl::Status Device::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  if (InterfaceExists()) {
    UC_RETURN_IF_ERROR(RunChecked({"ip", "link", "delete", ports::kMeshInterface}).status());
  }
  return RunChecked({"ip", "route", "flush", "table", "all", "type", "unreachable", "proto",
                     kRouteProtocol})
      .status();
}

absl::StatusOr<WireGuardState> Device::Restore() const {
  if (!process_ && !InterfaceExists()) UC_RETURN_IF_ERROR(AddKernelInterface());
  UC_ASSIGN_OR_RETURN(WireGuardState state, AwaitState());
  if (state.private_key != options_.private_key || state.port != options_.port) {
    // WireGuard binds its port only when the interface comes up, and wireguard-go then fails
    // silently if the port is taken.
    if (state.port != options_.port)
      UC_RETURN_IF_ERROR(process::CheckPortIsFree(options_.port, SOCK_DGRAM));
    UC_RETURN_IF_ERROR(SetWireGuardIdentity(options_.private_key, options_.port));
    UC_ASSIGN_OR_RETURN(state, ReadWireGuard());
  }
  UC_RETURN_IF_ERROR(RestoreAddressing());
  return state;
}

absl::StatusOr<WireGuardState> Device::AwaitState() const {
  const absl::Time deadline = absl::Now() + kStartTimeout;
  for (ExponentialBackoff backoff(absl::Milliseconds(5), absl::Seconds(1), 1.5);;) {
    absl::StatusOr<WireGuardState> state = ReadWireGuard();
    if (state.ok() || !process_ || absl::IsNotFound(state.status())) return state;
    if (process_->pid() == 0 || absl::Now() > deadline) {
      return absl::UnavailableError(
          absl::StrCat("wireguard-go is not running: ", process_->LastOutput()));
    }
    absl::SleepFor(backoff.Next());
  }
}

absl::Status Device::RestoreAddressing() const {
  const std::string self = ports::MachineAddress(options_.subnet).ToString();
  UC_ASSIGN_OR_RETURN(const std::vector<interfaces::InterfaceAddress> addresses,
                      interfaces::ListAddresses());
  UC_ASSIGN_OR_RETURN(const std::vector<interfaces::Route> routes, interfaces::ListRoutes());
  const bool has_address =
      std::ranges::any_of(addresses, [&](const interfaces::InterfaceAddress& entry) {
        return entry.interface == ports::kMeshInterface && entry.address == self;
      });
  const auto has_route = [&](const Ipv4Prefix& destination) {
    return std::ranges::any_of(routes, [&](const interfaces::Route& route) {
      return route.interface == ports::kMeshInterface && route.destination == destination;
    });
  };
  if (has_address && has_route(options_.network) && has_route(routes::kServiceRange) &&
      interfaces::MtuOf(ports::kMeshInterface).value_or(0) == options_.mtu) {
    return absl::OkStatus();
  }

  // Global forwarding is left to Docker, which closes the FORWARD chain when it turns that on.
  UC_RETURN_IF_ERROR(interfaces::SetKernelOption(
      absl::StrCat("conf/", ports::kMeshInterface, "/forwarding"), "1"));
  // While the interface is gone, the unreachable route keeps mesh packets off the default route.
  // The route to the services gives the machine's own calls to them the mesh address as a source.
  const std::string commands = absl::Substitute(
      "route replace unreachable $0 metric 4096 proto $1\n"
      "address replace $2/32 dev $3\n"
      "link set $3 mtu $4 up\n"
      "route replace $0 dev $3 src $2\n"
      "route replace $5 dev $3 src $2\n",
      options_.network.ToString(), kRouteProtocol, self, ports::kMeshInterface, options_.mtu,
      routes::kServiceRange.ToString());
  return RunChecked({"ip", "-batch", "-"}, {.input = commands}).status();
}

}  // namespace uc::mesh
