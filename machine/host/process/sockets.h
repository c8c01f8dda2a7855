// Socket addresses, and the socket calls that the machine's servers share.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "base/ipv4.h"

namespace uc::process {

// An IPv4, IPv6 or unix socket address, in the form that the socket calls take.
class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(Ipv4Address address, uint16_t port);

  // `host` is a numeric IPv4 or IPv6 address. No name is looked up.
  static absl::StatusOr<SocketAddress> Parse(const std::string& host, uint16_t port);
  static absl::StatusOr<SocketAddress> Unix(const std::string& path);
  // Returns the address of the other end, or an empty address if the connection has been reset.
  static SocketAddress PeerOf(const Fd& connection);

  int family() const { return storage_.ss_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }

  // These accessors are for calls that fill in the address, such as accept(2).
  sockaddr* mutable_get() { return reinterpret_cast<sockaddr*>(&storage_); }
  socklen_t* mutable_size() { return &size_; }

  // Returns the IPv4 address, or 0.0.0.0 for another family.
  Ipv4Address ipv4() const;

 private:
  sockaddr_storage storage_ = {};
  socklen_t size_ = sizeof(storage_);
};

// Opens a socket of `type`, as in socket(2), and connects it. With SOCK_NONBLOCK the connection may
// still be in progress.
absl::StatusOr<Fd> Connect(const SocketAddress& address, int type);

// Binds a socket, even to an IP address that the machine does not have yet, and listens unless it
// is a datagram socket. Returns AlreadyExists if the address is in use.
absl::StatusOr<Fd> Listen(const SocketAddress& address, int type);

// Returns FailedPrecondition, naming the port, if another program has bound the port on `address`.
// The default checks all addresses.
absl::Status CheckPortIsFree(uint16_t port, int type, Ipv4Address address = {});

}  // namespace uc::process
