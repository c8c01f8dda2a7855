#include "machine/network/firewall/keep_alive_closer.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <sys/eventfd.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/fd.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/process/await_ready.h"
#include "machine/network/firewall/last_response.h"
#include "machine/network/firewall/netlink.h"
#include "machine/network/firewall/packet_rules.h"
#include "machine/network/firewall/service_rules.h"

namespace uc::firewall {
namespace {

// A packet of this size fits every path. The kernel cuts a longer one short.
constexpr uint32_t kMaxDivertedBytes = 1200;

// Implements KeepAliveCloser with nfnetlink_log and a raw socket. A packet is diverted before NAT,
// so conntrack knows the copy as a reply of the same flow, and translates it.
class RawSocketCloser final : public KeepAliveCloser {
 public:
  absl::Status Open() {
    stop_event_ = Fd(eventfd(0, EFD_CLOEXEC));
    if (!stop_event_.valid()) return ErrnoError("eventfd");
    raw_ = Fd(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_RAW));
    if (!raw_.valid() ||
        setsockopt(raw_.get(), SOL_SOCKET, SO_MARK, &kForwardedMark, sizeof(kForwardedMark)) != 0) {
      return ErrnoError("opening a raw socket");
    }
    diverted_ = netlink::Open();
    const netlink::Request request(NFNL_SUBSYS_ULOG, NFULNL_MSG_CONFIG, NLM_F_ACK, kDivertGroup);
    const nfulnl_msg_config_mode mode = {htonl(kMaxDivertedBytes), NFULNL_COPY_PACKET};
    mnl_attr_put_u8(request.header, NFULA_CFG_CMD, NFULNL_CFG_CMD_BIND);
    mnl_attr_put(request.header, NFULA_CFG_MODE, sizeof(mode), &mode);
    mnl_attr_put_u32(request.header, NFULA_CFG_QTHRESH, htonl(1));
    UC_RETURN_IF_ERROR(netlink::Exchange("nfnetlink_log", diverted_, request));
    thread_.Run([this](const Cancellation& stopping) { Serve(stopping); });
    return absl::OkStatus();
  }

 private:
  // A packet that is lost here, as when the socket overflows, is retransmitted by the replica.
  void Serve(const Cancellation& stopping) {
    const Cancellation::Hook hook(stopping, [this] { eventfd_write(stop_event_.get(), 1); });
    const int fd = mnl_socket_get_fd(diverted_.get());
    alignas(nlmsghdr) std::array<char, 8192> messages;
    while (process::AwaitReady(fd, POLLIN, stop_event_)) {
      const ssize_t size = recv(fd, messages.data(), messages.size(), MSG_DONTWAIT);
      if (size > 0) mnl_cb_run(messages.data(), size, 0, 0, SendOn, &raw_);
    }
  }

  static int SendOn(const nlmsghdr* message, void* raw) {
    const std::optional<std::string> packet =
        PacketWithConnectionClose(netlink::BytesAt(message, {NFULA_PAYLOAD}));
    if (!packet) return MNL_CB_OK;
    sockaddr_in caller = {.sin_family = AF_INET};
    std::memcpy(&caller.sin_addr, packet->data() + offsetof(iphdr, daddr), sizeof(caller.sin_addr));
    if (sendto(static_cast<const Fd*>(raw)->get(), packet->data(), packet->size(), 0,
               reinterpret_cast<const sockaddr*>(&caller), sizeof(caller)) < 0) {
      LogIfError("ending a kept connection", ErrnoError("sendto"));
    }
    return MNL_CB_OK;
  }

  Fd stop_event_;
  Fd raw_;
  netlink::Socket diverted_ = {nullptr, mnl_socket_close};
  TaskGroup thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KeepAliveCloser>> KeepAliveCloser::Start() {
  auto closer = std::make_unique<RawSocketCloser>();
  UC_RETURN_IF_ERROR(closer->Open());
  return closer;
}

}  // namespace uc::firewall
