// Opens gRPC channels between machines, with mutual TLS.
#pragma once

#include <memory>
#include <string>

#include "machine/host/tls/cluster_certificates.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc::tls {

// How often a channel pings a connection that has calls on it. Servers must allow pings this often.
inline constexpr absl::Duration kKeepaliveInterval = absl::Seconds(5);

// Returns a channel to `address` (IP:PORT), whose server must have a certificate for `tls_name`.
// The channel notices a dead machine within seconds, and then fails calls at once until the machine
// is back.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const std::string& tls_name,
                                           const Credentials& credentials);

}  // namespace uc::tls
