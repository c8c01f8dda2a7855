#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/init/definitions.h"
#include "machine/host/init/service.h"
#include "machine/host/init/supervisor.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/sockets.h"

namespace uc::init {
namespace {

constexpr absl::Duration kCommandTimeout = absl::Minutes(3);
constexpr char kPackagedProgram[] = "/usr/bin/ucd";
constexpr char kInstalledProgram[] = "/usr/local/bin/ucd";

using Command = std::vector<std::string>;

// How one init system defines the service, and the commands that control the service there.
struct InitSystem {
  std::string path;
  std::string definition;
  mode_t mode = 0;
  // The commands in `enable`, `stop` and `start` are safe to repeat.
  std::vector<Command> enable;
  Command stop;
  Command start;
  Command show_log;
};

InitSystem DetectInitSystem(const std::string& program) {
  if (PathExists("/run/systemd/system")) {
    return {.path = "/etc/systemd/system/ucd.service",
            .definition = SystemdUnit(program),
            .mode = 0644,
            .enable = {{"systemctl", "daemon-reload"}, {"systemctl", "enable", "ucd.service"}},
            .stop = {"systemctl", "stop", "ucd.service"},
            .start = {"systemctl", "start", "ucd.service"},
            .show_log = {"journalctl", "--unit=ucd.service", "--lines=10", "--output=cat"}};
  }
  InitSystem init = {.path = "/etc/init.d/ucd",
                     .definition = InitScript(program),
                     .mode = 0755,
                     .stop = {"/etc/init.d/ucd", "stop"},
                     .start = {"/etc/init.d/ucd", "start"},
                     .show_log = {"tail", "-n", "10", DaemonLogPath()}};
  if (FindProgram("update-rc.d").ok()) init.enable = {{"update-rc.d", "ucd", "defaults"}};
  return init;
}

absl::Status Run(const Command& command) {
  return RunChecked(command, {.timeout = kCommandTimeout}).status();
}

absl::Status Restart(const InitSystem& init) {
  UC_RETURN_IF_ERROR(Run(init.stop));
  // A daemon keeps running if its supervisor was killed, so it is terminated separately.
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kDaemonName, process::Folders().run));
  return Run(init.start);
}

absl::Status PrepareHost() {
  umask(022);
  if (getgrnam(kServiceGroup) == nullptr) {
    UC_RETURN_IF_ERROR(Run({"groupadd", "--system", kServiceGroup}));
  }
  UC_RETURN_IF_ERROR(MakeFolders(process::Folders().data));
  UC_RETURN_IF_ERROR(MakeFolders(process::Folders().log));
  return MakeFolders(process::Folders().run, 0755);
}

// Returns the pid that listens on the daemon's socket, if there is one.
std::optional<pid_t> ListeningDaemon() {
  const absl::StatusOr<Fd> connection = process::Connect(
      process::SocketAddress::Unix(DaemonSocketPath()).value(), SOCK_STREAM | SOCK_NONBLOCK);
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (!connection.ok() ||
      getsockopt(connection->get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return std::nullopt;
  }
  return peer.pid;
}

// Compares the two programs by content, because replacing a program with an identical copy is no
// reason to restart.
bool RunsThisProgram(pid_t pid) {
  return Run({"cmp", "--silent", absl::StrCat("/proc/", pid, "/exe"),
              absl::StrCat("/proc/", getpid(), "/exe")})
      .ok();
}

// Copies this program to where `uc machine upgrade` installs it. The service runs that copy,
// because apt may replace or remove the package's file at any time, and only that command should
// change a cluster's daemons.
absl::Status CopyOutOfPackage() {
  UC_ASSIGN_OR_RETURN(const std::string bytes, ReadFile("/proc/self/exe", size_t{1} << 30));
  UC_RETURN_IF_ERROR(MakeFolders("/usr/local/bin", 0755));
  return WriteFileAtomically(kInstalledProgram, bytes, 0755);
}

absl::Status AwaitDaemon(const InitSystem& init, std::optional<pid_t> former, absl::Time deadline) {
  for (auto daemon = ListeningDaemon(); !daemon || daemon == former; daemon = ListeningDaemon()) {
    if (absl::Now() > deadline) {
      return absl::UnavailableError(absl::StrCat("ucd did not start. The end of its log:\n",
                                                 RunChecked(init.show_log).value_or("")));
    }
    absl::SleepFor(absl::Milliseconds(20));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Install(absl::Duration timeout) {
  if (geteuid() != 0)
    return absl::PermissionDeniedError("ucd install needs root: run it with sudo");
  UC_ASSIGN_OR_RETURN(std::string program, OwnProgramPath());
  UC_RETURN_IF_ERROR(CheckProgramPath(program));
  UC_RETURN_IF_ERROR(PrepareHost());
  const Fd lock(open(process::Folders().log.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_EX) != 0) return ErrnoError("waiting for another ucd install");
  if (program == kPackagedProgram) {
    UC_RETURN_IF_ERROR(CopyOutOfPackage());
    program = kInstalledProgram;
  }

  // If this run is interrupted, the marker tells the next run that the daemon is older than the
  // service's definition.
  const std::string restart_marker = process::Folders().run + "/restart-needed";
  const InitSystem init = DetectInitSystem(program);
  if (ReadFile(init.path).value_or("") != init.definition) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(restart_marker, ""));
    UC_RETURN_IF_ERROR(MakeFolders(init.path.substr(0, init.path.rfind('/')), 0755));
    UC_RETURN_IF_ERROR(WriteFileAtomically(init.path, init.definition, init.mode));
  }
  for (const Command& command : init.enable) UC_RETURN_IF_ERROR(Run(command));

  const std::optional<pid_t> daemon = ListeningDaemon();
  if (daemon && RunsThisProgram(*daemon) && !PathExists(restart_marker)) return absl::OkStatus();
  UC_RETURN_IF_ERROR(Restart(init));
  UC_RETURN_IF_ERROR(AwaitDaemon(init, daemon, absl::Now() + timeout));
  return RemoveAll(restart_marker);
}

}  // namespace uc::init
