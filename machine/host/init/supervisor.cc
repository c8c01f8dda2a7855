#include "machine/host/init/supervisor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/init/service.h"
#include "machine/host/init/watchdog.h"
#include "machine/host/process/log_file.h"
#include "machine/host/process/managed_process.h"

namespace uc::init {
namespace {

absl::StatusOr<Fd> AcquireSupervisorLock() {
  const std::string path = SupervisorLockPath();
  Fd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.valid()) return ErrnoError(path);
  // The init script takes the lock for a moment to see whether it is free, so a few tries are
  // needed.
  for (int tries = 0; flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (tries == 20) return absl::AlreadyExistsError("another ucd supervise is running");
    absl::SleepFor(absl::Milliseconds(25));
  }
  if (ftruncate(lock.get(), 0) != 0) return ErrnoError(path);
  UC_RETURN_IF_ERROR(Annotate(WriteAll(lock.get(), absl::StrCat(getpid(), "\n")), path));
  return lock;
}

absl::Status WatchDaemonUntil(const sigset_t& signals, const std::string& program) {
  const std::string socket = process::Folders().run + "/heartbeat.sock";
  UC_ASSIGN_OR_RETURN(const HeartbeatListener heartbeats, HeartbeatListener::Open(socket));
  UC_ASSIGN_OR_RETURN(const std::unique_ptr<process::ManagedProcess> daemon,
                      process::ManagedProcess::Start({
                          .name = kDaemonName,
                          .run_folder = process::Folders().run,
                          .log_folder = process::Folders().log,
                          .argv =
                              [&] {
                                return std::vector<std::string>{program, "serve"};
                              },
                          .environment = {{kNotifySocketVariable, socket}},
                          .probe = [&] { return heartbeats.Probe(); },
                          .probe_interval = absl::Seconds(5),
                      }));
  int signal = 0;
  sigwait(&signals, &signal);
  return absl::OkStatus();
}

void RaiseOpenFileLimit() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

absl::StatusOr<std::string> OwnProgramPath() {
  std::error_code error;
  const std::string path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return absl::ErrnoToStatus(error.value(), "/proc/self/exe");
  return std::string(absl::StripSuffix(path, " (deleted)"));
}

absl::Status Supervise() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  umask(022);
  RaiseOpenFileLimit();

  UC_ASSIGN_OR_RETURN(const std::string program, OwnProgramPath());
  UC_RETURN_IF_ERROR(MakeFolders(process::Folders().run, 0755));
  UC_RETURN_IF_ERROR(MakeFolders(process::Folders().log));
  UC_ASSIGN_OR_RETURN(const Fd lock, AcquireSupervisorLock());
  UC_ASSIGN_OR_RETURN(const Fd log, process::LogFile(DaemonLogPath()).OpenForAppending());
  dup2(log.get(), STDERR_FILENO);

  UC_RETURN_IF_ERROR(WatchDaemonUntil(signals, program));
  LogInfo("stopping the daemon");
  return process::ManagedProcess::Terminate(kDaemonName, process::Folders().run);
}

}  // namespace uc::init
