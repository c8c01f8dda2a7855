// Ports as `x-ports` and `uc run -p` write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// InvalidArgument quotes the text and says which part is wrong.
absl::StatusOr<v1::PortSpec> ParsePort(absl::string_view text);

// The same, but that TCP and UDP ports may be ranges of one length, as in 8000-8009:9000-9009.
absl::StatusOr<std::vector<v1::PortSpec>> ParsePorts(absl::string_view text);

// Whether the fields fit together. InvalidArgument gives the reason alone.
absl::Status ValidatePort(const v1::PortSpec& port);

// ParsePort reads the result back as `port`, but that a host port of zero is spelt out.
std::string FormatPort(const v1::PortSpec& port);

// IPv4 or IPv6, without brackets.
bool IsIpAddress(absl::string_view text);

bool IsHttp(const v1::PortSpec& port);

// Whether it is a TCP or UDP port of the whole cluster.
bool IsForwarded(const v1::PortSpec& port);

// Whether the daemon has yet to choose its `published_port`.
bool AwaitsFreePort(const v1::PortSpec& port);

// `published_port`, or what zero stands for.
uint16_t PublishedPort(const v1::PortSpec& port);

}  // namespace uc
