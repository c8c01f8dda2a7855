#include "machine/host/process/process_handle.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/host/process/process_stat.h"

namespace uc::process {
namespace {

// Returns the content of a pid file: the pid, the start time and the boot id. No two processes
// share all three.
std::string PidFileRecord(pid_t pid) {
  const std::optional<ProcessStat> stat = ProcessStat::Read(pid);
  if (!stat) return "";
  return absl::StrCat(pid, "\n", stat->start_time, "\n",
                      ReadFile("/proc/sys/kernel/random/boot_id").value_or(""));
}

// Returns the session leader whose standard input is `path`, or 0.
pid_t FindReaderOf(const std::string& path) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &pid) && getsid(pid) == pid &&
        std::filesystem::equivalent(entry.path() / "fd/0", path, error)) {
      return pid;
    }
  }
  return 0;
}

}  // namespace

ProcessHandle ProcessHandle::Open(pid_t pid) {
  return {pid, Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))};
}

absl::StatusOr<ProcessHandle> ProcessHandle::Spawn(SpawnOptions options,
                                                   const std::string& pid_file) {
  unlink(pid_file.c_str());
  const Fd record(open(pid_file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Until the record is written, Find recognises the process by its having the pid file as stdin.
  const Fd marker(open(pid_file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!record.valid() || !marker.valid()) return ErrnoError(pid_file);
  options.stdin_fd = marker.get();
  options.new_session = true;
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn(options));
  ProcessHandle process = Open(child.pid());
  if (!process.pidfd_.valid()) return ErrnoError("pidfd_open");
  UC_RETURN_IF_ERROR(Annotate(WriteAll(record.get(), PidFileRecord(child.pid())), pid_file));
  child.Release();
  return process;
}

std::optional<ProcessHandle> ProcessHandle::Find(const std::string& pid_file) {
  const absl::StatusOr<std::string> record = ReadFile(pid_file);
  if (!record.ok()) return std::nullopt;
  pid_t pid = 0;
  if (record->empty()) {
    pid = FindReaderOf(pid_file);
  } else if (!absl::SimpleAtoi(record->substr(0, record->find('\n')), &pid)) {
    return std::nullopt;
  }
  // The pidfd is opened before the comparison, so that the pid cannot be reused in between.
  ProcessHandle process = Open(pid);
  if (!process.pidfd_.valid() || (!record->empty() && *record != PidFileRecord(pid))) {
    return std::nullopt;
  }
  if (process.AwaitExit(absl::ZeroDuration())) {
    process.Reap();
    return std::nullopt;
  }
  return process;
}

pid_t ProcessHandle::RecordedPid(const std::string& pid_file) {
  const std::string record = ReadFile(pid_file).value_or("");
  pid_t pid = 0;
  return absl::SimpleAtoi(record.substr(0, record.find('\n')), &pid) ? pid : 0;
}

void ProcessHandle::Signal(int signal) const {
  syscall(SYS_pidfd_send_signal, fd(), signal, nullptr, 0);
}

bool ProcessHandle::AwaitExit(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    pollfd ended = {.fd = fd(), .events = POLLIN};
    const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
    const int ready = poll(&ended, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

std::string ProcessHandle::Reap() const {
  siginfo_t info = {};
  if (waitid(P_PIDFD, fd(), &info, WEXITED | WNOHANG) != 0 || info.si_pid == 0) return "ended";
  return absl::StrCat(info.si_code == CLD_EXITED ? "exited " : "was ended by signal ",
                      info.si_status);
}

absl::Status ProcessHandle::Terminate(absl::Duration grace) const {
  Signal(SIGTERM);
  // A stopped process handles no signal until it continues.
  Signal(SIGCONT);
  if (!AwaitExit(grace)) Signal(SIGKILL);
  if (!AwaitExit(absl::Seconds(10))) {
    return absl::DeadlineExceededError(absl::StrCat("process ", pid_, " outlasts SIGKILL"));
  }
  Reap();
  return absl::OkStatus();
}

}  // namespace uc::process
