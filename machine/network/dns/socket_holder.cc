#include "machine/network/dns/socket_holder.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "absl/time/clock.h"
#include "base/accept_loop.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"

namespace uc::dns {
namespace {

// The message between the daemon and the holder. The holder sends its bundle to each caller that
// connects, and replaces that bundle with any that the caller sends back. The holder may be of an
// older version than the daemon, so this exchange must not change.
struct SocketBundle {
  std::string label = "empty";
  std::vector<Fd> sockets;
};

constexpr char kProcessName[] = "ucd-sockets";
constexpr size_t kMaxSockets = 16;
constexpr size_t kMaxLabelBytes = 256;
constexpr int kTimeoutSeconds = 10;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxSockets * sizeof(int))> bytes = {};
};

std::string HolderFolder(const process::Folders& folders) { return folders.run + "/dns"; }
std::string HolderSocketPath(const process::Folders& folders) {
  return HolderFolder(folders) + "/holder.sock";
}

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

absl::StatusOr<SocketBundle> ReceiveBundle(const Fd& connection) {
  const timeval timeout = {.tv_sec = kTimeoutSeconds};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  SocketBundle bundle = {.label = std::string(kMaxLabelBytes, '\0')};
  iovec text = {.iov_base = bundle.label.data(), .iov_len = bundle.label.size()};
  ControlBuffer control;
  msghdr message = {.msg_iov = &text,
                    .msg_iovlen = 1,
                    .msg_control = &control,
                    .msg_controllen = sizeof(control)};
  const ssize_t size = recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return absl::UnavailableError("no sockets arrived");
  bundle.label.resize(size);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  for (size_t at = 0; header != nullptr && CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + at, sizeof(int));
    bundle.sockets.emplace_back(fd);
  }
  return bundle;
}

// Connects to the holder, retrying for a while in case the holder has only just been started.
absl::StatusOr<Fd> ConnectToHolder(const process::Folders& folders) {
  UC_ASSIGN_OR_RETURN(const process::SocketAddress address,
                      process::SocketAddress::Unix(HolderSocketPath(folders)));
  const absl::Time deadline = absl::Now() + absl::Seconds(kTimeoutSeconds);
  while (true) {
    absl::StatusOr<Fd> connection = process::Connect(address, SOCK_SEQPACKET);
    if (connection.ok() || absl::Now() > deadline) {
      return Annotate(std::move(connection), HolderSocketPath(folders));
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
}

absl::StatusOr<SocketBundle> FetchFromHolder(const process::Folders& folders) {
  UC_ASSIGN_OR_RETURN(const Fd connection, ConnectToHolder(folders));
  return ReceiveBundle(connection);
}

}  // namespace

absl::Status HoldSockets(const std::string& path) {
  prctl(PR_SET_NAME, kProcessName);
  UC_ASSIGN_OR_RETURN(const process::SocketAddress address, process::SocketAddress::Unix(path));
  unlink(path.c_str());
  UC_ASSIGN_OR_RETURN(const Fd listener, Annotate(process::Listen(address, SOCK_SEQPACKET), path));
  SocketBundle held;
  return AcceptLoop(listener, 0, Cancellation::Never(), [&](const std::shared_ptr<Fd>& caller) {
    if (!SendBundle(*caller, held.label, held.sockets).ok()) return;
    if (absl::StatusOr<SocketBundle> bundle = ReceiveBundle(*caller); bundle.ok())
      held = *std::move(bundle);
  });
}

HeldSockets::HeldSockets(process::Folders folders, std::string label)
    : folders_(std::move(folders)), label_(std::move(label)) {}

absl::StatusOr<std::unique_ptr<HeldSockets>> HeldSockets::Acquire(const process::Folders& folders,
                                                                  std::string label,
                                                                  const Opener& open) {
  std::unique_ptr<HeldSockets> held(new HeldSockets(folders, std::move(label)));
  if (process::ManagedProcess::IsRunning(kProcessName, folders.run)) {
    absl::StatusOr<SocketBundle> bundle = FetchFromHolder(folders);
    if (bundle.ok() && bundle->label == held->label_) held->sockets_ = std::move(bundle->sockets);
  }
  if (held->sockets_.empty()) {
    UC_RETURN_IF_ERROR(Release(folders));
    UC_ASSIGN_OR_RETURN(held->sockets_, open());
  }
  UC_RETURN_IF_ERROR(held->WatchHolder());
  UC_RETURN_IF_ERROR(held->SendToHolder());
  return held;
}

absl::Status HeldSockets::Release(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  return RemoveAll(HolderFolder(folders));
}

absl::Status HeldSockets::WatchHolder() {
  UC_RETURN_IF_ERROR(MakeFolders(HolderFolder(folders_)));
  // /proc/self/exe can be run even after an upgrade has replaced the program's file.
  const std::vector<std::string> argv = {"/proc/self/exe", kHoldSocketsCommand,
                                         HolderSocketPath(folders_)};
  UC_ASSIGN_OR_RETURN(
      holder_,
      process::ManagedProcess::Start({
          .name = kProcessName,
          .run_folder = folders_.run,
          .log_folder = folders_.log,
          .argv = [argv] { return argv; },
          .on_restart = [this] { LogIfError("handing over the DNS sockets", SendToHolder()); },
      }));
  return absl::OkStatus();
}

absl::Status HeldSockets::SendToHolder() const {
  UC_ASSIGN_OR_RETURN(const Fd connection, ConnectToHolder(folders_));
  UC_RETURN_IF_ERROR(ReceiveBundle(connection).status());
  return SendBundle(connection, label_, sockets_);
}

}  // namespace uc::dns
