#include "proto/restic/restic.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/disk.h"
#include "base/files.h"
#include "base/sockets.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "base/threads.h"
#include "proto/text.h"
#include "re2/re2.h"

namespace uc {
namespace {

constexpr absl::Duration kListTimeout = absl::Minutes(2);
// How long an interrupted restic gets to remove its lock.
constexpr absl::Duration kInterruptGrace = absl::Seconds(2);
constexpr size_t kMaxSecretBytes = 64 << 10;
constexpr size_t kMaxComplaintBytes = 500;

struct SftpServer {
  std::string user;
  std::string host;
  std::string port;
};

std::optional<SftpServer> SftpServerOf(const std::string& url) {
  static const RE2 plain(R"(sftp:(\w[\w.-]*)@(\w[\w.-]*):.+)");
  static const RE2 with_port(R"(sftp://(\w[\w.-]*)@(\w[\w.-]*|\[[0-9a-f:]+\])(?::(\d{1,5}))?/.+)");
  SftpServer server;
  if (!RE2::FullMatch(url, with_port, &server.user, &server.host, &server.port) &&
      !RE2::FullMatch(url, plain, &server.user, &server.host))
    return std::nullopt;
  server.host = absl::StrReplaceAll(server.host, {{"[", ""}, {"]", ""}});
  return server;
}

// Passes on all that can be read from the socket.
absl::Status Drain(const Fd& socket, const Restic::Sink& sink) {
  std::string buffer(64 << 10, '\0');
  while (true) {
    const ssize_t count = read(socket.get(), buffer.data(), buffer.size());
    if (count == 0) return absl::OkStatus();
    if (count < 0 && errno != EINTR) return ErrnoError("reading from restic");
    if (count > 0) UC_RETURN_IF_ERROR(sink({buffer.data(), static_cast<size_t>(count)}));
  }
}

// Returns whether restic is at its last attempts to move some file, which it reaches after about a
// minute. After them, restic 0.14 can hang instead of exiting.
bool IsOutOfRetries(const std::string& complaints) {
  constexpr int kMaxRetries = 9;
  static const RE2 retry(R"((\w+\(<\w+/\w+>)[^\n]* returned error, retrying)");
  std::map<std::string, int> retries;
  re2::StringPiece rest(complaints);
  for (std::string file; RE2::FindAndConsume(&rest, retry, &file);) {
    if (++retries[file] == kMaxRetries) return true;
  }
  return false;
}

}  // namespace

absl::Status ValidateRepository(const v1::BackupRepository& repository) {
  static const RE2 s3(R"(s3:(https?://)?[\w.:\[\]-]+/[^@\s]+)");
  static const RE2 printable(R"([^\x00-\x1f\x7f]{1,1000})");
  static const RE2 variable("AWS_[A-Z_]{1,64}");
  const std::string& url = repository.url();
  const bool sftp = SftpServerOf(url).has_value();
  if (!RE2::FullMatch(url, printable) || !(sftp || RE2::FullMatch(url, s3))) {
    return absl::InvalidArgumentError(
        "a repository is s3:HOST/BUCKET[/PATH], s3:http[s]://HOST:PORT/BUCKET[/PATH], "
        "sftp:USER@HOST:PATH or sftp://USER@HOST:PORT//PATH, with no password in it");
  }
  if (sftp == repository.ssh_key().empty()) {
    return absl::InvalidArgumentError(sftp ? "an SFTP repository needs --ssh-key FILE"
                                           : "--ssh-key is for an SFTP repository");
  }
  if (repository.password().empty()) return absl::InvalidArgumentError("the password is empty");
  bool has_nul = absl::StrContains(repository.password(), '\0');
  for (const auto& [name, value] : repository.environment()) {
    if (!RE2::FullMatch(name, variable))
      return absl::InvalidArgumentError("only variables that start with AWS_ are passed to restic");
    has_nul = has_nul || absl::StrContains(value, '\0');
  }
  if (has_nul || repository.ByteSizeLong() > kMaxSecretBytes)
    return absl::InvalidArgumentError("the password and keys must be text, of 64 KiB in all");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Restic>> Restic::Open(const v1::BackupRepository& repository,
                                                     Options options) {
  UC_RETURN_IF_ERROR(ValidateRepository(repository));
  std::string folder = options.temporary_folder + "/uc-restic-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoError(folder);
  std::unique_ptr<Restic> restic(new Restic(std::move(options), std::move(folder)));
  UC_RETURN_IF_ERROR(restic->Prepare(repository));
  return restic;
}

Restic::~Restic() { RemoveAll(folder_).IgnoreError(); }

absl::Status Restic::Prepare(const v1::BackupRepository& repository) {
  const absl::StatusOr<std::string> program = FindProgram("restic");
  if (!program.ok())
    return absl::FailedPreconditionError("restic is not installed; install the package restic");
  argv_ = options_.launcher;
  argv_.push_back(*program);
  argv_.push_back(options_.cache_folder.empty() ? "--no-cache"
                                                : "--cache-dir=" + options_.cache_folder);
  environment_ = {repository.environment().begin(), repository.environment().end()};
  environment_["RESTIC_REPOSITORY"] = repository.url();
  environment_["RESTIC_PASSWORD"] = repository.password();
  // These would take precedence.
  for (const char* name : {"REPOSITORY_FILE", "PASSWORD_FILE", "PASSWORD_COMMAND"})
    environment_[absl::StrCat("RESTIC_", name)] = "";
  if (!repository.ca_certificate().empty()) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(folder_ + "/ca.pem", repository.ca_certificate()));
    argv_.push_back("--cacert=" + folder_ + "/ca.pem");
  }
  const std::optional<SftpServer> server = SftpServerOf(repository.url());
  if (!server) return absl::OkStatus();
  // ssh refuses a key whose lines end otherwise.
  const std::string key = absl::StrReplaceAll(repository.ssh_key(), {{"\r", ""}}) + "\n";
  UC_RETURN_IF_ERROR(WriteFileAtomically(folder_ + "/key", key));
  UC_RETURN_IF_ERROR(WriteFileAtomically(folder_ + "/known_hosts", repository.known_hosts()));
  UC_RETURN_IF_ERROR(WriteFileAtomically(
      folder_ + "/ssh_config",
      absl::StrCat("User ", server->user, "\nPort ", server->port.empty() ? "22" : server->port,
                   "\nIdentityFile \"", folder_, "/key\"\nUserKnownHostsFile \"", folder_,
                   "/known_hosts\"\nStrictHostKeyChecking ",
                   repository.known_hosts().empty() ? "accept-new" : "yes",
                   "\nGlobalKnownHostsFile /dev/null\nIdentitiesOnly yes\nBatchMode yes\n"
                   "ConnectTimeout 15\nServerAliveInterval 15\nLogLevel ERROR\n")));
  argv_.push_back(absl::StrCat("--option=sftp.command=ssh -F '", folder_, "/ssh_config' ",
                               server->host, " -s sftp"));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Restic::Run(const Call& call) const {
  const auto create = [&](const char* name) {
    return Fd(open((folder_ + name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  };
  const Fd out = create("/out");
  const Fd err = create("/err");
  if (!out.valid() || !err.valid()) return ErrnoError(folder_);
  UC_ASSIGN_OR_RETURN(auto sockets, OpenSocketPair());
  Fd& ours = sockets[0];
  SpawnOptions spawn = {.argv = argv_,
                        .environment = environment_,
                        .stdin_fd = call.input ? sockets[1].get() : -1,
                        .stdout_fd = call.output ? sockets[1].get() : out.get(),
                        .stderr_fd = err.get(),
                        .new_session = true};
  spawn.argv.insert(spawn.argv.end(), call.arguments.begin(), call.arguments.end());
  UC_ASSIGN_OR_RETURN(Child child, Child::Spawn(spawn));
  sockets[1].Reset();

  const absl::Time deadline = absl::Now() + call.timeout;
  const auto is_stuck = [&] {
    return FileSize(err) > 0 && IsOutOfRetries(ReadFile(folder_ + "/err").value_or(""));
  };
  const Worker interrupter([&](const Cancellation& ended) {
    if (!options_.cancellation->cancelled() && absl::Now() < deadline && !is_stuck())
      return absl::Milliseconds(100);
    child.Signal(SIGINT);
    if (ended.Sleep(kInterruptGrace)) child.Signal(SIGKILL);
    return absl::InfiniteDuration();
  });
  bool refused = false;
  const auto feed = [&](absl::string_view piece) {
    absl::Status sent = SendAll(ours, piece);
    refused = !sent.ok();
    return sent;
  };
  const absl::Status streamed = call.input    ? call.input(feed)
                                : call.output ? Drain(ours, call.output)
                                              : absl::OkStatus();
  if (!streamed.ok() && !refused) {
    child.Signal(SIGINT);
    if (!child.Wait(kInterruptGrace)) child.Signal(SIGKILL);
    child.Wait();
    return streamed;
  }
  ours.Reset();
  const int exit_code = child.Wait().value_or(-1);
  if (exit_code == 0 && !refused) return ReadFile(folder_ + "/out");
  if (options_.cancellation->cancelled()) return absl::CancelledError("restic was interrupted");
  absl::Status failure = FailureOf(exit_code);
  if (is_stuck())
    return Annotate(failure, "the repository keeps failing; see whether it is up and has room");
  if (absl::Now() < deadline) return failure;
  return absl::DeadlineExceededError(absl::StrCat(
      "restic did not finish in ", absl::FormatDuration(call.timeout), "; ", failure.message()));
}

absl::Status Restic::FailureOf(int exit_code) const {
  const std::string complaints = ReadFile(folder_ + "/err").value_or("");
  // The last lines have the cause, and a stack trace may follow them.
  static const RE2 noise(R"(\s*|\s.*|(github\.com|golang\.org|main|runtime)\S*|Is there a repo.*)");
  std::vector<std::string> lines = absl::StrSplit(complaints, absl::ByAnyChar("\r\n"));
  std::erase_if(lines, [&](const std::string& line) {
    return RE2::FullMatch(line, noise) || line == environment_.at("RESTIC_REPOSITORY");
  });
  lines.erase(lines.begin(), lines.end() - std::min<ptrdiff_t>(std::ssize(lines), 2));
  const std::string message =
      ValidUtf8(absl::StrCat("restic exited ", exit_code, lines.empty() ? "" : ": ",
                             absl::StrJoin(lines, "; ").substr(0, kMaxComplaintBytes)));
  if (absl::StrContains(complaints, "repository is already locked"))
    return absl::AbortedError(message);
  if (exit_code == 3) return absl::DataLossError(message);
  if (absl::StrContains(complaints, "Is there a repository")) return absl::NotFoundError(message);
  return absl::FailedPreconditionError(message);
}

absl::StatusOr<std::vector<v1::Snapshot>> Restic::ListSnapshots() const {
  UC_ASSIGN_OR_RETURN(const std::string json,
                      Run({.arguments = {"snapshots", "--json", "--no-lock", "--tag=uc"},
                           .timeout = kListTimeout}));
  return ParseSnapshots(json);
}

absl::StatusOr<std::string> Restic::Backup(const v1::Snapshot& snapshot, const Producer& input,
                                           absl::Duration timeout) const {
  Call call = {.arguments = {"backup", "--json", "--quiet", "--host=" + snapshot.machine()},
               .input = input,
               .timeout = timeout};
  for (const std::string& tag : TagsOf(snapshot)) call.arguments.push_back("--tag=" + tag);
  if (input) {
    call.arguments.insert(call.arguments.end(),
                          {"--stdin", "--stdin-filename=" + snapshot.paths(0)});
  } else {
    call.arguments.emplace_back("--");
    call.arguments.insert(call.arguments.end(), snapshot.paths().begin(), snapshot.paths().end());
  }
  UC_ASSIGN_OR_RETURN(const std::string summary, Run(call));
  static const RE2 saved(R"re("snapshot_id":"([0-9a-f]{8}))re");
  std::string id;
  if (RE2::PartialMatch(summary, saved, &id)) return id;
  return absl::DataLossError("restic has named no snapshot");
}

absl::Status Restic::Dump(const v1::Snapshot& snapshot, const Sink& sink) const {
  return Run({.arguments = {"dump", "--no-lock", "--quiet", "--", snapshot.id(), snapshot.paths(0)},
              .output = sink})
      .status();
}

std::string Restic::KnownHosts() const { return ReadFile(folder_ + "/known_hosts").value_or(""); }

}  // namespace uc
