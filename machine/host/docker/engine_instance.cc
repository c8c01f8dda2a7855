#include "machine/host/docker/engine_instance.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/host/process/process_stat.h"

namespace uc::docker {
namespace {

// Returns the pid that sends the reply to a ping. The socket's peer credentials would not do: under
// socket activation they name systemd.
absl::StatusOr<pid_t> AnsweringProcess(const std::string& path) {
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const timeval timeout = {.tv_sec = 10, .tv_usec = 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);

  constexpr absl::string_view kPing = "GET /_ping HTTP/1.0\r\n\r\n";
  std::array<char, 1024> reply = {};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control = {};
  iovec buffer = {reply.data(), reply.size()};
  msghdr message = {.msg_iov = &buffer,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(connection.get(), kPing.data(), kPing.size(), MSG_NOSIGNAL) < 0 ||
      recvmsg(connection.get(), &message, 0) <= 0 || CMSG_FIRSTHDR(&message) == nullptr) {
    return absl::UnavailableError("Docker does not answer on " + path);
  }
  ucred sender = {};
  std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof sender);
  return sender.pid;
}

}  // namespace

absl::StatusOr<std::string> EngineInstanceId(const std::string& socket) {
  UC_ASSIGN_OR_RETURN(const pid_t pid, AnsweringProcess(socket));
  UC_ASSIGN_OR_RETURN(const std::string boot, ReadFile("/proc/sys/kernel/random/boot_id"));
  return absl::StrCat(absl::StripAsciiWhitespace(boot), "/", pid, "/",
                      process::ProcessStat::Read(pid).value_or(process::ProcessStat()).start_time);
}

}  // namespace uc::docker
