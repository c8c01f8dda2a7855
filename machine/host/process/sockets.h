// Socket addresses and the few calls on them that the machine's servers share.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "base/ipv4.h"

namespace uc {

class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(Ipv4Address address, uint16_t port);

  // `host` is a numeric IPv4 or IPv6 address. No name is looked up.
  static absl::StatusOr<SocketAddress> Parse(const std::string& host, uint16_t port);
  static absl::StatusOr<SocketAddress> Unix(const std::string& path);

  int family() const { return storage_.ss_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }

  // For calls that fill the address in.
  sockaddr* mutable_get() { return reinterpret_cast<sockaddr*>(&storage_); }
  socklen_t* mutable_size() { return &size_; }

  // 0.0.0.0 for another family.
  Ipv4Address ipv4() const;

 private:
  sockaddr_storage storage_ = {};
  socklen_t size_ = sizeof(storage_);
};

// `type` is as for socket(2). With SOCK_NONBLOCK the connection may still be under way.
absl::StatusOr<Fd> Connect(const SocketAddress& address, int type);

// Binds, even to an IP address that the machine does not have yet, and listens if `type` has
// connections. AlreadyExists if the address is in use.
absl::StatusOr<Fd> Listen(const SocketAddress& address, int type);

// FailedPrecondition, naming the port, if another program has it on `address`, or by default on
// any.
absl::Status CheckPortIsFree(uint16_t port, int type, Ipv4Address address = {});

}  // namespace uc
