// The machine daemon, and the commands that run it as a service.

#include <fcntl.h>
#include <malloc.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/version.h"
#include "machine/cluster/join/join.h"
#include "machine/host/docker/docker.h"
#include "machine/host/init/service.h"
#include "machine/host/init/watchdog.h"
#include "machine/host/process/build_id.h"
#include "machine/host/process/daemon_process.h"
#include "machine/host/process/log_file.h"
#include "machine/network/dns/dns_process.h"
#include "machine/network/relay/relay.h"
#include "machine/server/api/self_checks.h"
#include "machine/server/api/servers.h"

namespace uc {
namespace {

constexpr char kUsage[] = R"(Usage: ucd COMMAND

The daemon of a uc machine. `uc machine init` and `uc machine add` install it.

  serve        run the daemon
  install      make it a system service, and start it
  join         join a cluster with a token; see `ucd join --help`
  supervise    keep it running, where there is no systemd
  dial-stdio   connect standard input and output to its socket
  version      print the version and the build

Environment of `serve`:
  UC_DOCKER_SOCKET          default /var/run/docker.sock
  UC_HAPROXY                the HAProxy program, default haproxy
  UC_CADDY                  the Caddy program, for snippets; default caddy
  UC_CERTIFICATE_LIFETIME   such as 2160h, the default
)";

std::string EnvironmentOr(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? fallback : value;
}

// Runs the daemon, and returns only if it cannot start. The daemon has no orderly shutdown:
// whatever stops it, the next daemon adopts what it left running.
absl::Status Serve() {
  process::PrepareDaemonProcess();
  // The heartbeat starts with no checks, so that a slow start does not get the daemon killed.
  init::Heartbeat heartbeat(init::TakeNotifySocket());
  const auto engine =
      docker::ConnectToDocker(EnvironmentOr("UC_DOCKER_SOCKET", "/var/run/docker.sock"));
  daemon::Daemon::Options options = {.engine = engine.get(),
                                     .build = process::BuildId(),
                                     .serve_peers = api::ServePeers,
                                     .serve_metrics = api::ServeMetrics};
  if (!absl::ParseDuration(EnvironmentOr("UC_CERTIFICATE_LIFETIME", "2160h"),
                           &options.certificate_lifetime) ||
      options.certificate_lifetime < absl::Seconds(10) ||
      options.certificate_lifetime > absl::Hours(24 * 3650)) {
    return absl::InvalidArgumentError(
        "UC_CERTIFICATE_LIFETIME must be a duration from 10s to 87600h");
  }
  const process::Folders folders = options.folders;
  UC_RETURN_IF_ERROR(MakeFolders(folders.run, 0755));
  UC_RETURN_IF_ERROR(MakeFolders(folders.log));
  const Fd lock(open((folders.run + "/ucd.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.valid()) return ErrnoError(folders.run);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
    return absl::AlreadyExistsError("it is running already");

  // `uc machine logs` reads this file. `ucd supervise` makes the file the daemon's stderr. Under
  // systemd, the daemon copies its log there.
  const std::string log_path = folders.log + "/ucd.log";
  const process::LogFile log(log_path);
  Fd log_copy;
  if (std::error_code error; !std::filesystem::equivalent("/proc/self/fd/2", log_path, error)) {
    UC_ASSIGN_OR_RETURN(log_copy, log.OpenForAppending());
    CopyLogTo(log_copy.get());
  }

  LogInfo("ucd ", Version(), " is starting");
  UC_ASSIGN_OR_RETURN(const auto daemon, daemon::Daemon::Start(options));
  UC_ASSIGN_OR_RETURN(const auto server, api::ServeClients(*daemon, init::DaemonSocketPath(folders),
                                                           init::kServiceGroup));
  api::AddSelfChecks(*daemon, init::DaemonSocketPath(folders), heartbeat);
  while (true) {
    if (log_copy.valid()) LogIfError("trimming the log", log.Trim());
    absl::SleepFor(absl::Minutes(1));
    malloc_trim(0);
  }
}

int Join(const std::vector<std::string>& words) {
  const absl::StatusOr<join::JoinFlags> flags = join::ParseJoinFlags(words);
  if (flags.ok() && !flags->help.empty()) {
    std::fputs(flags->help.c_str(), stdout);
    return 0;
  }
  const absl::StatusOr<std::string> result =
      flags.ok() ? join::JoinByToken(*flags) : flags.status();
  if (result.ok()) {
    std::puts(result->c_str());
    return 0;
  }
  std::fputs(absl::StrCat("ucd: ", result.status().message(), "\n").c_str(), stderr);
  return flags.ok() ? 1 : 2;
}

int Run(const std::vector<std::string>& arguments) {
  const std::string command = arguments.empty() ? "" : arguments.front();
  if (command == "join") return Join({arguments.begin() + 1, arguments.end()});
  const bool alone = arguments.size() == 1;
  absl::Status status;
  if (alone && command == "serve") {
    status = Serve();
  } else if (alone && command == "install") {
    status = init::Install();
  } else if (alone && command == "supervise") {
    status = init::Supervise();
  } else if (alone && command == "dial-stdio") {
    status = init::DialStdio();
  } else if (command == dns::kProcessCommand) {
    status = dns::RunProcess({arguments.begin() + 1, arguments.end()});
  } else if (arguments.size() == 2 && command == relay::kProcessCommand) {
    status = relay::RunProcess(arguments[1]);
  } else if (alone && (command == "version" || command == "--version")) {
    std::puts(absl::StrCat(Version(), " ", process::BuildId()).c_str());
  } else {
    const bool wants_help = alone && (command == "help" || command == "--help" || command == "-h");
    std::fputs(kUsage, wants_help ? stdout : stderr);
    return wants_help ? 0 : 2;
  }
  if (!status.ok()) std::fputs(absl::StrCat("ucd: ", status.message(), "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace uc

int main(int argc, char** argv) { return uc::Run({argv + 1, argv + argc}); }
