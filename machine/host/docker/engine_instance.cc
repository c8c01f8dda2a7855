#include "machine/host/docker/engine_instance.h"

#include <sys/socket.h>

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
absl::StatusOr<pid_t> AnsweringProcess(const Api& api) {
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  UC_RETURN_IF_ERROR(
      api.SendRaw(connection, "GET /_ping HTTP/1.0\r\n\r\n", /*timeout_seconds=*/10));
  std::array<char, 1024> reply = {};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control = {};
  iovec buffer = {reply.data(), reply.size()};
  msghdr message = {.msg_iov = &buffer,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
  if (recvmsg(connection.get(), &message, 0) <= 0 || CMSG_FIRSTHDR(&message) == nullptr)
    return api.NoAnswerError();
  ucred sender = {};
  std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof sender);
  return sender.pid;
}

}  // namespace

absl::StatusOr<std::string> EngineInstanceId(const Api& api) {
  UC_ASSIGN_OR_RETURN(const pid_t pid, AnsweringProcess(api));
  UC_ASSIGN_OR_RETURN(const std::string boot, ReadFile("/proc/sys/kernel/random/boot_id"));
  return absl::StrCat(absl::StripAsciiWhitespace(boot), "/", pid, "/",
                      process::ProcessStat::Read(pid).value_or(process::ProcessStat()).start_time);
}

}  // namespace uc::docker
