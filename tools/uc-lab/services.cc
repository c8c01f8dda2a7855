#include "tools/uc-lab/services.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "tools/uc-lab/boot.h"
#include "tools/uc-lab/enter.h"
#include "tools/uc-lab/network.h"
#include "tools/uc-lab/processes.h"

namespace uc::lab {
namespace {

constexpr absl::Duration kServiceStartTimeout = absl::Seconds(90);

absl::StatusOr<std::string> PathOn(const Host& host, absl::string_view path) {
  UC_ASSIGN_OR_RETURN(const pid_t init, FindInit(host));
  return absl::StrCat("/proc/", init, "/root", path);
}

absl::StatusOr<Fd> ConnectTo(const Host& host, absl::string_view socket_path) {
  UC_ASSIGN_OR_RETURN(const std::string path, PathOn(host, socket_path));
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    return ErrnoError(socket_path);
  }
  return connection;
}

// Docker listens long before it serves, so a connection alone proves nothing.
absl::Status CheckDocker(const Host& host) {
  UC_ASSIGN_OR_RETURN(const Fd connection, ConnectTo(host, "/run/docker.sock"));
  const timeval timeout = {.tv_sec = 5};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  const absl::string_view ping = "GET /_ping HTTP/1.0\r\n\r\n";
  send(connection.get(), ping.data(), ping.size(), MSG_NOSIGNAL);
  std::string reply(64, '\0');
  recv(connection.get(), reply.data(), reply.size(), 0);
  return absl::StrContains(reply, " 200 ") ? absl::OkStatus() : absl::UnavailableError("no answer");
}

absl::Status CheckListens(const Host& host, int port) {
  UC_ASSIGN_OR_RETURN(const pid_t init, FindInit(host));
  for (const auto& [table, address_digits] : {std::pair{"tcp", 8}, std::pair{"tcp6", 32}}) {
    // A matching row has the local port, no peer, and the state LISTEN (0A).
    const std::string row = absl::StrFormat(":%04X %0*d:0000 0A", port, address_digits, 0);
    const std::string rows = ReadFile(absl::StrCat("/proc/", init, "/net/", table)).value_or("");
    if (absl::StrContains(rows, row)) return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat("nothing listens on port ", port));
}

absl::Status CheckRegistry(const Host& host) { return CheckListens(host, 5000); }
absl::Status CheckSsh(const Host& host) { return CheckListens(host, 22); }
absl::Status CheckDaemon(const Host& host) { return ConnectTo(host, "/run/uc/uc.sock").status(); }

struct Service {
  // The name of the service's script in /etc/init.d.
  std::string name;
  Program program;
  std::string log;
  std::function<absl::Status(const Host&)> check;
};

std::vector<Service> SystemServices(const Host& host) {
  if (host.role == Role::kRegistry) {
    return {{"docker-registry", {kRegistryProgram}, "/var/log/docker-registry.log", CheckRegistry}};
  }
  return {{"docker", {"dockerd"}, "/var/log/docker.log", CheckDocker},
          {"ssh", {"sshd"}, "/var/log/ssh.log", CheckSsh}};
}

std::vector<Service> InstalledDaemon(const Host& host) {
  if (!PathExists(PathOn(host, "/etc/init.d/ucd").value_or(""))) return {};
  return {{"ucd", {"ucd", "supervise"}, "/var/log/uc/ucd.log", CheckDaemon}};
}

absl::Status AwaitService(const Host& host, const Service& service) {
  const absl::Status status = WaitUntil(kServiceStartTimeout, [&] { return service.check(host); });
  if (status.ok()) return status;
  return absl::UnavailableError(
      absl::StrCat(service.name, " did not start on ", host.name, ": ", status.message(), "\n",
                   CaptureOnHost(host, {"tail", "-n", "15", service.log}).value_or("")));
}

// Starts the services on all hosts before it waits for any of them.
absl::Status StartServices(const std::vector<Host>& hosts,
                           std::vector<Service> (*services_of)(const Host&)) {
  for (const Host& host : hosts) {
    for (const Service& service : services_of(host)) {
      if (IsRunning(host, service.program)) continue;
      UC_RETURN_IF_ERROR(RunOnHost(host, {"/etc/init.d/" + service.name, "start"}));
    }
  }
  for (const Host& host : hosts) {
    for (const Service& service : services_of(host))
      UC_RETURN_IF_ERROR(AwaitService(host, service));
  }
  return absl::OkStatus();
}

absl::Status BootIfDown(const Lab& lab, const Host& host) {
  const Fd lock(open(host.folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid() || flock(lock.get(), LOCK_EX) != 0) return ErrnoError(host.folder);
  if (FindInit(host).ok()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(BootInit(lab, host));
  absl::Status connected = Connect(lab, host);
  if (!connected.ok()) KillInit(host).IgnoreError();
  return connected;
}

}  // namespace

absl::Status StartHosts(const Lab& lab, const std::vector<Host>& hosts) {
  for (const Host& host : hosts) UC_RETURN_IF_ERROR(BootIfDown(lab, host));
  UC_RETURN_IF_ERROR(StartServices(hosts, SystemServices));
  return StartServices(hosts, InstalledDaemon);
}

absl::Status WaitUntil(absl::Duration timeout, const std::function<absl::Status()>& check) {
  const absl::Time deadline = absl::Now() + timeout;
  absl::Duration pause = absl::Milliseconds(10);
  while (true) {
    absl::Status status = check();
    if (status.ok() || absl::Now() > deadline) return status;
    absl::SleepFor(pause);
    pause = std::min(pause * 1.5, absl::Milliseconds(200));
  }
}

}  // namespace uc::lab
