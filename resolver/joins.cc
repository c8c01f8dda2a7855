#include "resolver/joins.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc {
namespace {

// Returns the first of the service's keys that configures a network namespace, or null.
const char* FirstOwnerKey(const v1::ServiceSpec& spec) {
  const v1::ContainerSpec& container = spec.container();
  if (!container.hostname().empty()) return "hostname";
  if (!container.dns().empty()) return "dns";
  if (!container.extra_hosts().empty()) return "extra_hosts";
  if (!container.mac_address().empty()) return "mac_address";
  const auto on_host = [](const v1::PortSpec& port) {
    return port.mode() == v1::PortSpec::MODE_HOST;
  };
  return std::ranges::any_of(spec.ports(), on_host) ? "ports" : nullptr;
}

}  // namespace

std::string JoinedService(const std::string& mode) {
  absl::string_view name = mode;
  return absl::ConsumePrefix(&name, kServicePrefix) ? std::string(name) : "";
}

std::vector<v1::Join> JoinsOf(const v1::ServiceSpec& spec) {
  std::map<std::string, v1::Join> by_service;
  const v1::ContainerSpec& container = spec.container();
  if (const std::string owner = JoinedService(container.network_mode()); !owner.empty())
    by_service[owner].set_network(true);
  if (const std::string owner = JoinedService(container.pid()); !owner.empty())
    by_service[owner].set_pid(true);
  if (const std::string owner = JoinedService(container.ipc()); !owner.empty())
    by_service[owner].set_ipc(true);
  for (absl::string_view owner : spec.volumes_from()) {
    const bool read_only = absl::ConsumeSuffix(&owner, ":ro");
    v1::Join& join = by_service[std::string(owner)];
    join.set_volumes(true);
    join.set_read_only(read_only);
  }
  std::vector<v1::Join> joins;
  joins.reserve(by_service.size());
  for (auto& [service, join] : by_service) joins.emplace_back(std::move(join)).set_service(service);
  return joins;
}

bool SharesNamespace(const v1::Join& join) { return join.network() || join.pid() || join.ipc(); }

bool JoinsNetwork(const v1::Replica& replica) {
  return std::ranges::any_of(replica.joins(), &v1::Join::network);
}

bool AwaitsHealthOf(const v1::ServiceSpec& spec, const std::string& other) {
  return std::ranges::any_of(spec.depends_on(), [&](const v1::Dependency& dependency) {
    return dependency.service() == other &&
           dependency.condition() == v1::Dependency::CONDITION_HEALTHY;
  });
}

std::string DescribeShared(const v1::Join& join) {
  if (join.network()) return "the network";
  if (join.pid()) return "the processes";
  return join.ipc() ? "the IPC namespace" : "the volumes";
}

absl::Status ValidateJoins(const v1::ServiceSpec& spec) {
  UC_RETURN_IF_ERROR(checks::CheckCount("volumes_from", spec.volumes_from_size(), 100));
  for (const v1::Join& join : JoinsOf(spec)) {
    UC_RETURN_IF_ERROR(Annotate(ValidateServiceName(join.service()),
                                "the service that has " + DescribeShared(join)));
  }
  const std::string owner = JoinedService(spec.container().network_mode());
  const char* key = owner.empty() ? nullptr : FirstOwnerKey(spec);
  if (key == nullptr) return absl::OkStatus();
  return checks::Invalid(key, ": the network belongs to ", owner, "; move this to that service");
}

absl::Status ValidateContainerName(const std::string& name) {
  if (name.empty()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(checks::CheckPattern("container_name", name, R"([a-zA-Z0-9][\w.-]{1,254})",
                                          "2 to 255 letters, digits and _.-"));
  const bool of_replica =
      checks::CheckPattern("", name, R"(.+\..+\.((\d+|hook)\.r[\d-]+|run-\w+))", "").ok();
  if (!of_replica) return absl::OkStatus();
  return checks::Invalid("container_name: ", QuoteInput(name),
                         " has the form of uc's own names for containers; choose another");
}

}  // namespace uc
