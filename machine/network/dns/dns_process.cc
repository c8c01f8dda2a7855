#include "machine/network/dns/dns_process.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/accept_loop.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/process/daemon_process.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/socket_exchange.h"

namespace uc::dns {
namespace {

constexpr char kProcessTitle[] = "ucd-dns";
constexpr absl::Duration kCallerTimeout = absl::Seconds(1);
// After SIGTERM, this is enough for every forwarded query to get its reply.
constexpr unsigned kExitSeconds = 5;

// The process needs no privilege, because it is given its sockets already bound.
absl::Status DropCapabilities() {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none = {};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_capset, &header, none.data()) != 0) {
    return ErrnoError("dropping capabilities");
  }
  return absl::OkStatus();
}

// Greets each caller with the sockets, and answers queries once a caller has provided them.
absl::Status ServeControlSocket(const Fd& listener, const Responder::Options& options,
                                const Cancellation& stopping) {
  SocketBundle held;
  std::unique_ptr<Responder> responder;
  return AcceptLoop(
      listener, Accepted::kBlocking, stopping, [&](const std::shared_ptr<Fd>& caller) {
        if (responder != nullptr) responder->Ping();
        if (!SendBundle(*caller, held.label, held.sockets).ok() || responder != nullptr) return;
        absl::StatusOr<SocketBundle> bundle = ReceiveBundle(*caller, kCallerTimeout);
        if (!bundle.ok()) return;
        held = *std::move(bundle);
        absl::StatusOr<std::unique_ptr<Responder>> started =
            Responder::Start(options, held.sockets);
        LogIfError("starting to answer", started.status());
        if (started.ok()) {
          responder = *std::move(started);
        } else {
          held = {};
        }
      });
}

}  // namespace

std::vector<std::string> ProcessCommandLine(const std::string& control_path,
                                            const Responder::Options& options) {
  // /proc/self/exe is this build, even after an upgrade has replaced the program's file.
  return {"/proc/self/exe",
          kProcessCommand,
          control_path,
          options.table_path,
          options.address.ToString(),
          options.machine_id,
          options.resolv_conf,
          absl::StrCat(options.queries_per_second)};
}

absl::Status RunProcess(const std::vector<std::string>& arguments) {
  Responder::Options options;
  if (arguments.size() != 6 || !absl::SimpleAtoi(arguments[5], &options.queries_per_second)) {
    return absl::InvalidArgumentError("only the daemon runs this command");
  }
  const std::string& control_path = arguments[0];
  options.table_path = arguments[1];
  UC_ASSIGN_OR_RETURN(options.address, Ipv4Address::Parse(arguments[2]));
  options.machine_id = arguments[3];
  options.resolv_conf = arguments[4];

  prctl(PR_SET_NAME, kProcessTitle);
  process::PrepareDaemonProcess();
  UC_RETURN_IF_ERROR(DropCapabilities());
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  UC_ASSIGN_OR_RETURN(const auto address, process::SocketAddress::Unix(control_path));
  UC_ASSIGN_OR_RETURN(const Fd listener,
                      Annotate(process::Listen(address, SOCK_SEQPACKET), control_path));
  TaskGroup control;
  control.Run([&](const Cancellation& stopping) {
    LogIfError(control_path, ServeControlSocket(listener, options, stopping));
  });
  int signal = 0;
  sigwait(&signals, &signal);
  alarm(kExitSeconds);
  return absl::OkStatus();
}

}  // namespace uc::dns
