#include "machine/network/firewall/conntrack.h"

#include <libmnl/libmnl.h>
#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <netinet/in.h>

#include <array>
#include <initializer_list>
#include <memory>

#include "base/status.h"
#include "machine/network/firewall/packet_rules.h"

namespace uc::firewall {
namespace {

using Socket = std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)>;

// A netlink request to conntrack, with the buffer that holds it.
struct Request {
  Request(uint16_t type, uint16_t flags) : header(mnl_nlmsg_put_header(bytes.data())) {
    header->nlmsg_type = NFNL_SUBSYS_CTNETLINK << 8 | type;
    header->nlmsg_flags = NLM_F_REQUEST | flags;
    static_cast<nfgenmsg*>(mnl_nlmsg_put_extra_header(header, sizeof(nfgenmsg)))->nfgen_family =
        AF_INET;
  }

  alignas(nlmsghdr) std::array<char, 256> bytes = {};
  nlmsghdr* header;
};

Socket OpenSocket() {
  return {mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC), mnl_socket_close};
}

absl::Status Exchange(const Socket& socket, const Request& request, mnl_cb_t on_message = nullptr,
                      void* context = nullptr) {
  if (socket == nullptr ||
      mnl_socket_sendto(socket.get(), request.header, request.header->nlmsg_len) < 0) {
    return ErrnoError("conntrack");
  }
  alignas(nlmsghdr) std::array<char, 32768> reply;
  int result = MNL_CB_OK;
  while (result == MNL_CB_OK) {
    const ssize_t size = mnl_socket_recvfrom(socket.get(), reply.data(), reply.size());
    result = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply.data(), size, 0, 0, on_message, context);
  }
  return result == MNL_CB_STOP ? absl::OkStatus() : ErrnoError("conntrack");
}

// Returns the big-endian number that `path` leads to through the nested attributes, or zero.
uint32_t NumberAt(const nlmsghdr* message, std::initializer_list<uint16_t> path) {
  const auto* begin =
      static_cast<const uint8_t*>(mnl_nlmsg_get_payload_offset(message, sizeof(nfgenmsg)));
  const auto* end = static_cast<const uint8_t*>(mnl_nlmsg_get_payload_tail(message));
  for (const uint16_t type : path) {
    const auto* attribute = reinterpret_cast<const nlattr*>(begin);
    while (true) {
      const auto left = end - reinterpret_cast<const uint8_t*>(attribute);
      if (!mnl_attr_ok(attribute, static_cast<int>(left))) return 0;
      if (mnl_attr_get_type(attribute) == type) break;
      attribute = mnl_attr_next(attribute);
    }
    begin = static_cast<const uint8_t*>(mnl_attr_get_payload(attribute));
    end = begin + mnl_attr_get_payload_len(attribute);
  }
  uint32_t number = 0;
  for (; begin != end; ++begin) number = number << 8 | *begin;
  return number;
}

routes::Backend EndpointOf(const nlmsghdr* message, uint16_t tuple, uint16_t address,
                           uint16_t port) {
  return {{NumberAt(message, {tuple, CTA_TUPLE_IP, address})},
          static_cast<uint16_t>(NumberAt(message, {tuple, CTA_TUPLE_PROTO, port}))};
}

int AddFlow(const nlmsghdr* message, void* flows) {
  const uint32_t protocol = NumberAt(message, {CTA_TUPLE_ORIG, CTA_TUPLE_PROTO, CTA_PROTO_NUM});
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) return MNL_CB_OK;
  const uint32_t state =
      NumberAt(message, {CTA_PROTOINFO, CTA_PROTOINFO_TCP, CTA_PROTOINFO_TCP_STATE});
  static_cast<std::vector<Flow>*>(flows)->push_back(
      {.udp = protocol == IPPROTO_UDP,
       .client = EndpointOf(message, CTA_TUPLE_ORIG, CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT),
       .original_destination =
           EndpointOf(message, CTA_TUPLE_ORIG, CTA_IP_V4_DST, CTA_PROTO_DST_PORT),
       .actual_destination =
           EndpointOf(message, CTA_TUPLE_REPLY, CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT),
       .forwarded = (NumberAt(message, {CTA_MARK}) & kForwardedMark) != 0,
       .open = state >= TCP_CONNTRACK_SYN_SENT && state <= TCP_CONNTRACK_CLOSE_WAIT});
  return MNL_CB_OK;
}

void PutTuple(const Flow& flow, nlmsghdr* message) {
  nlattr* tuple = mnl_attr_nest_start(message, CTA_TUPLE_ORIG);
  nlattr* addresses = mnl_attr_nest_start(message, CTA_TUPLE_IP);
  mnl_attr_put_u32(message, CTA_IP_V4_SRC, htonl(flow.client.address.bits));
  mnl_attr_put_u32(message, CTA_IP_V4_DST, htonl(flow.original_destination.address.bits));
  mnl_attr_nest_end(message, addresses);
  nlattr* ports = mnl_attr_nest_start(message, CTA_TUPLE_PROTO);
  mnl_attr_put_u8(message, CTA_PROTO_NUM, flow.udp ? IPPROTO_UDP : IPPROTO_TCP);
  mnl_attr_put_u16(message, CTA_PROTO_SRC_PORT, htons(flow.client.port));
  mnl_attr_put_u16(message, CTA_PROTO_DST_PORT, htons(flow.original_destination.port));
  mnl_attr_nest_end(message, ports);
  mnl_attr_nest_end(message, tuple);
}

}  // namespace

absl::StatusOr<std::vector<Flow>> ListFlows() {
  std::vector<Flow> flows;
  UC_RETURN_IF_ERROR(
      Exchange(OpenSocket(), Request(IPCTNL_MSG_CT_GET, NLM_F_DUMP), AddFlow, &flows));
  return flows;
}

absl::Status DeleteFlows(const std::vector<Flow>& flows) {
  const Socket socket = OpenSocket();
  for (const Flow& flow : flows) {
    const Request request(IPCTNL_MSG_CT_DELETE, NLM_F_ACK);
    PutTuple(flow, request.header);
    const absl::Status status = Exchange(socket, request);
    if (!absl::IsNotFound(status)) UC_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace uc::firewall
