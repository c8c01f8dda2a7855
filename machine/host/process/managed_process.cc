#include "machine/host/process/managed_process.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/log_file.h"
#include "machine/host/process/priority.h"
#include "machine/host/process/process_handle.h"
#include "machine/host/process/process_runs.h"

namespace uc::process {
namespace {

constexpr absl::Duration kQuickExit = absl::Seconds(10);
constexpr absl::Duration kTerminationGrace = absl::Seconds(10);
constexpr absl::Duration kFatalExitBackOff = absl::Seconds(30);
constexpr int kFailedProbesToKill = 4;

std::string PidFile(const std::string& name, const std::string& run_folder) {
  return absl::StrCat(run_folder, "/", name, ".pid");
}

absl::Status ForgetProcess(const std::string& name, const std::string& run_folder) {
  absl::Status removed = RemoveAll(PidFile(name, run_folder));
  ForgetExit(name, run_folder);
  return removed;
}

absl::Duration BackOff(int quick_exits) {
  if (quick_exits <= 1) return absl::ZeroDuration();
  return std::min(absl::Milliseconds(100) * (1 << std::min(quick_exits - 2, 10)), absl::Seconds(5));
}

// Implements ManagedProcess with one thread, which waits for the helper's exit, probes and restarts
// it, and trims its log.
class WatchedProcess final : public ManagedProcess {
 public:
  explicit WatchedProcess(Options options)
      : options_(std::move(options)),
        pid_file_(PidFile(options_.name, options_.run_folder)),
        log_(absl::StrCat(options_.log_folder, "/",
                          options_.log_name.empty() ? options_.name : options_.log_name, ".log")) {}

  absl::Status AdoptOrLaunch() {
    if (!stop_event_.valid()) return ErrnoError("eventfd");
    UC_RETURN_IF_ERROR(MakeFolders(options_.run_folder, 0755));
    UC_RETURN_IF_ERROR(MakeFolders(options_.log_folder));
    log_size_at_start_ = log_.Size();
    process_ = ProcessHandle::Find(pid_file_);
    if (process_) {
      pid_ = process_->pid();
      if (options_.urgent) RaiseGroupPriority(pid_);
    } else {
      UC_RETURN_IF_ERROR(Launch());
    }
    watcher_.Run([this](const Cancellation& stopping) { Watch(stopping); });
    return absl::OkStatus();
  }

  pid_t pid() const override { return pid_; }
  int quick_exits() const override { return quick_exits_; }
  std::string LastOutput() const override { return log_.Tail(); }

 private:
  absl::Status Launch() {
    started_ = absl::Now();
    log_size_at_start_ = log_.Size();
    UC_ASSIGN_OR_RETURN(std::vector<std::string> argv, options_.argv());
    UC_ASSIGN_OR_RETURN(const Fd log, log_.OpenForAppending());
    Fd output;
    if (!options_.output_file.empty()) {
      UC_ASSIGN_OR_RETURN(output, LogFile(options_.output_file).OpenForAppending());
    }
    UC_ASSIGN_OR_RETURN(
        ProcessHandle process,
        ProcessHandle::Spawn({.argv = std::move(argv),
                              .environment = options_.environment,
                              .stdout_fd = output.valid() ? output.get() : log.get(),
                              .stderr_fd = log.get()},
                             pid_file_));
    pid_ = process.pid();
    if (options_.urgent) RaiseGroupPriority(pid_);
    process_ = std::move(process);
    return absl::OkStatus();
  }

  void Watch(const Cancellation& stopping) {
    const Cancellation::Hook hook(stopping, [this] { eventfd_write(stop_event_.get(), 1); });
    while (AwaitExit(stopping)) {
      quick_exits_ = absl::Now() - started_ < kQuickExit ? quick_exits_ + 1 : 0;
      const bool fatal = !options_.fatal_log_text.empty() &&
                         log_.ContainsSince(options_.fatal_log_text, log_size_at_start_);
      if (!stopping.Sleep(fatal ? kFatalExitBackOff : BackOff(quick_exits_))) return;
      const absl::Status launched = Launch();
      LogIfError(absl::StrCat("starting ", options_.name), launched);
      if (launched.ok() && options_.on_restart) options_.on_restart();
    }
  }

  // Waits until no process is running and returns true, or returns false when told to stop.
  bool AwaitExit(const Cancellation& stopping) {
    int failed_probes = 0;
    while (process_ && !stopping.cancelled()) {
      const bool exited =
          AwaitReady(process_->fd(), POLLIN, stop_event_, absl::Now() + options_.probe_interval);
      LogIfError("trimming a log", log_.Trim());
      if (exited) {
        pid_ = 0;
        // The helper's children would keep its ports. The group's id cannot be reused before the
        // helper is reaped, or while the group has members.
        killpg(process_->pid(), SIGKILL);
        std::string exit_reason = process_->Reap();
        if (failed_probes >= kFailedProbesToKill) exit_reason = "hung, and was killed";
        LogWarning(options_.name, " ", exit_reason);
        RecordExit(options_.name, options_.run_folder, exit_reason);
        process_.reset();
      } else if (!stopping.cancelled() && failed_probes < kFailedProbesToKill) {
        if (absl::Now() - started_ >= kQuickExit) quick_exits_ = 0;
        const absl::Status responds = options_.probe ? options_.probe() : absl::OkStatus();
        failed_probes = responds.ok() ? 0 : failed_probes + 1;
        if (failed_probes < kFailedProbesToKill) continue;
        LogWarning(options_.name, " does not respond: ", responds.message());
        process_->Signal(SIGKILL);
      }
    }
    return !stopping.cancelled();
  }

  const Options options_;
  const std::string pid_file_;
  const LogFile log_;
  const Fd stop_event_{eventfd(0, EFD_CLOEXEC)};
  std::atomic<pid_t> pid_ = 0;
  std::atomic<int> quick_exits_ = 0;
  // Once the watching thread runs, only that thread uses the next three fields.
  std::optional<ProcessHandle> process_;
  absl::Time started_ = absl::InfinitePast();
  size_t log_size_at_start_ = 0;
  TaskGroup watcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ManagedProcess>> ManagedProcess::Start(Options options) {
  auto process = std::make_unique<WatchedProcess>(std::move(options));
  UC_RETURN_IF_ERROR(process->AdoptOrLaunch());
  return process;
}

absl::Status ManagedProcess::Terminate(const std::string& name, const std::string& run_folder) {
  const std::string pid_file = PidFile(name, run_folder);
  if (const std::optional<ProcessHandle> process = ProcessHandle::Find(pid_file)) {
    UC_RETURN_IF_ERROR(Annotate(process->Terminate(kTerminationGrace), name));
  }
  return ForgetProcess(name, run_folder);
}

absl::Status ManagedProcess::Dismiss(const std::string& name, const std::string& run_folder) {
  if (const std::optional<ProcessHandle> process = ProcessHandle::Find(PidFile(name, run_folder))) {
    process->Signal(SIGTERM);
  }
  return ForgetProcess(name, run_folder);
}

bool ManagedProcess::IsRunning(const std::string& name, const std::string& run_folder) {
  return ProcessHandle::Find(PidFile(name, run_folder)).has_value();
}

}  // namespace uc::process
