#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/cancellable_run.h"
#include "base/pipes.h"
#include "base/spawn_barrier.h"
#include "base/status.h"

// POSIX leaves this declaration to the program.
extern "C" char** environ;  // NOLINT(readability-redundant-declaration)

namespace uc {
namespace {

constexpr size_t kMaxOutputBytes = 64 << 20;
// POSIX has no timed wait for a child, so its exit is polled, at pauses that grow up to this.
constexpr absl::Duration kLongestExitPoll = absl::Milliseconds(10);
// How often a program whose streams are still open is checked for having exited.
constexpr absl::Duration kOpenStreamsPoll = absl::Milliseconds(50);

std::vector<char*> CStrings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(std::map<std::string, std::string> variables) {
  variables.merge(OwnEnvironment());
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

// Makes the child close all but its standard streams, because not every library opens its
// descriptors close-on-exec. POSIX has no call for that. Returns the spawn flag that it takes.
int InheritOnlyStreams([[maybe_unused]] posix_spawn_file_actions_t& actions) {
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
  return POSIX_SPAWN_CLOEXEC_DEFAULT;
#else
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  return 0;
#endif
}

// This process's side of a program's standard streams.
class ProgramStreams {
 public:
  // The reading end of `in` stays open here, so that no write raises SIGPIPE.
  ProgramStreams(Pipe in, absl::string_view input, Fd out, Fd err)
      : in_(std::move(in)), input_(input), out_(std::move(out)), err_(std::move(err)) {
    SetBlocking(in_.writer, false);
  }

  bool open() const { return in_.writer.valid() || out_.valid() || err_.valid(); }

  // Waits until a stream is ready or the deadline has passed, and moves what can be moved.
  void Exchange(absl::Time deadline, RunResult& result) {
    std::array<pollfd, 3> events = {{{.fd = in_.writer.get(), .events = POLLOUT},
                                     {.fd = out_.get(), .events = POLLIN},
                                     {.fd = err_.get(), .events = POLLIN}}};
    if (poll(events.data(), events.size(), PollTimeout(deadline)) <= 0) return;
    if (events[0].revents != 0) {
      const ssize_t written = write(in_.writer.get(), input_.data(), input_.size());
      input_.remove_prefix(std::max<ssize_t>(written, 0));
      if (input_.empty()) in_.writer.Reset();
    }
    if (events[1].revents != 0 && !ReadAvailable(out_, result.out, kMaxOutputBytes)) out_.Reset();
    if (events[2].revents != 0 && !ReadAvailable(err_, result.err, kMaxOutputBytes)) err_.Reset();
  }

 private:
  Pipe in_;
  absl::string_view input_;
  Fd out_;
  Fd err_;
};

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

std::map<std::string, std::string> OwnEnvironment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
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
  const int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | InheritOnlyStreams(actions) |
                    (options.new_session ? POSIX_SPAWN_SETSID : 0);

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
  posix_spawnattr_setflags(&attributes, static_cast<int16_t>(flags));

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
  return Child(pid);
}

Child::Child(Child&& other) noexcept : pid_(other.Release()), exit_code_(other.exit_code_) {}

Child::~Child() {
  if (pid_ <= 0 || exit_code_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::TryReap() {
  const absl::MutexLock lock(&mutex_);
  if (exit_code_ || pid_ <= 0) return exit_code_;
  int state = 0;
  const pid_t reaped = waitpid(pid_, &state, WNOHANG);
  if (reaped == pid_) exit_code_ = WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
  // The code is lost if the embedding program ignores SIGCHLD.
  if (reaped < 0 && errno == ECHILD) exit_code_ = 255;
  return exit_code_;
}

std::optional<int> Child::Wait(absl::Duration timeout) {
  const absl::Time began = absl::Now();
  while (true) {
    const std::optional<int> exit_code = TryReap();
    const absl::Duration waited = absl::Now() - began;
    if (exit_code || pid_ <= 0 || waited >= timeout) return exit_code;
    if (timeout == absl::InfiniteDuration()) {
      siginfo_t ignored = {};
      waitid(P_PID, pid_, &ignored, WEXITED | WNOWAIT);
    } else {
      absl::SleepFor(
          std::min({waited / 4 + absl::Microseconds(20), kLongestExitPoll, timeout - waited}));
    }
  }
}

void Child::Signal(int signal) const {
  const absl::MutexLock lock(&mutex_);
  if (pid_ > 0 && !exit_code_) kill(pid_, signal);
}

pid_t Child::Release() { return std::exchange(pid_, -1); }

absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options) {
  return RunProgram(argv, options, Cancellation::Never());
}

absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(Pipe in, Pipe::Open());
  UC_ASSIGN_OR_RETURN(Pipe out, Pipe::Open());
  UC_ASSIGN_OR_RETURN(Pipe err, Pipe::Open());
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn({.argv = argv,
                                                 .environment = options.environment,
                                                 .stdin_fd = in.reader.get(),
                                                 .stdout_fd = out.writer.get(),
                                                 .stderr_fd = err.writer.get()}));
  out.writer.Reset();
  err.writer.Reset();
  ProgramStreams streams(std::move(in), options.input, std::move(out.reader),
                         std::move(err.reader));
  const Cancellation::Hook hook(cancellation, [&] { child.Signal(SIGKILL); });
  const absl::Time deadline = absl::Now() + options.timeout;
  RunResult result;
  std::optional<int> exit_code;
  do {
    exit_code = child.Wait(streams.open() ? absl::ZeroDuration() : deadline - absl::Now());
    // What the program wrote before it exited is in the pipes by now.
    const bool over = exit_code || !streams.open();
    streams.Exchange(
        over ? absl::InfinitePast() : std::min(deadline, absl::Now() + kOpenStreamsPoll), result);
    if (result.out.size() + result.err.size() > kMaxOutputBytes)
      return absl::ResourceExhaustedError(argv[0] + " printed more than the limit of 64 MiB");
  } while (!exit_code && absl::Now() < deadline);
  if (cancellation.cancelled()) return absl::CancelledError("interrupted");
  if (!exit_code) {
    return absl::DeadlineExceededError(
        absl::StrCat(argv[0], " did not finish in ", absl::FormatDuration(options.timeout)));
  }
  result.exit_code = *exit_code;
  return result;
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
