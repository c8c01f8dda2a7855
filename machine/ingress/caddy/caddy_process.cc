#include "machine/ingress/caddy/caddy_process.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/exponential_backoff.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/host/tls/site_certificates.h"

namespace uc::caddy {
namespace {

constexpr char kProcessName[] = "caddy-snippets";
constexpr absl::Duration kStartTimeout = absl::Seconds(10);
constexpr absl::Duration kProbeInterval = absl::Seconds(2);

// Only root may read the run folder and the data folder.
std::string RunFolder(const process::Folders& folders) { return folders.run + "/" + kProcessName; }
std::string DataFolder(const process::Folders& folders) {
  return folders.data + "/" + kProcessName;
}

// Returns the file with the version of the Caddy that was started last.
std::string VersionFile(const process::Folders& folders) { return RunFolder(folders) + "/version"; }

absl::Status WriteOwnCertificate(const std::string& path) {
  const absl::Time now = absl::Now();
  UC_ASSIGN_OR_RETURN(
      const tls::ChainAndKey own,
      tls::IssueSiteCertificate(tls::GenerateSiteAuthority(kOwnHostname, now), kOwnHostname, now));
  return WriteFileAtomically(path, own.chain + own.key);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CaddyProcess>> CaddyProcess::Open(const process::Folders& folders,
                                                                 std::function<void()> on_restart) {
  UC_RETURN_IF_ERROR(MakeFolders(folders.data));
  UC_RETURN_IF_ERROR(MakeFolders(DataFolder(folders)));
  UC_RETURN_IF_ERROR(MakeFolders(RunFolder(folders)));
  CaddySettings settings = {.admin_socket = RunFolder(folders) + "/admin.sock",
                            .storage_folder = DataFolder(folders),
                            .certificate_file = RunFolder(folders) + "/certificate.pem"};
  if (!PathExists(settings.certificate_file)) {
    UC_RETURN_IF_ERROR(WriteOwnCertificate(settings.certificate_file));
  }
  const std::string secret_file = RunFolder(folders) + "/secret";
  if (!PathExists(secret_file)) UC_RETURN_IF_ERROR(WriteFileAtomically(secret_file, RandomId()));
  UC_ASSIGN_OR_RETURN(settings.secret, ReadFile(secret_file));
  return std::unique_ptr<CaddyProcess>(
      new CaddyProcess(folders, std::move(settings), std::move(on_restart)));
}

absl::Status CaddyProcess::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  UC_RETURN_IF_ERROR(RemoveAll(DataFolder(folders)));
  return RemoveAll(RunFolder(folders));
}

CaddyProcess::CaddyProcess(process::Folders folders, CaddySettings settings,
                           std::function<void()> on_restart)
    : folders_(std::move(folders)),
      settings_(std::move(settings)),
      on_restart_(std::move(on_restart)),
      program_(DataFolder(folders_), RunFolder(folders_)),
      admin_(settings_.admin_socket) {}

absl::Status CaddyProcess::Adopt() {
  const bool running = process::ManagedProcess::IsRunning(kProcessName, folders_.run);
  return running ? Supervise() : absl::OkStatus();
}

absl::Status CaddyProcess::Load(const std::string& config) {
  UC_RETURN_IF_ERROR(Supervise());
  UC_ASSIGN_OR_RETURN(const std::string in_force, AwaitConfig());
  if (in_force == config) return absl::OkStatus();
  absl::Status loaded = admin_.Load(config);
  // The configuration is written for the program, which may have been replaced since it started.
  if (absl::IsFailedPrecondition(loaded) &&
      ReadFile(VersionFile(folders_)).value_or("") != program_.Version().value_or("")) {
    UC_RETURN_IF_ERROR(Stop());
    UC_RETURN_IF_ERROR(Supervise());
    UC_RETURN_IF_ERROR(AwaitConfig().status());
    loaded = admin_.Load(config);
  }
  UC_RETURN_IF_ERROR(loaded);
  // This file is only for people to read.
  return WriteFileAtomically(RunFolder(folders_) + "/config.json", config);
}

absl::Status CaddyProcess::Stop() {
  std::unique_ptr<process::ManagedProcess> watcher;
  {
    const absl::MutexLock lock(&mutex_);
    watcher = std::move(process_);
  }
  watcher.reset();
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders_.run));
  return RemoveAll(RunFolder(folders_) + "/config.json");
}

bool CaddyProcess::supervised() const {
  const absl::MutexLock lock(&mutex_);
  return process_ != nullptr;
}

absl::Status CaddyProcess::CheckRunning() const {
  const absl::MutexLock lock(&mutex_);
  if (process_ == nullptr || process_->pid() != 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("Caddy does not run: ", process_->LastOutput()));
}

absl::Status CaddyProcess::Supervise() {
  if (supervised()) return absl::OkStatus();
  const auto argv = [this]() -> absl::StatusOr<std::vector<std::string>> {
    UC_ASSIGN_OR_RETURN(const std::string version, program_.Version());
    UC_RETURN_IF_ERROR(WriteFileAtomically(VersionFile(folders_), version));
    const std::string bare = RunFolder(folders_) + "/bare.json";
    UC_RETURN_IF_ERROR(WriteFileAtomically(bare, CaddyConfig(settings_, "")));
    return std::vector<std::string>{CaddyProgram::Path(), "run", "--config", bare};
  };
  UC_ASSIGN_OR_RETURN(std::unique_ptr<process::ManagedProcess> started,
                      process::ManagedProcess::Start({.name = kProcessName,
                                                      .run_folder = folders_.run,
                                                      .log_folder = folders_.log,
                                                      .log_name = "caddy",
                                                      .argv = argv,
                                                      .environment = program_.Environment(),
                                                      .on_restart = on_restart_,
                                                      .probe = [this] { return admin_.Ping(); },
                                                      .probe_interval = kProbeInterval}));
  const absl::MutexLock lock(&mutex_);
  process_ = std::move(started);
  return absl::OkStatus();
}

absl::StatusOr<std::string> CaddyProcess::AwaitConfig() const {
  const absl::Time deadline = absl::Now() + kStartTimeout;
  ExponentialBackoff backoff(absl::Milliseconds(4), absl::Milliseconds(100), 1.5);
  while (true) {
    absl::StatusOr<std::string> config = admin_.Config();
    if (!absl::IsUnavailable(config.status())) return config;
    UC_RETURN_IF_ERROR(CheckRunning());
    if (!backoff.Wait(deadline)) return config;
  }
}

}  // namespace uc::caddy
