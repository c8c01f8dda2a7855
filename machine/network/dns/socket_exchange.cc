#include "machine/network/dns/socket_exchange.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/status.h"

namespace uc::dns {
namespace {

constexpr size_t kMaxSockets = 16;
constexpr size_t kMaxLabelBytes = 256;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxSockets * sizeof(int))> bytes = {};
};

}  // namespace

absl::Status SendBundle(const Fd& connection, std::string label, const std::vector<Fd>& sockets) {
  UC_CHECK(sockets.size() <= kMaxSockets && label.size() <= kMaxLabelBytes);
  iovec text = {.iov_base = label.data(), .iov_len = label.size()};
  ControlBuffer control;
  msghdr message = {.msg_iov = &text,
                    .msg_iovlen = 1,
                    .msg_control = &control,
                    .msg_controllen = CMSG_SPACE(sockets.size() * sizeof(int))};
  auto* header = static_cast<cmsghdr*>(message.msg_control);
  header->cmsg_len = CMSG_LEN(sockets.size() * sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  for (size_t i = 0; i < sockets.size(); ++i) {
    const int fd = sockets[i].get();
    std::memcpy(CMSG_DATA(header) + i * sizeof(int), &fd, sizeof(int));
  }
  if (sendmsg(connection.get(), &message, MSG_NOSIGNAL) < 0) return ErrnoError("sending sockets");
  return absl::OkStatus();
}

absl::StatusOr<SocketBundle> ReceiveBundle(const Fd& connection, absl::Duration timeout) {
  const timeval limit = absl::ToTimeval(timeout);
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
  SocketBundle bundle = {.label = std::string(kMaxLabelBytes, '\0')};
  iovec text = {.iov_base = bundle.label.data(), .iov_len = bundle.label.size()};
  ControlBuffer control;
  msghdr message = {.msg_iov = &text,
                    .msg_iovlen = 1,
                    .msg_control = &control,
                    .msg_controllen = sizeof(control)};
  const ssize_t size = recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return absl::UnavailableError("no reply arrived");
  bundle.label.resize(size);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  for (size_t at = 0; header != nullptr && CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + at, sizeof(int));
    bundle.sockets.emplace_back(fd);
  }
  return bundle;
}

}  // namespace uc::dns
