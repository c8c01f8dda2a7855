#include "machine/network/interfaces/interfaces.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <array>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"

namespace uc::interfaces {
namespace {

// Formats an IP address. Returns an empty string for any other family.
std::string TextOf(const sockaddr& address) {
  std::array<char, INET6_ADDRSTRLEN> text = {};
  if (address.sa_family == AF_INET) {
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in&>(address).sin_addr, text.data(),
              text.size());
  } else if (address.sa_family == AF_INET6) {
    inet_ntop(AF_INET6, &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, text.data(),
              text.size());
  }
  return text.data();
}

}  // namespace

absl::StatusOr<std::vector<InterfaceAddress>> ListAddresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return ErrnoError("listing the machine's addresses");
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    // The label is "eth0", or "eth0:1" for an alias.
    const std::string label = entry->ifa_name;
    if (std::string text = TextOf(*entry->ifa_addr); !text.empty()) {
      addresses.push_back({label.substr(0, label.find(':')), std::move(text)});
    }
  }
  freeifaddrs(list);
  return addresses;
}

absl::StatusOr<std::vector<Route>> ListRoutes() {
  UC_ASSIGN_OR_RETURN(const std::string table, ReadFile("/proc/thread-self/net/route"));
  std::vector<Route> routes;
  for (const absl::string_view line : absl::StrSplit(table, '\n')) {
    // The columns are Iface, Destination, Gateway, Flags, RefCnt, Use, Metric and Mask.
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    uint32_t destination = 0;
    uint32_t mask = 0;
    int metric = 0;
    if (fields.size() >= 8 && fields[0] != "*" && absl::SimpleHexAtoi(fields[1], &destination) &&
        absl::SimpleAtoi(fields[6], &metric) && absl::SimpleHexAtoi(fields[7], &mask)) {
      routes.push_back({fields[0], {{ntohl(destination)}, std::popcount(mask)}, metric});
    }
  }
  return routes;
}

absl::StatusOr<int> MtuOf(const std::string& interface) {
  const Fd any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request = {};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(any_socket.get(), SIOCGIFMTU, &request) != 0) return ErrnoError(interface);
  return request.ifr_mtu;
}

absl::StatusOr<std::string> HardwareAddressOf(const std::string& interface) {
  const Fd any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request = {};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(any_socket.get(), SIOCGIFHWADDR, &request) != 0) return ErrnoError(interface);
  std::string text;
  for (const char byte : absl::string_view(request.ifr_hwaddr.sa_data, IFHWADDRLEN))
    absl::StrAppend(&text, text.empty() ? "" : ":", absl::Hex(byte, absl::kZeroPad2));
  return text;
}

bool FiltersBridgedPackets() {
  return ReadFile("/proc/sys/net/bridge/bridge-nf-call-iptables").value_or("").starts_with('1');
}

absl::Status SetKernelOption(const std::string& name, absl::string_view value) {
  const std::string path = "/proc/sys/net/ipv4/" + name;
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file.valid() ? Annotate(WriteAll(file.get(), value), path) : ErrnoError(path);
}

absl::Status RouteLoopbackThrough(const std::string& interface) {
  return SetKernelOption(absl::StrCat("conf/", interface, "/route_localnet"), "1");
}

absl::Status AllowHairpins(const std::string& bridge) {
  UC_ASSIGN_OR_RETURN(const std::string ports,
                      RunChecked({"ip", "-oneline", "-details", "link", "show", "master", bridge}));
  std::string commands;
  for (const absl::string_view line : absl::StrSplit(ports, '\n')) {
    // A line looks like "7: veth0@if2: <BROADCAST,...> ... hairpin off ...".
    if (!absl::StrContains(line, " hairpin off ")) continue;
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" @:"));
    absl::StrAppend(&commands, "link set dev ", words[2], " type bridge_slave hairpin on\n");
  }
  if (commands.empty()) return absl::OkStatus();
  return RunChecked({"ip", "-force", "-batch", "-"}, {.input = commands}).status();
}

}  // namespace uc::interfaces
