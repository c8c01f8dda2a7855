// From what the user asks of a machine, and what its host is like, to its record.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "uc/v1/local.pb.h"

namespace uc {

struct Host {
  std::string name;
  std::string platform;
  std::vector<std::string> addresses;
  std::string public_address;
  int mtu = 1500;
  std::vector<Ipv4Prefix> routed_networks;
};

absl::StatusOr<Host> InspectHost();

// A machine before it has a subnet.
struct Candidate {
  v1::Machine machine;
  uint32_t wireguard_port = 0;
  uint32_t wireguard_mtu = 0;
};

// InvalidArgument names the flag.
absl::StatusOr<Candidate> MakeCandidate(const v1::Identity& identity,
                                        const v1::MachineOptions& options, const Host& host);

absl::Status ValidateLabels(const google::protobuf::Map<std::string, std::string>& labels);

// "none" gives an empty one.
absl::StatusOr<std::string> ParsePublicIp(const std::string& text);

// IP or IP:PORT, with IPv6 in brackets if it has a port, to IP:PORT.
absl::StatusOr<std::string> ParseEndpoint(const std::string& text, uint32_t default_port);
// The same for all of a machine's, whose number is limited.
using Endpoints = google::protobuf::RepeatedPtrField<std::string>;
absl::StatusOr<Endpoints> ParseEndpoints(const Endpoints& texts, uint32_t default_port);

// Empty gives the default. Fails if the host already routes any of it.
absl::StatusOr<Ipv4Prefix> ChooseNetwork(const std::string& text, const Host& host);

}  // namespace uc
