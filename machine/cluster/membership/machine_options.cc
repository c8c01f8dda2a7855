#include "machine/cluster/membership/machine_options.h"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/network/interfaces/host_network.h"
#include "machine/network/routes/service_addresses.h"
#include "resolver/machine_settings.h"
#include "resolver/names.h"
#include "resolver/platforms.h"

namespace uc::membership {
namespace {

constexpr int kWireguardOverhead = 80;
constexpr int kMaxDefaultMtu = 1420;
constexpr size_t kMaxEndpoints = 16;

// Returns the canonical spelling of an IP address, or nullopt if `text` is not an address.
std::optional<std::string> CanonicalIp(const std::string& text) {
  const int family = absl::StrContains(text, ':') ? AF_INET6 : AF_INET;
  in6_addr bytes = {};
  std::array<char, INET6_ADDRSTRLEN> spelling = {};
  if (absl::StrContains(text, '\0') || inet_pton(family, text.c_str(), &bytes) != 1)
    return std::nullopt;
  return inet_ntop(family, &bytes, spelling.data(), spelling.size());
}

std::string DefaultPublicIp(const Host& host, const std::string& dialed) {
  const std::string address = CanonicalIp(dialed).value_or("");
  const bool better = host.public_address.empty() || (absl::StrContains(host.public_address, ':') &&
                                                      !absl::StrContains(address, ':'));
  return better && interfaces::IsPublic(address) ? address : host.public_address;
}

}  // namespace

absl::StatusOr<Host> InspectHost() {
  utsname system = {};
  if (uname(&system) != 0) return ErrnoError("uname");
  UC_ASSIGN_OR_RETURN(const interfaces::HostNetwork network, interfaces::InspectHostNetwork());
  return Host{.name = system.nodename,
              .platform = "linux/" + DockerArchitecture(system.machine),
              .addresses = network.addresses,
              .public_address = network.public_address,
              .mtu = network.mtu,
              .routed_networks = network.routed_networks};
}

absl::StatusOr<Candidate> MakeCandidate(const v1::Identity& identity,
                                        const v1::MachineOptions& options, const Host& host) {
  Candidate candidate = {.wireguard_port = options.wireguard_port(),
                         .wireguard_mtu = options.wireguard_mtu()};
  if (candidate.wireguard_port == 0) candidate.wireguard_port = kDefaultWireguardPort;
  if (candidate.wireguard_mtu == 0)
    candidate.wireguard_mtu = std::min(host.mtu - kWireguardOverhead, kMaxDefaultMtu);
  if (candidate.wireguard_port > 65535)
    return absl::InvalidArgumentError("--wg-port: must be from 1 to 65535");
  if (candidate.wireguard_mtu < 576 || candidate.wireguard_mtu > 9000) {
    return absl::InvalidArgumentError("--wg-mtu: must be from 576 to 9000");
  }

  v1::Machine& machine = candidate.machine;
  machine.set_id(identity.machine_id());
  machine.set_wireguard_public_key(identity.wireguard_public_key());
  machine.set_platform(host.platform);
  machine.set_ingress(!options.no_ingress());
  machine.set_spot(options.spot());
  UC_RETURN_IF_ERROR(Annotate(ValidateLabels(options.labels()), "--label"));
  *machine.mutable_labels() = options.labels();
  machine.set_name(options.name().empty() ? ToDnsLabel(host.name.substr(0, host.name.find('.')))
                                          : options.name());
  if (machine.name().empty()) machine.set_name("machine");
  UC_RETURN_IF_ERROR(ValidateMachineName(machine.name()));
  machine.set_public_ip(DefaultPublicIp(host, options.dialed_address()));
  if (!options.public_ip().empty() && options.public_ip() != "auto") {
    UC_ASSIGN_OR_RETURN(*machine.mutable_public_ip(), ParsePublicIp(options.public_ip()));
  }

  std::vector<std::string> endpoints(options.wireguard_endpoints().begin(),
                                     options.wireguard_endpoints().end());
  if (endpoints.empty()) {
    endpoints = host.addresses;
    endpoints.resize(std::min(endpoints.size(), kMaxEndpoints - 1));
    if (!machine.public_ip().empty() &&
        std::count(endpoints.begin(), endpoints.end(), machine.public_ip()) == 0) {
      endpoints.push_back(machine.public_ip());
    }
  }
  UC_ASSIGN_OR_RETURN(
      *machine.mutable_wireguard_endpoints(),
      ParseEndpoints({endpoints.begin(), endpoints.end()}, candidate.wireguard_port));
  return candidate;
}

absl::Status ValidateLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  for (const auto& [key, value] : labels) UC_RETURN_IF_ERROR(ValidateMachineLabel(key, value));
  if (labels.size() <= kMaxMachineLabels) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a machine has at most ", kMaxMachineLabels, " labels"));
}

absl::StatusOr<std::string> ParsePublicIp(const std::string& text) {
  if (text == "none") return "";
  if (std::optional<std::string> address = CanonicalIp(text)) return *address;
  return absl::InvalidArgumentError(
      absl::StrCat("--public-ip: \"", text, "\" is not an IP address or \"none\""));
}

absl::StatusOr<std::string> ParseEndpoint(const std::string& text, uint32_t default_port) {
  std::optional<std::string> address = CanonicalIp(text);
  uint32_t port = default_port;
  if (const size_t colon = text.rfind(':'); !address && colon != std::string::npos && colon > 0) {
    const bool bracketed = text.front() == '[' && text[colon - 1] == ']';
    const std::string host = bracketed ? text.substr(1, colon - 2) : text.substr(0, colon);
    if (bracketed == absl::StrContains(host, ':') &&
        absl::SimpleAtoi(text.substr(colon + 1), &port)) {
      address = CanonicalIp(host);
    }
  }
  if (!address || port == 0 || port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("--wg-endpoint: \"", text, "\" is not IP, IP:PORT or [IPv6]:PORT"));
  }
  return absl::StrContains(*address, ':') ? absl::StrCat("[", *address, "]:", port)
                                          : absl::StrCat(*address, ":", port);
}

absl::StatusOr<Endpoints> ParseEndpoints(const Endpoints& texts, uint32_t default_port) {
  if (static_cast<size_t>(texts.size()) > kMaxEndpoints)
    return absl::InvalidArgumentError(absl::StrCat("--wg-endpoint: the limit is ", kMaxEndpoints));
  Endpoints endpoints;
  for (const std::string& text : texts) {
    UC_ASSIGN_OR_RETURN(*endpoints.Add(), ParseEndpoint(text, default_port));
  }
  return endpoints;
}

absl::StatusOr<Ipv4Prefix> ChooseNetwork(const std::string& text, const Host& host) {
  UC_ASSIGN_OR_RETURN(const Ipv4Prefix network, ParseClusterNetwork(text));
  if (network.Overlaps(routes::kServiceRange)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--network: ", network.ToString(), " overlaps ", routes::kServiceRange.ToString(),
        ", where services have their addresses; choose another, such as 10.210.0.0/16"));
  }
  for (const Ipv4Prefix& routed : host.routed_networks) {
    // A wider route, such as a VPN's 10.0.0.0/8, is no conflict, because the cluster's narrower
    // route wins.
    if (routed.length >= network.length && routed.Overlaps(network)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the cluster's network ", network.ToString(), " overlaps ", routed.ToString(),
          ", which this host uses; free that range, or found the cluster with another --network"));
    }
  }
  return network;
}

}  // namespace uc::membership
