#include "machine/network/firewall/netlink.h"

#include <linux/netfilter/nfnetlink.h>
#include <netinet/in.h>

#include "base/status.h"

namespace uc::firewall::netlink {

Request::Request(uint8_t subsystem, uint8_t type, uint16_t flags, uint16_t resource)
    : header(mnl_nlmsg_put_header(bytes.data())) {
  header->nlmsg_type = subsystem << 8 | type;
  header->nlmsg_flags = NLM_F_REQUEST | flags;
  *static_cast<nfgenmsg*>(mnl_nlmsg_put_extra_header(header, sizeof(nfgenmsg))) = {
      .nfgen_family = AF_INET, .res_id = htons(resource)};
}

Socket Open() { return {mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC), mnl_socket_close}; }

absl::Status Exchange(absl::string_view subject, const Socket& socket, const Request& request,
                      mnl_cb_t on_message, void* context) {
  if (socket == nullptr ||
      mnl_socket_sendto(socket.get(), request.header, request.header->nlmsg_len) < 0) {
    return ErrnoError(subject);
  }
  alignas(nlmsghdr) std::array<char, 32768> reply;
  int result = MNL_CB_OK;
  while (result == MNL_CB_OK) {
    const ssize_t size = mnl_socket_recvfrom(socket.get(), reply.data(), reply.size());
    result = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply.data(), size, 0, 0, on_message, context);
  }
  return result == MNL_CB_STOP ? absl::OkStatus() : ErrnoError(subject);
}

absl::string_view BytesAt(const nlmsghdr* message, std::initializer_list<uint16_t> path) {
  const auto* begin =
      static_cast<const char*>(mnl_nlmsg_get_payload_offset(message, sizeof(nfgenmsg)));
  const auto* end = static_cast<const char*>(mnl_nlmsg_get_payload_tail(message));
  for (const uint16_t type : path) {
    const auto* attribute = reinterpret_cast<const nlattr*>(begin);
    while (true) {
      const auto left = end - reinterpret_cast<const char*>(attribute);
      if (!mnl_attr_ok(attribute, static_cast<int>(left))) return {};
      if (mnl_attr_get_type(attribute) == type) break;
      attribute = mnl_attr_next(attribute);
    }
    begin = static_cast<const char*>(mnl_attr_get_payload(attribute));
    end = begin + mnl_attr_get_payload_len(attribute);
  }
  return {begin, static_cast<size_t>(end - begin)};
}

uint32_t NumberAt(const nlmsghdr* message, std::initializer_list<uint16_t> path) {
  uint32_t number = 0;
  for (const char byte : BytesAt(message, path)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace uc::firewall::netlink
