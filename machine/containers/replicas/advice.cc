#include "machine/containers/replicas/advice.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "machine/containers/replicas/readiness.h"
#include "machine/containers/replicas/replica_state.h"
#include "resolver/joins.h"
#include "resolver/port_syntax.h"

namespace uc::replicas {
namespace {

std::string AdviseOnCleanExit(const v1::LocalReplica& record) {
  const std::string& service = record.replica().service();
  const bool always =
      record.runtime_spec().restart().condition() == v1::RestartPolicy::CONDITION_ALWAYS;
  if (!record.replica().ports().empty()) {
    return absl::StrCat(service,
                        " publishes ports, so it must keep running. If it is to run once, ",
                        "remove its ports", always ? ", and write: restart: \"no\"" : ".");
  }
  if (!always) {
    return absl::StrCat(service, " has a healthcheck, so it must keep running. If it is to run ",
                        "once, write: healthcheck: {disable: true}");
  }
  return absl::StrCat(service, " must keep running, because ",
                      record.replica().patient()
                          ? "its restart policy says so"
                          : "it has been a server, or its restart policy says so",
                      ". If it is to run once, write: restart: \"no\"");
}

std::string AdviseOnOwner(const v1::Replica& replica) {
  const auto join = std::ranges::find_if(replica.joins(), SharesNamespace);
  if (join == replica.joins().end()) return "";
  return absl::StrCat("If ", replica.service(), " needs ", join->service(),
                      " to be up first, give that a healthcheck, and write: depends_on: {",
                      join->service(), ": {condition: service_healthy}}");
}

}  // namespace

std::string AdviseOnHealthCheck(const v1::LocalReplica& record,
                                const docker::ContainerInfo& container) {
  const std::string& service = record.replica().service();
  const absl::Duration longer =
      std::max(absl::Minutes(5), absl::Ceil(2 * ReadinessTimeout(container), absl::Minutes(1)));
  const std::string source =
      record.runtime_spec().has_healthcheck()
          ? absl::StrCat("The check is the healthcheck.test of ", service, ".")
          : absl::StrCat("The check is the HEALTHCHECK of the image. If it does not suit ", service,
                         ", write: healthcheck: {disable: true}");
  return absl::StrCat(source, "\nIf ", service,
                      " needs longer to start, write: healthcheck: {start_period: ",
                      absl::FormatDuration(longer), "}");
}

std::string AdviseOnPort(const v1::LocalReplica& record, uint16_t port) {
  const auto& ports = record.replica().ports();
  const auto site = std::ranges::find_if(
      ports, [&](const v1::PortSpec& one) { return IsHttp(one) && one.container_port() == port; });
  const bool of_owner = std::ranges::count(record.replica().owner_ports(), port) > 0;
  const std::string source =
      of_owner ? "the service whose network it shares publishes it, and has had it open"
      : site == ports.end()
          ? "it is in ports, and the service has had it open"
          : absl::StrCat(site->mode() == v1::PortSpec::MODE_SNIPPET ? "x-caddy" : "x-ports",
                         " sends ", site->hostname(), " to it");
  return absl::StrCat(
      "Port ", port, " must be open, because ", source,
      ". Have the program listen on 0.0.0.0:", port, ", or change that entry.\nIf ",
      record.replica().service(),
      " needs longer to start, write: healthcheck: {test: COMMAND, start_period: 5m}");
}

std::string AdviseOnExit(const v1::LocalReplica& record, const docker::ContainerInfo& container) {
  const std::string& service = record.replica().service();
  const v1::RestartPolicy& policy = record.runtime_spec().restart();
  if (container.exit_code == 0) return AdviseOnCleanExit(record);
  if (container.out_of_memory) {
    return absl::StrCat("If the limit is the mem_limit or deploy.resources.limits.memory of ",
                        service, ", raise it.");
  }
  if (MeansCannotRun(container.exit_code)) {
    return absl::StrCat("That code means that a program is missing or cannot be run. See the ",
                        "command and entrypoint of ", service, ", or else those of its image.");
  }
  // The replica of an update gets no second run, whatever its policy.
  if (!record.replica().patient()) return AdviseOnOwner(record.replica());
  if (policy.condition() != v1::RestartPolicy::CONDITION_NEVER && policy.max_attempts() == 0)
    return "";
  return absl::StrCat("The restart policy of ", service, " allows ",
                      policy.condition() == v1::RestartPolicy::CONDITION_NEVER
                          ? "no restart"
                          : absl::StrCat("at most ", policy.max_attempts(), " in a row"),
                      ". If it only started too early, write in its place: restart: on-failure");
}

}  // namespace uc::replicas
