#include "machine/ingress/haproxy/instance.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/process/process_handle.h"
#include "machine/ingress/haproxy/config_files.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

constexpr char kProcessName[] = "haproxy";

// Only root may enter this folder.
std::string FolderIn(const process::Folders& folders) { return folders.run + "/haproxy"; }

std::string ProgramPath() {
  const char* chosen = std::getenv("UC_HAPROXY");
  return chosen != nullptr && *chosen != '\0' ? chosen : "haproxy";
}

// Paces the polling of the master, which sends no notifications.
ExponentialBackoff LoadBackoff() { return {absl::Milliseconds(5), absl::Milliseconds(100), 1.3}; }

}  // namespace

Instance::Instance(process::Folders folders)
    : folders_(std::move(folders)), folder_(FolderIn(folders_)), api_(folder_) {}

absl::Status Instance::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  return RemoveAll(FolderIn(folders));
}

absl::StatusOr<std::string> Instance::Version() {
  UC_ASSIGN_OR_RETURN(const std::string text, RunChecked({ProgramPath(), "-v"}));
  const std::vector<std::string> words = absl::StrSplit(text, ' ');
  return words.size() > 2 ? words[2] : text;
}

bool Instance::IsRunning() const {
  return process::ManagedProcess::IsRunning(kProcessName, folders_.run);
}

std::string Instance::ReadConfig() const {
  return ReadFile(absl::StrCat(folder_, "/", kConfigFile)).value_or("");
}

absl::Status Instance::WriteFiles(const Layout& layout) {
  std::map<std::string, std::string> files = ConfigFiles(layout, folder_);
  // Loading takes a few milliseconds for each certificate and each group.
  load_seconds_ = 10 + static_cast<int64_t>(files.size() + layout.groups.size()) / 25;
  if (files_.empty()) {
    UC_RETURN_IF_ERROR(MakeFolders(folder_));
    UC_RETURN_IF_ERROR(MakeFolders(absl::StrCat(folder_, "/", kJailFolder), 0755));
    // An earlier daemon may have left keys and pages that are no longer wanted.
    for (const char* name : {"certificates", "pages"}) {
      UC_RETURN_IF_ERROR(MakeFolders(absl::StrCat(folder_, "/", name)));
      std::error_code error;
      for (const auto& file : std::filesystem::directory_iterator(folder_ + "/" + name, error))
        files_[absl::StrCat(name, "/", file.path().filename().string())] = "?";
    }
  }
  for (auto& [name, content] : files) {
    if (const auto old = files_.find(name); old != files_.end() && old->second == content) continue;
    UC_RETURN_IF_ERROR(WriteFileAtomically(absl::StrCat(folder_, "/", name), content));
    files_[name] = std::move(content);
  }
  for (auto file = files_.begin(); file != files_.end();) {
    if (files.contains(file->first)) {
      ++file;
    } else {
      UC_RETURN_IF_ERROR(RemoveAll(absl::StrCat(folder_, "/", file->first)));
      file = files_.erase(file);
    }
  }
  return absl::OkStatus();
}

absl::Status Instance::Supervise(std::function<void()> on_restart) {
  if (const absl::Status installed = IsRunning() ? absl::OkStatus() : Version().status();
      !installed.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        installed.message(), "; install HAProxy 2.6 or later with: uc machine upgrade"));
  }
  const auto argv = [this] {
    ExpectLoading();
    return std::vector<std::string>{
        ProgramPath(), "-W",
        "-S",          absl::StrCat(folder_, "/", kMasterSocket, ",mode,600"),
        "-f",          absl::StrCat(folder_, "/", kConfigFile)};
  };
  UC_ASSIGN_OR_RETURN(process_,
                      process::ManagedProcess::Start({.name = kProcessName,
                                                      .run_folder = folders_.run,
                                                      .log_folder = folders_.log,
                                                      .output_file = folders_.AccessLog(),
                                                      .argv = argv,
                                                      .on_restart = std::move(on_restart),
                                                      .probe = [this] { return Probe(); }}));
  return absl::OkStatus();
}

absl::Status Instance::AwaitMaster() {
  const absl::Time deadline = absl::Now() + absl::Seconds(load_seconds_.load());
  for (ExponentialBackoff backoff = LoadBackoff(); !api_.Ping().ok();) {
    if (process_->quick_exits() > 0 || !backoff.Wait(deadline)) return NotRunning();
  }
  loading_until_unix_ = 0;
  return absl::OkStatus();
}

absl::Status Instance::Reload() {
  UC_RETURN_IF_ERROR(api_.Ping());
  UC_ASSIGN_OR_RETURN(const Processes before, api_.ListProcesses());
  const auto master =
      process::ProcessHandle::Find(absl::StrCat(folders_.run, "/", kProcessName, ".pid"));
  if (!master) return NotRunning();
  ExpectLoading();
  const absl::Cleanup loaded = [this] { loading_until_unix_ = 0; };
  master->Signal(SIGUSR2);
  const absl::Time deadline = absl::Now() + absl::Seconds(load_seconds_.load());
  for (ExponentialBackoff backoff = LoadBackoff(); backoff.Wait(deadline);) {
    if (process_->pid() != master->pid()) return NotRunning();
    const absl::StatusOr<Processes> now = api_.ListProcesses();
    if (!now.ok() || now->reloads == before.reloads) continue;
    if (now->reload_failed) {
      return absl::InvalidArgumentError(
          absl::StrCat("HAProxy rejects its configuration: ", process_->LastOutput()));
    }
    // An old worker that does not respond routes nothing either.
    if (api_.IsStopping(before.worker).value_or(true)) return absl::OkStatus();
  }
  return absl::DeadlineExceededError("HAProxy has not finished its reload");
}

void Instance::ExpectLoading() {
  loading_until_unix_ = absl::ToUnixSeconds(absl::Now() + absl::Seconds(load_seconds_.load()));
}

absl::Status Instance::Probe() {
  return absl::ToUnixSeconds(absl::Now()) < loading_until_unix_ ? absl::OkStatus() : api_.Ping();
}

absl::Status Instance::NotRunning() const {
  return absl::UnavailableError(absl::StrCat("HAProxy does not run: ", process_->LastOutput()));
}

}  // namespace uc::haproxy
