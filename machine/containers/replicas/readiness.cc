#include "machine/containers/replicas/readiness.h"

#include <sys/socket.h>

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/containers/replicas/liveness.h"
#include "machine/host/process/port_probe.h"
#include "machine/host/process/sockets.h"
#include "proto/convert.h"
#include "resolver/probed_ports.h"

namespace uc::replicas {
namespace {

constexpr size_t kMaxQuotedBytes = 200;
constexpr absl::Duration kIdlePortTimeout = absl::Milliseconds(500);
// How long untried ports are waited for: while no port listens, and once one does.
constexpr absl::Duration kFirstPortWait = absl::Seconds(30);
constexpr absl::Duration kFurtherPortWait = absl::Seconds(5);

absl::Status RunHealthcheck(docker::Engine& engine, const std::string& name,
                            const v1::Healthcheck& check, const Cancellation& cancellation) {
  std::vector<std::string> command(check.test().begin() + 1, check.test().end());
  if (check.test(0) == "CMD-SHELL") command.insert(command.begin(), {"/bin/sh", "-c"});
  const absl::Duration timeout = FromProto(check.timeout());
  const absl::StatusOr<docker::ExecResult> result =
      engine.Exec(name, {.command = command, .timeout = timeout}, cancellation);
  if (absl::IsDeadlineExceeded(result.status())) {
    return absl::UnknownError(
        absl::StrCat("health check took over ", absl::FormatDuration(timeout)));
  }
  UC_RETURN_IF_ERROR(Annotate(result.status(), "health check could not run"));
  if (result->exit_code == 0) return absl::OkStatus();
  return absl::UnknownError("health check " + Describe(*result));
}

absl::Status Connect(Ipv4Address address, uint16_t port) {
  const Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout = {.tv_sec = 0, .tv_usec = 500'000};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const process::SocketAddress target(address, port);
  if (connect(connection.get(), target.get(), target.size()) == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrCat("nothing accepts connections on its port ", port));
}

std::set<uint16_t> RequiredPorts(const v1::LocalReplica& replica) {
  std::set<uint16_t> ports;
  for (const v1::PortSpec& port : replica.replica().ports()) {
    if (IsProbed(port)) ports.insert(port.container_port());
  }
  for (const uint32_t idle : replica.idle_ports()) ports.erase(idle);
  ports.insert(replica.replica().owner_ports().begin(), replica.replica().owner_ports().end());
  return ports;
}

}  // namespace

bool ListensOnAnyPort(int pid) {
  for (const char* table : {"tcp", "tcp6"}) {
    const std::string sockets = ReadFile(absl::StrCat("/proc/", pid, "/net/", table)).value_or("");
    for (const absl::string_view line : absl::StrSplit(sockets, '\n')) {
      if (ListensForOthers(line)) return true;
    }
  }
  return false;
}

absl::Status ProbeReadiness(docker::Engine& engine, const v1::LocalReplica& replica,
                            const docker::ContainerInfo& container,
                            const Cancellation& cancellation, PortFindings* findings) {
  if (container.healthcheck) {
    absl::Status checked =
        RunHealthcheck(engine, replica.replica().name(), *container.healthcheck, cancellation);
    // Listing the sockets is slow, and most containers are ready long before it would matter.
    if (!checked.ok() && findings != nullptr &&
        container.started_at < absl::Now() - HeldStartTime(container))
      findings->listens = ListensOnAnyPort(container.pid);
    return checked;
  }
  if (replica.address().empty()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const Ipv4Address address, Ipv4Address::Parse(replica.address()));
  for (const uint16_t port : RequiredPorts(replica)) {
    absl::Status connected = Connect(address, port);
    if (connected.ok()) continue;
    if (findings != nullptr) findings->closed = port;
    return connected;
  }
  if (findings != nullptr && !replica.idle_ports().empty()) {
    const std::set<uint16_t> idle(replica.idle_ports().begin(), replica.idle_ports().end());
    findings->opened = process::ProbePorts({{address, idle}}, kIdlePortTimeout).front().open;
  }
  return absl::OkStatus();
}

uint16_t AwaitedPort(const v1::LocalReplica& replica, const PortFindings& findings,
                     absl::Duration waited) {
  if (!replica.ready_run().empty() || replica.address().empty()) return 0;
  const bool listens = !findings.opened.empty() || !RequiredPorts(replica).empty();
  if (waited >= (listens ? kFurtherPortWait : kFirstPortWait)) return 0;
  for (const uint32_t port : replica.replica().untried_ports()) {
    if (std::ranges::binary_search(replica.idle_ports(), port) && !findings.opened.contains(port))
      return port;
  }
  return 0;
}

bool CheckCannotRun(const absl::Status& probe) {
  absl::string_view rest = probe.message();
  int code = 0;
  return absl::ConsumePrefix(&rest, "health check exited ") &&
         absl::SimpleAtoi(rest.substr(0, rest.find(':')), &code) && MeansCannotRun(code);
}

std::string Describe(const docker::ExecResult& result) {
  const std::string output = absl::StrReplaceAll(
      absl::StripAsciiWhitespace(result.output).substr(0, kMaxQuotedBytes), {{"\n", " "}});
  return absl::StrCat("exited ", result.exit_code,
                      output.empty() ? "" : absl::StrCat(": \"", output, "\""));
}

absl::Duration ReadinessTimeout(const docker::ContainerInfo& container) {
  if (!container.healthcheck) return absl::Seconds(60);
  // This is about when Docker would call the container unhealthy.
  const v1::Healthcheck& check = *container.healthcheck;
  return std::clamp(FromProto(check.start_period()) + check.retries() * FromProto(check.interval()),
                    absl::Seconds(10), absl::Minutes(30));
}

absl::Duration HeldStartTime(const docker::ContainerInfo& container) {
  return std::min(absl::Seconds(30), ReadinessTimeout(container) / 2);
}

absl::Duration MonitorPeriod(const docker::ContainerInfo& container) {
  return absl::Seconds(container.healthcheck ? 1 : 5);
}

}  // namespace uc::replicas
