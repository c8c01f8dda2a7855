#include "machine/containers/replicas/readiness.h"

#include <sys/socket.h>

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "proto/convert.h"

namespace uc::replicas {
namespace {

constexpr size_t kMaxQuotedBytes = 200;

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

}  // namespace

absl::Status ProbeReadiness(docker::Engine& engine, const v1::LocalReplica& replica,
                            const docker::ContainerInfo& container,
                            const Cancellation& cancellation) {
  if (container.healthcheck) {
    return RunHealthcheck(engine, replica.replica().name(), *container.healthcheck, cancellation);
  }
  if (replica.address().empty()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const Ipv4Address address, Ipv4Address::Parse(replica.address()));
  std::set<uint16_t> ports;
  for (const v1::PortSpec& port : replica.replica().ports()) {
    if (port.protocol() != v1::PortSpec::PROTOCOL_UDP && port.container_port() != 0)
      ports.insert(port.container_port());
  }
  for (const uint16_t port : ports) UC_RETURN_IF_ERROR(Connect(address, port));
  return absl::OkStatus();
}

std::string Describe(const docker::ExecResult& result) {
  const absl::string_view output =
      absl::StripAsciiWhitespace(result.output).substr(0, kMaxQuotedBytes);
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

absl::Duration MonitorPeriod(const docker::ContainerInfo& container) {
  return absl::Seconds(container.healthcheck ? 1 : 5);
}

}  // namespace uc::replicas
