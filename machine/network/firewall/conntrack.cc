#include "machine/network/firewall/conntrack.h"

#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <netinet/in.h>

#include "base/status.h"
#include "machine/network/firewall/netlink.h"
#include "machine/network/firewall/packet_rules.h"

namespace uc::firewall {
namespace {

using netlink::NumberAt;

constexpr char kConntrack[] = "conntrack";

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
  const bool open = state >= TCP_CONNTRACK_SYN_SENT && state <= TCP_CONNTRACK_CLOSE_WAIT;
  if (protocol == IPPROTO_TCP && !open) return MNL_CB_OK;
  static_cast<std::vector<Flow>*>(flows)->push_back(
      {.udp = protocol == IPPROTO_UDP,
       .client = EndpointOf(message, CTA_TUPLE_ORIG, CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT),
       .original_destination =
           EndpointOf(message, CTA_TUPLE_ORIG, CTA_IP_V4_DST, CTA_PROTO_DST_PORT),
       .actual_destination =
           EndpointOf(message, CTA_TUPLE_REPLY, CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT),
       .mark = NumberAt(message, {CTA_MARK}),
       .connecting = state == TCP_CONNTRACK_SYN_SENT});
  return MNL_CB_OK;
}

void PutPorts(bool udp, uint16_t source, uint16_t destination, nlmsghdr* message) {
  nlattr* ports = mnl_attr_nest_start(message, CTA_TUPLE_PROTO);
  mnl_attr_put_u8(message, CTA_PROTO_NUM, udp ? IPPROTO_UDP : IPPROTO_TCP);
  mnl_attr_put_u16(message, CTA_PROTO_SRC_PORT, htons(source));
  mnl_attr_put_u16(message, CTA_PROTO_DST_PORT, htons(destination));
  mnl_attr_nest_end(message, ports);
}

void PutTuple(const Flow& flow, nlmsghdr* message) {
  nlattr* tuple = mnl_attr_nest_start(message, CTA_TUPLE_ORIG);
  nlattr* addresses = mnl_attr_nest_start(message, CTA_TUPLE_IP);
  mnl_attr_put_u32(message, CTA_IP_V4_SRC, htonl(flow.client.address.bits));
  mnl_attr_put_u32(message, CTA_IP_V4_DST, htonl(flow.original_destination.address.bits));
  mnl_attr_nest_end(message, addresses);
  PutPorts(flow.udp, flow.client.port, flow.original_destination.port, message);
  mnl_attr_nest_end(message, tuple);
}

}  // namespace

absl::StatusOr<std::vector<Flow>> ListFlows() {
  const netlink::Request request(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_DUMP);
  std::vector<Flow> flows;
  UC_RETURN_IF_ERROR(netlink::Exchange(kConntrack, netlink::Open(), request, AddFlow, &flows));
  return flows;
}

absl::StatusOr<std::optional<Flow>> RereadFlow(const Flow& flow) {
  const netlink::Request request(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_ACK);
  PutTuple(flow, request.header);
  std::vector<Flow> found;
  const absl::Status status =
      netlink::Exchange(kConntrack, netlink::Open(), request, AddFlow, &found);
  if (!absl::IsNotFound(status)) UC_RETURN_IF_ERROR(status);
  // The caller may have used the same port for a new connection, to another replica.
  if (found.empty() || found[0].actual_destination != flow.actual_destination) return std::nullopt;
  return found[0];
}

absl::Status ChangeMark(const Flow& flow, uint32_t set, uint32_t clear) {
  const netlink::Request request(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_NEW, NLM_F_ACK);
  PutTuple(flow, request.header);
  mnl_attr_put_u32(request.header, CTA_MARK, htonl(set));
  mnl_attr_put_u32(request.header, CTA_MARK_MASK, htonl(set | clear));
  const absl::Status status = netlink::Exchange(kConntrack, netlink::Open(), request);
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::StatusOr<uint16_t> FindCalledPort(bool udp, const sockaddr_in6& local,
                                        const sockaddr_in6& visitor) {
  const netlink::Request request(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, NLM_F_ACK);
  nlmsghdr* message = request.header;
  static_cast<nfgenmsg*>(mnl_nlmsg_get_payload(message))->nfgen_family = AF_INET6;
  nlattr* tuple = mnl_attr_nest_start(message, CTA_TUPLE_REPLY);
  nlattr* addresses = mnl_attr_nest_start(message, CTA_TUPLE_IP);
  mnl_attr_put(message, CTA_IP_V6_SRC, sizeof(in6_addr), &local.sin6_addr);
  mnl_attr_put(message, CTA_IP_V6_DST, sizeof(in6_addr), &visitor.sin6_addr);
  mnl_attr_nest_end(message, addresses);
  PutPorts(udp, ntohs(local.sin6_port), ntohs(visitor.sin6_port), message);
  mnl_attr_nest_end(message, tuple);
  uint16_t port = 0;
  const auto read_port = [](const nlmsghdr* reply, void* found) -> int {
    if ((NumberAt(reply, {CTA_MARK}) & kForwardedMark) != 0) {
      *static_cast<uint16_t*>(found) =
          NumberAt(reply, {CTA_TUPLE_ORIG, CTA_TUPLE_PROTO, CTA_PROTO_DST_PORT});
    }
    return MNL_CB_OK;
  };
  // The relay asks about every datagram, so the socket is kept.
  thread_local const netlink::Socket socket = netlink::Open();
  UC_RETURN_IF_ERROR(netlink::Exchange(kConntrack, socket, request, read_port, &port));
  if (port == 0) return absl::NotFoundError("the flow is not to a published port");
  return port;
}

absl::Status DeleteFlows(const std::vector<Flow>& flows) {
  const netlink::Socket socket = netlink::Open();
  for (const Flow& flow : flows) {
    const netlink::Request request(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_DELETE, NLM_F_ACK);
    PutTuple(flow, request.header);
    const absl::Status status = netlink::Exchange(kConntrack, socket, request);
    if (!absl::IsNotFound(status)) UC_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace uc::firewall
