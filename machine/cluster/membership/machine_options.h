// Builds a machine's record from the user's options and the properties of the host.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "uc/v1/local.pb.h"

namespace uc::membership {

// The properties of the host from which a machine's defaults are taken.
struct Host {
  std::string name;
  std::string platform;
  std::vector<std::string> addresses;
  std::string public_address;
  int mtu = 1500;
  std::vector<Ipv4Prefix> routed_networks;
};

absl::StatusOr<Host> InspectHost();

// A machine that has not been admitted yet, and so has no subnet.
struct Candidate {
  v1::Machine machine;
  uint32_t wireguard_port = 0;
  uint32_t wireguard_mtu = 0;
};

// Validates `options` and fills in defaults from `host`. An InvalidArgument error names the flag.
absl::StatusOr<Candidate> MakeCandidate(const v1::Identity& identity,
                                        const v1::MachineOptions& options, const Host& host);

absl::Status ValidateLabels(const google::protobuf::Map<std::string, std::string>& labels);

// Returns the address in its canonical spelling, or an empty string for "none".
absl::StatusOr<std::string> ParsePublicIp(const std::string& text);

// Converts IP or IP:PORT to IP:PORT. An IPv6 address with a port is written in brackets.
absl::StatusOr<std::string> ParseEndpoint(const std::string& text, uint32_t default_port);
using Endpoints = google::protobuf::RepeatedPtrField<std::string>;
// Applies ParseEndpoint to all of a machine's endpoints, and checks the limit on their number.
absl::StatusOr<Endpoints> ParseEndpoints(const Endpoints& texts, uint32_t default_port);

// Parses the cluster's network, where an empty text gives the default. Fails if the host already
// routes part of that network.
absl::StatusOr<Ipv4Prefix> ChooseNetwork(const std::string& text, const Host& host);

}  // namespace uc::membership
