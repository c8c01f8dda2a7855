#include "machine/containers/replicas/container_config.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "machine/host/docker/container_body.h"
#include "resolver/joins.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// Returns whether the address lies in the CIDR range. It handles both IPv4 and IPv6.
bool Contains(const std::string& cidr, const std::string& address) {
  const size_t slash = cidr.find('/');
  const int family = absl::StrContains(cidr, ':') ? AF_INET6 : AF_INET;
  std::array<uint8_t, 16> network = {};
  std::array<uint8_t, 16> candidate = {};
  size_t length = 0;
  if (inet_pton(family, cidr.substr(0, slash).c_str(), network.data()) != 1 ||
      inet_pton(family, address.c_str(), candidate.data()) != 1 ||
      !absl::SimpleAtoi(cidr.substr(slash + 1), &length) || length > 128) {
    return false;
  }
  for (size_t bit = 0; bit < length; ++bit) {
    if (((network[bit / 8] ^ candidate[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

std::set<std::pair<uint32_t, bool>> HostPorts(const v1::Replica& replica) {
  std::set<std::pair<uint32_t, bool>> ports;
  for (const v1::PortSpec& port : replica.ports()) {
    if (port.mode() != v1::PortSpec::MODE_HOST || replica.role() == v1::Replica::ROLE_HOOK)
      continue;
    ports.emplace(PublishedPort(port), port.protocol() == v1::PortSpec::PROTOCOL_UDP);
  }
  return ports;
}

template <typename Values>
bool Overlap(const Values& one, const Values& other) {
  return std::find_first_of(one.begin(), one.end(), other.begin(), other.end()) != one.end();
}

// Puts the cluster's DNS server first. On the host's network a query's source does not tell which
// project asks, so the search list names the project. In that domain, a name means what it means
// with no domain, so the order in which a resolver tries the two does not matter.
void AddClusterDns(const std::string& project, Ipv4Address server, v1::ContainerSpec& spec) {
  if (spec.network_mode() == "none") return;
  const auto put_first = [](auto& list, std::string value) {
    list.Add(std::move(value));
    std::rotate(list.begin(), list.end() - 1, list.end());
  };
  put_first(*spec.mutable_dns(), server.ToString());
  put_first(*spec.mutable_dns_search(), project + ".svc.internal");
}

void ApplyHook(const v1::Hook& hook, v1::ContainerSpec& spec) {
  if (!hook.image().empty()) {
    // The service's program and user need not exist in another image.
    spec.set_image(hook.image());
    spec.clear_entrypoint();
    spec.clear_command();
    spec.clear_user();
  }
  for (const auto& [name, value] : hook.environment()) (*spec.mutable_environment())[name] = value;
  if (!hook.command().values().empty()) *spec.mutable_command() = hook.command();
  if (hook.has_user()) spec.set_user(hook.user());
  if (hook.has_privileged()) spec.set_privileged(hook.privileged());
  if (!hook.working_dir().empty()) spec.set_working_dir(hook.working_dir());
}

// Adds the labels by which tools find the containers of Docker Compose. Compose itself acts only on
// containers that also have com.docker.compose.config-hash, so that label must stay away.
void AddComposeLabels(const v1::Replica& replica, v1::ContainerSpec& spec) {
  const bool one_off =
      replica.role() == v1::Replica::ROLE_HOOK || replica.role() == v1::Replica::ROLE_ONE_OFF;
  auto& labels = *spec.mutable_labels();
  labels["com.docker.compose.project"] = replica.project();
  labels["com.docker.compose.service"] = replica.service();
  labels["com.docker.compose.oneoff"] = one_off ? "True" : "False";
  if (!one_off) labels["com.docker.compose.container-number"] = absl::StrCat(replica.slot());
}

}  // namespace

v1::ContainerSpec SpecOfRole(const v1::ServiceSpec& service, const v1::Replica& replica) {
  const v1::Replica::Role role = replica.role();
  v1::ContainerSpec spec = service.container();
  if (role != v1::Replica::ROLE_HOOK && role != v1::Replica::ROLE_ONE_OFF) return spec;
  spec.clear_healthcheck();
  spec.mutable_healthcheck()->add_test("NONE");
  spec.clear_post_start();
  spec.clear_pre_stop();
  // The container runs beside the service's own containers, and must not share their MAC address.
  spec.clear_mac_address();
  if (role == v1::Replica::ROLE_ONE_OFF) {
    // A one-off container is stopped only once its caller has gone, so the service's grace period
    // does not apply.
    spec.clear_stop_grace_period();
    spec.set_stdin_open(true);
    return spec;
  }
  if (const int step = static_cast<int>(replica.pre_start_step()); step != 0) {
    if (step > spec.pre_start_size()) return {};
    ApplyHook(service.container().pre_start(step - 1), spec);
    return spec;
  }
  ApplyHook(service.pre_deploy(), spec);
  for (const char* name : {"UC_HOOK_PRE_DEPLOY", "UNCLOUD_HOOK_PRE_DEPLOY"})
    (*spec.mutable_environment())[name] = "true";
  return spec;
}

v1::ContainerSpec WithOverrides(v1::ContainerSpec spec, const v1::ContainerSpec& overrides) {
  if (overrides.has_entrypoint()) spec.clear_entrypoint();
  if (overrides.has_entrypoint() || overrides.has_command()) spec.clear_command();
  spec.clear_tty();
  spec.MergeFrom(overrides);
  return spec;
}

v1::ContainerSpec RuntimeSpecOf(const v1::ContainerSpec& spec) {
  v1::ContainerSpec runtime_spec;
  if (spec.has_stop_grace_period())
    *runtime_spec.mutable_stop_grace_period() = spec.stop_grace_period();
  *runtime_spec.mutable_restart() = spec.restart();
  *runtime_spec.mutable_post_start() = spec.post_start();
  *runtime_spec.mutable_pre_stop() = spec.pre_stop();
  runtime_spec.set_network_mode(spec.network_mode());
  if (!spec.healthcheck().test().empty() && spec.healthcheck().test(0) != "NONE")
    runtime_spec.mutable_healthcheck();
  return runtime_spec;
}

void NameAnonymousVolumes(const v1::Replica& replica, const std::vector<std::string>& image_volumes,
                          v1::ContainerSpec& spec) {
  std::set<std::string> targets;
  for (const v1::Mount& mount : spec.mounts()) targets.insert(CleanPath(mount.target()));
  for (const std::string& path : image_volumes) {
    if (!targets.insert(CleanPath(path)).second) continue;
    v1::Mount& mount = *spec.add_mounts();
    mount.set_type(v1::Mount::TYPE_VOLUME);
    mount.set_target(CleanPath(path));
  }
  for (v1::Mount& mount : *spec.mutable_mounts()) {
    if (mount.type() == v1::Mount::TYPE_VOLUME && mount.source().empty()) {
      mount.set_source(
          SlotVolumeName(replica.project(), replica.service(), replica.slot(), mount.target()));
    }
  }
}

void RotateLogs(const std::string& default_driver, v1::Logging& logging) {
  // The driver `local` rotates by itself, and the others keep no files.
  if ((logging.driver().empty() ? default_driver : logging.driver()) != "json-file") return;
  logging.set_driver("json-file");
  auto& options = *logging.mutable_options();
  if (options.contains("max-size")) return;
  options["max-size"] = "20m";
  options.insert({"max-file", "5"});
}

bool Collide(const v1::LocalReplica& one, const v1::LocalReplica& other) {
  return Overlap(one.writable_volumes(), other.writable_volumes()) ||
         Overlap(HostPorts(one.replica()), HostPorts(other.replica())) ||
         (one.replica().service() == other.replica().service() &&
          UsesHostNetwork(one.runtime_spec()) && UsesHostNetwork(other.runtime_spec()));
}

absl::StatusOr<docker::ContainerConfig> MakeContainerConfig(
    const v1::LocalReplica& replica, const v1::ContainerSpec& spec,
    const docker::NetworkConfig& network, const std::vector<std::string>& host_addresses) {
  const v1::Replica& identity = replica.replica();
  docker::ContainerConfig config = {
      .name = identity.name(), .spec = spec, .network = network.name, .address = replica.address()};
  config.stdin_once = identity.role() == v1::Replica::ROLE_ONE_OFF;
  auto& labels = *config.spec.mutable_labels();
  labels[kProjectLabel] = identity.project();
  labels["uc.service"] = identity.service();
  labels["uc.revision"] = absl::StrCat(identity.revision());
  labels["uc.image"] = identity.image();
  AddComposeLabels(identity, config.spec);
  if (!JoinsNetwork(identity)) AddClusterDns(identity.project(), network.subnet.At(1), config.spec);
  for (const char* name : {"UC_MACHINE_ID", "UNCLOUD_MACHINE_ID"}) {
    config.spec.mutable_environment()->insert({name, identity.machine_id()});
  }
  if (identity.role() == v1::Replica::ROLE_HOOK) return config;
  for (const v1::PortSpec& port : identity.ports()) {
    if (port.mode() != v1::PortSpec::MODE_HOST) continue;
    if (!absl::StrContains(port.host_address(), '/')) {
      config.host_ports.push_back(port);
      continue;
    }
    const size_t before = config.host_ports.size();
    for (const std::string& address : host_addresses) {
      if (!Contains(port.host_address(), address)) continue;
      config.host_ports.emplace_back(port).set_host_address(address);
    }
    if (config.host_ports.size() == before) {
      return absl::FailedPreconditionError("the machine has no address in " + port.host_address());
    }
  }
  return config;
}

std::vector<std::string> ExposedPorts(const v1::ServiceSpec& service, const v1::Replica& replica) {
  std::vector<std::string> ports(service.expose().begin(), service.expose().end());
  for (const v1::PortSpec& port : replica.ports()) {
    if (IsForwarded(port)) ports.push_back(docker::NameOfContainerPort(port));
  }
  return ports;
}

std::vector<std::string> HostAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    const void* bytes = &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    if (family == AF_INET6)
      bytes = &reinterpret_cast<const sockaddr_in6*>(entry->ifa_addr)->sin6_addr;
    std::array<char, INET6_ADDRSTRLEN> text = {};
    if (inet_ntop(family, bytes, text.data(), text.size()) != nullptr)
      addresses.emplace_back(text.data());
  }
  freeifaddrs(first);
  return addresses;
}

}  // namespace uc::replicas
