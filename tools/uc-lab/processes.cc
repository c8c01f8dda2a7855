#include "tools/uc-lab/processes.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::lab {
namespace {

namespace fs = std::filesystem;

constexpr int kExitTimeoutMs = 60'000;

std::string ProcPath(pid_t pid, absl::string_view entry) {
  return absl::StrCat("/proc/", pid, "/", entry);
}

std::string ReadLink(const std::string& path) {
  std::error_code error;
  return fs::read_symlink(path, error);
}

// Returns text that identifies the process even after its id is reused, or an empty string if the
// process has ended.
std::string Identity(pid_t pid) {
  // The index counts from the state, which is the field after "(name) ".
  constexpr size_t kStartTimeField = 19;
  const std::string stat = ReadFile(ProcPath(pid, "stat")).value_or("");
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return "";
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(name_end + 2), ' ');
  if (fields.size() <= kStartTimeField || fields[0] == "Z") return "";
  return absl::StrCat(pid, " ", fields[kStartTimeField], " ",
                      ReadFile("/proc/sys/kernel/random/boot_id").value_or(""));
}

bool RunsProgram(pid_t pid, const Program& program) {
  const std::vector<std::string> argv =
      absl::StrSplit(ReadFile(ProcPath(pid, "cmdline")).value_or(""), '\0');
  if (fs::path(argv[0]).filename() != program.name &&
      fs::path(ReadLink(ProcPath(pid, "exe"))).filename() != program.name) {
    return false;
  }
  return program.subcommand.empty() || (argv.size() > 1 && argv[1] == program.subcommand);
}

std::vector<pid_t> FindProcesses(pid_t init, const Program& program) {
  const std::string pid_namespace = ReadLink(ProcPath(init, "ns/pid"));
  std::vector<pid_t> found;
  if (pid_namespace.empty()) return found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", error)) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &pid) &&
        ReadLink(ProcPath(pid, "ns/pid")) == pid_namespace && RunsProgram(pid, program)) {
      found.push_back(pid);
    }
  }
  return found;
}

absl::Status KillAndWait(pid_t pid) {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!process.valid() || syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0) != 0) {
    return errno == ESRCH ? absl::OkStatus() : ErrnoError(absl::StrCat("killing process ", pid));
  }
  pollfd exited = {.fd = process.get(), .events = POLLIN};
  if (poll(&exited, 1, kExitTimeoutMs) == 1) return absl::OkStatus();
  return absl::DeadlineExceededError(
      absl::StrCat("process ", pid, " was killed but has not ended"));
}

}  // namespace

absl::Status RecordInit(const Host& host) {
  // getpid() would return 1 here, so read the id from the real host's /proc.
  pid_t pid = 0;
  if (!absl::SimpleAtoi(ReadLink("/proc/self"), &pid)) return ErrnoError("/proc/self");
  return WriteFileAtomically(host.folder + "/init", Identity(pid));
}

absl::StatusOr<pid_t> FindInit(const Host& host) {
  const std::string record = ReadFile(host.folder + "/init").value_or("");
  pid_t pid = 0;
  if (absl::SimpleAtoi(record.substr(0, record.find(' ')), &pid) && Identity(pid) == record) {
    return pid;
  }
  return absl::FailedPreconditionError(
      absl::StrCat(host.name, " is down. Boot it with `uc-lab start ", host.name, "`"));
}

absl::Status KillInit(const Host& host) {
  const absl::StatusOr<pid_t> init = FindInit(host);
  return init.ok() ? Annotate(KillAndWait(*init), host.name) : absl::OkStatus();
}

bool IsRunning(const Host& host, const Program& program) {
  const absl::StatusOr<pid_t> init = FindInit(host);
  return init.ok() && !FindProcesses(*init, program).empty();
}

absl::Status KillProgram(const Host& host, const Program& program) {
  UC_ASSIGN_OR_RETURN(const pid_t init, FindInit(host));
  const std::vector<pid_t> pids = FindProcesses(init, program);
  if (pids.empty()) {
    return absl::NotFoundError(absl::StrCat(program.name, " does not run on ", host.name));
  }
  for (const pid_t pid : pids) UC_RETURN_IF_ERROR(KillAndWait(pid));
  return absl::OkStatus();
}

}  // namespace uc::lab
