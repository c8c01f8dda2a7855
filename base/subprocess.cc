#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/cancellable_run.h"
#include "base/disk.h"
#include "base/spawn_barrier.h"
#include "base/status.h"

namespace uc {
namespace {

// Output goes to memory files, whose growth raises no event, so their size is polled.
constexpr size_t kMaxOutputBytes = 64 << 20;
constexpr absl::Duration kOutputCheckInterval = absl::Milliseconds(50);

std::vector<char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& additions) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!additions.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : additions) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

// Streams go through memory files, not pipes: nothing can block, and a daemon that the program
// leaves behind with the descriptors open does not hold up the caller.
absl::StatusOr<Fd> MemoryFile(absl::string_view content) {
  Fd file(memfd_create("uc-stream", MFD_CLOEXEC));
  if (!file.valid()) return ErrnoError("memfd_create");
  UC_RETURN_IF_ERROR(WriteAll(file.get(), content));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string ContentOf(const Fd& file) {
  std::string content;
  std::array<char, 65536> buffer;
  ssize_t count = 0;
  while ((count = pread(file.get(), buffer.data(), buffer.size(),
                        static_cast<off_t>(content.size()))) > 0) {
    content.append(buffer.data(), count);
  }
  return content;
}

}  // namespace

absl::StatusOr<std::string> FindProgram(const std::string& name) {
  if (absl::StrContains(name, '/')) return name;
  const char* path = std::getenv("PATH");
  const std::string folders = absl::StrCat(
      path == nullptr ? "" : path, ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::string candidate = absl::StrCat(folder, "/", name);
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return absl::NotFoundError(absl::StrCat("the program ", name, " is not installed"));
}

absl::StatusOr<Child> Child::Spawn(const SpawnOptions& options) {
  UC_CHECK(!options.argv.empty());
  UC_ASSIGN_OR_RETURN(const std::string program, FindProgram(options.argv[0]));

  std::array<int, 3> streams = {options.stdin_fd, options.stdout_fd, options.stderr_fd};
  // The child's streams are set in order. A stream whose source is a lower standard descriptor
  // needs a copy, because that descriptor is overwritten first.
  std::array<Fd, 3> copies;
  for (int target = 0; target < 3; ++target) {
    if (streams[target] < 0 || streams[target] >= target) continue;
    copies[target].Reset(fcntl(streams[target], F_DUPFD_CLOEXEC, 3));
    if (!copies[target].valid()) return ErrnoError(absl::StrCat("starting ", program));
    streams[target] = copies[target].get();
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; target < 3; ++target) {
    if (streams[target] < 0) {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, streams[target], target);
    }
  }
  // Not every library opens its descriptors close-on-exec.
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  if (options.ignore_interrupts) {
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
  }
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (options.new_session ? POSIX_SPAWN_SETSID : 0));

  const std::vector<std::string> environment = EnvironmentWith(options.environment);
  pid_t pid = 0;
  int error = 0;
  {
    // posix_spawn returns only after the child has carried out the actions.
    const SpawnInProgress spawning;
    error = posix_spawn(&pid, program.c_str(), &actions, &attributes, CStrings(options.argv).data(),
                        CStrings(environment).data());
  }
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("starting ", program));

  Child child(pid, Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))));
  if (!child.pidfd_.valid()) return ErrnoError("pidfd_open");
  return child;
}

Child::Child(Child&& other) noexcept
    : pid_(other.Release()), pidfd_(std::move(other.pidfd_)), exit_code_(other.exit_code_) {}

Child::~Child() {
  if (pid_ <= 0 || exit_code_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::Wait(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (!exit_code_) {
    pollfd exited = {.fd = pidfd_.get(), .events = POLLIN};
    const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
    const int ready = poll(&exited, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX)));
    if (ready == 0 && left <= INT_MAX) break;
    int state = 0;
    if (ready > 0 && waitpid(pid_, &state, 0) == pid_) {
      exit_code_ = WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
    } else if (ready > 0 && errno == ECHILD) {
      exit_code_ = 255;  // The embedding program ignores SIGCHLD, so the code is lost.
    }
  }
  return exit_code_;
}

void Child::Signal(int signal) const {
  // The signal goes through the pidfd, so this is safe while another thread reaps the process.
  if (pid_ > 0) syscall(SYS_pidfd_send_signal, pidfd_.get(), signal, nullptr, 0);
}

pid_t Child::Release() { return std::exchange(pid_, -1); }

absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options) {
  return RunProgram(argv, options, Cancellation::Never());
}

absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const Fd in, MemoryFile(options.input));
  UC_ASSIGN_OR_RETURN(const Fd out, MemoryFile(""));
  UC_ASSIGN_OR_RETURN(const Fd err, MemoryFile(""));
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn({.argv = argv,
                                                 .environment = options.environment,
                                                 .stdin_fd = in.get(),
                                                 .stdout_fd = out.get(),
                                                 .stderr_fd = err.get()}));
  const Cancellation::Hook hook(cancellation, [&] { child.Signal(SIGKILL); });
  const absl::Time deadline = absl::Now() + options.timeout;
  std::optional<int> exit_code;
  do {
    exit_code = child.Wait(std::min(deadline - absl::Now(), kOutputCheckInterval));
    if (FileSize(out) + FileSize(err) > kMaxOutputBytes)
      return absl::ResourceExhaustedError(argv[0] + " printed more than the limit of 64 MiB");
  } while (!exit_code && absl::Now() < deadline);
  if (cancellation.cancelled()) return absl::CancelledError("interrupted");
  if (!exit_code) {
    return absl::DeadlineExceededError(
        absl::StrCat(argv[0], " did not finish in ", absl::FormatDuration(options.timeout)));
  }
  return RunResult{.exit_code = *exit_code, .out = ContentOf(out), .err = ContentOf(err)};
}

absl::StatusOr<std::string> RunChecked(const std::vector<std::string>& argv,
                                       const RunOptions& options) {
  return RunChecked(argv, options, Cancellation::Never());
}

absl::StatusOr<std::string> RunChecked(const std::vector<std::string>& argv,
                                       const RunOptions& options,
                                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(RunResult result, RunProgram(argv, options, cancellation));
  if (result.exit_code != 0) {
    return absl::UnknownError(absl::StrCat(argv[0], " exited ", result.exit_code, ": ",
                                           absl::StripAsciiWhitespace(result.err)));
  }
  return std::move(result.out);
}

std::string ShellQuote(absl::string_view word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace uc
