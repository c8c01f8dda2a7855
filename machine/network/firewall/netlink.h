// Requests to netfilter over netlink, in the calling thread's network namespace.
#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace uc::firewall::netlink {

using Socket = std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)>;

// A request about IPv4 to one subsystem of netfilter, with the buffer that holds it.
struct Request {
  Request(uint8_t subsystem, uint8_t type, uint16_t flags, uint16_t resource = 0);

  alignas(nlmsghdr) std::array<char, 256> bytes = {};
  nlmsghdr* header;
};

// Returns null on failure, which Exchange then reports.
Socket Open();

// Sends the request, and passes each message of the reply to `on_message`, up to the end of a dump
// or the acknowledgement. An error starts with `subject`.
absl::Status Exchange(absl::string_view subject, const Socket& socket, const Request& request,
                      mnl_cb_t on_message = nullptr, void* context = nullptr);

// Returns the payload that `path` leads to through the message's nested attributes, or no bytes.
absl::string_view BytesAt(const nlmsghdr* message, std::initializer_list<uint16_t> path);

// Returns the same payload as a big-endian number.
uint32_t NumberAt(const nlmsghdr* message, std::initializer_list<uint16_t> path);

}  // namespace uc::firewall::netlink
