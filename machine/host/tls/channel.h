#pragma once

#include <memory>
#include <string>

#include "machine/host/tls/certificates.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc {

// How often a channel checks a connection with calls on it. Servers must allow pings this often.
inline constexpr absl::Duration kKeepaliveInterval = absl::Seconds(5);

// A channel with mutual TLS to `address` (IP:PORT), whose server must prove to be `tls_name`. It
// notices a dead machine within seconds, and then fails calls at once until the machine is back.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const std::string& tls_name,
                                           const Credentials& credentials);

}  // namespace uc
