#include "machine/host/init/watchdog.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"

namespace uc::init {

std::string TakeNotifySocket() {
  const char* value = std::getenv(kNotifySocketVariable);
  std::string socket = value == nullptr ? "" : value;
  for (const char* name : {kNotifySocketVariable, "WATCHDOG_PID", "WATCHDOG_USEC"}) unsetenv(name);
  return socket;
}

Heartbeat::Heartbeat(std::string socket, absl::Duration interval)
    : socket_(std::move(socket)), interval_(interval) {
  if (socket_.empty()) return;
  threads_.Run([this](const Cancellation& stopping) {
    do {
      LogIfError("sending no heartbeat", Send());
    } while (stopping.Sleep(interval_));
  });
}

void Heartbeat::AddCheck(std::string name, absl::Duration timeout, std::function<bool()> check) {
  if (socket_.empty()) return;
  const absl::MutexLock adding(&mutex_);
  Check* state = &checks_.emplace_back(Check{std::move(name)});
  threads_.Run([this, state, timeout, check = std::move(check)](const Cancellation& stopping) {
    while (stopping.Sleep(2 * interval_)) {
      {
        const absl::MutexLock lock(&mutex_);
        state->stuck_at = std::min(state->stuck_at, absl::Now() + timeout);
      }
      if (!check()) continue;
      const absl::MutexLock lock(&mutex_);
      state->stuck_at = absl::InfiniteFuture();
    }
  });
}

absl::Status Heartbeat::Send() {
  {
    const absl::MutexLock lock(&mutex_);
    for (const Check& check : checks_) {
      if (absl::Now() < check.stuck_at) continue;
      return absl::DeadlineExceededError(absl::StrCat(check.name, " does not respond"));
    }
  }
  UC_ASSIGN_OR_RETURN(process::SocketAddress address, process::SocketAddress::Unix(socket_));
  if (socket_.starts_with('@')) {
    reinterpret_cast<sockaddr_un*>(address.mutable_get())->sun_path[0] = '\0';
    *address.mutable_size() = offsetof(sockaddr_un, sun_path) + socket_.size();
  }
  UC_ASSIGN_OR_RETURN(const Fd connection,
                      Annotate(process::Connect(address, SOCK_DGRAM | SOCK_NONBLOCK), socket_));
  return WriteAll(connection.get(), "WATCHDOG=1");
}

absl::StatusOr<HeartbeatListener> HeartbeatListener::Open(const std::string& path) {
  UC_ASSIGN_OR_RETURN(const auto address, process::SocketAddress::Unix(path));
  UC_RETURN_IF_ERROR(RemoveAll(path));
  UC_ASSIGN_OR_RETURN(Fd socket,
                      Annotate(process::Listen(address, SOCK_DGRAM | SOCK_NONBLOCK), path));
  if (chmod(path.c_str(), 0600) != 0) return ErrnoError(path);
  return HeartbeatListener(std::move(socket));
}

absl::Status HeartbeatListener::Probe() const {
  bool arrived = false;
  for (char byte = 0; recv(socket_.get(), &byte, 1, 0) >= 0;) arrived = true;
  return arrived ? absl::OkStatus() : absl::DeadlineExceededError("it sends no heartbeat");
}

}  // namespace uc::init
