// Parses and formats ports as `x-ports` and `uc run -p` write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// Parses one port. An InvalidArgument error quotes the text and says which part is wrong.
absl::StatusOr<v1::PortSpec> ParsePort(absl::string_view text);

// Works like ParsePort, but also accepts TCP and UDP ranges of equal length, as in
// 8000-8009:9000-9009.
absl::StatusOr<std::vector<v1::PortSpec>> ParsePorts(absl::string_view text);

// Checks that the port's fields fit together. The InvalidArgument error gives only the reason, and
// does not quote the port.
absl::Status ValidatePort(const v1::PortSpec& port);

// Returns text that ParsePort reads back as `port`, except that a host port of zero is written as
// the number that it stands for, and a redirect as `www.example.com/https -> example.com`.
std::string FormatPort(const v1::PortSpec& port);

// Returns whether `text` is an IPv4 or IPv6 address, without brackets.
bool IsIpAddress(absl::string_view text);

// Returns whether `text` is an IP address or a CIDR, of either family, without brackets.
bool IsAddressRange(absl::string_view text);

// Returns whether the port's protocol is HTTP or HTTPS.
bool IsHttp(const v1::PortSpec& port);

// Returns whether the ingress itself passes the port's HTTP(S) requests to the service, as opposed
// to a snippet's site and a redirect.
bool IsProxiedSite(const v1::PortSpec& port);

bool IsRedirect(const v1::PortSpec& port);

// Returns whether two ports with the same hostname and number can both be served, each under its
// own path.
bool CanShareSite(const v1::PortSpec& a, const v1::PortSpec& b);

// Returns whether the port is a TCP or UDP port that the whole cluster publishes.
bool IsForwarded(const v1::PortSpec& port);

// Returns whether the daemon has yet to choose the port's `published_port`.
bool AwaitsFreePort(const v1::PortSpec& port);

// Returns `published_port`. If that is zero, returns 80 for HTTP, 443 for HTTPS, and otherwise the
// container port.
uint16_t PublishedPort(const v1::PortSpec& port);

}  // namespace uc
