#include "machine/network/relay/relay.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/daemon_process.h"
#include "machine/host/process/sockets.h"
#include "machine/network/relay/datagram_relay.h"
#include "machine/network/relay/event_loop.h"
#include "machine/network/relay/relay_sockets.h"
#include "machine/network/relay/stream_relay.h"

namespace uc::relay {
namespace {

constexpr char kProcessName[] = "relay";
constexpr absl::Duration kAnswerTimeout = absl::Seconds(2);

std::string ControlPath(const process::Folders& folders) { return folders.run + "/relay.sock"; }

absl::Status Probe(const std::string& control_path) {
  UC_ASSIGN_OR_RETURN(const auto address, process::SocketAddress::Unix(control_path));
  UC_ASSIGN_OR_RETURN(const Fd connection, process::Connect(address, SOCK_STREAM | SOCK_NONBLOCK));
  if (process::AwaitReady(connection.get(), POLLIN, Fd(), absl::Now() + kAnswerTimeout))
    return absl::OkStatus();
  return absl::DeadlineExceededError("it does not answer");
}

}  // namespace

bool IsPossible() { return Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid(); }

absl::StatusOr<std::unique_ptr<process::ManagedProcess>> Start(const process::Folders& folders) {
  const std::string control_path = ControlPath(folders);
  const auto argv = [control_path]() -> absl::StatusOr<std::vector<std::string>> {
    UC_RETURN_IF_ERROR(RemoveAll(control_path));
    return std::vector<std::string>{"/proc/self/exe", kProcessCommand, control_path};
  };
  UC_ASSIGN_OR_RETURN(auto relay, process::ManagedProcess::Start(
                                      {.name = kProcessName,
                                       .run_folder = folders.run,
                                       .log_folder = folders.log,
                                       .argv = argv,
                                       .probe = [control_path] { return Probe(control_path); }}));
  // A process that is slow to start, or fails to, is left to its supervision.
  const absl::Time deadline = absl::Now() + kAnswerTimeout;
  while (!Probe(control_path).ok() && relay->quick_exits() == 0 && absl::Now() < deadline)
    absl::SleepFor(absl::Milliseconds(5));
  return relay;
}

absl::Status Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  return RemoveAll(ControlPath(folders));
}

absl::Status RunProcess(const std::string& control_path) {
  prctl(PR_SET_NAME, "ucd-relay");
  process::PrepareDaemonProcess();
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  // The second call raises the hard limit too, which a container may not allow.
  for (const rlim_t limit : {files.rlim_max, std::max<rlim_t>(files.rlim_max, 4 * kMaxFlows)}) {
    const rlimit raised = {.rlim_cur = limit, .rlim_max = limit};
    setrlimit(RLIMIT_NOFILE, &raised);
  }

  EventLoop loop;
  UC_ASSIGN_OR_RETURN(const auto streams, StreamRelay::Start(loop));
  UC_ASSIGN_OR_RETURN(const auto datagrams, DatagramRelay::Start(loop));
  UC_ASSIGN_OR_RETURN(const auto address, process::SocketAddress::Unix(control_path));
  UC_ASSIGN_OR_RETURN(const Fd control, process::Listen(address, SOCK_STREAM | SOCK_NONBLOCK));
  UC_RETURN_IF_ERROR(loop.Watch(control, [&] {
    // The caller takes the end of the connection for the answer.
    while (Fd(accept4(control.get(), nullptr, nullptr, SOCK_CLOEXEC)).valid()) {
    }
    return false;
  }));
  return loop.Run();
}

}  // namespace uc::relay
