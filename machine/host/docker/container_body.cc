#include "machine/host/docker/container_body.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "machine/host/docker/json.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"

namespace uc::docker {
namespace {

Json ToJson(const google::protobuf::RepeatedPtrField<std::string>& values) {
  return std::vector<std::string>(values.begin(), values.end());
}

template <typename Value>
std::map<std::string, Value> Sorted(const google::protobuf::Map<std::string, Value>& values) {
  return {values.begin(), values.end()};
}

Json ToJson(const v1::Healthcheck& check) {
  return {{"Test", ToJson(check.test())},
          {"Interval", absl::ToInt64Nanoseconds(FromProto(check.interval()))},
          {"Timeout", absl::ToInt64Nanoseconds(FromProto(check.timeout()))},
          {"StartPeriod", absl::ToInt64Nanoseconds(FromProto(check.start_period()))},
          {"Retries", check.retries()}};
}

absl::Status CheckVersion(const v1::ContainerSpec& spec, const std::string& version) {
  absl::Status status;
  // API versions from 1.41 on can be compared as text.
  const auto need = [&](bool used, const char* setting, const char* api, int release) {
    if (!used || version >= api) return;
    status.Update(absl::UnimplementedError(
        absl::StrCat(setting, " needs Docker ", release,
                     " or later, and this machine's has API version ", version)));
  };
  need(!spec.annotations().empty(), "annotations", "1.43", 24);
  for (const v1::Mount& mount : spec.mounts()) {
    const std::string& recursive = mount.bind().recursive();
    need(!mount.volume().subpath().empty(), "a volume's subpath", "1.45", 26);
    need(recursive == "readonly", "a bind mount's recursive: readonly", "1.44", 25);
  }
  return status;
}

// Adds a bind mount to Binds or to Mounts. Only Binds, the older form, can label a path for SELinux
// and can create a missing path on every Docker version.
absl::Status AddBind(const v1::Mount& mount, const std::string& version, Json& host) {
  const v1::BindOptions& bind = mount.bind();
  const bool fits_binds = !absl::StrContains(mount.source() + mount.target(), ':') &&
                          (bind.recursive().empty() || bind.recursive() == "enabled");
  if (fits_binds && (bind.create_host_path() || !bind.selinux().empty())) {
    std::string options = mount.read_only() ? "ro" : "rw";
    for (const std::string& option : {bind.selinux(), bind.propagation()}) {
      if (!option.empty()) absl::StrAppend(&options, ",", option);
    }
    host["Binds"].push_back(absl::StrCat(mount.source(), ":", mount.target(), ":", options));
    return absl::OkStatus();
  }
  if (!bind.selinux().empty() || (bind.create_host_path() && version < "1.42")) {
    return absl::UnimplementedError(absl::StrCat(
        "Docker cannot ", bind.selinux().empty() ? "create" : "label", " the path of the mount at ",
        mount.target(), ", which has a colon or sets recursive"));
  }
  host["Mounts"].push_back({{"Type", "bind"},
                            {"Source", mount.source()},
                            {"Target", mount.target()},
                            {"ReadOnly", mount.read_only()},
                            {"BindOptions",
                             {{"Propagation", bind.propagation()},
                              {"CreateMountpoint", bind.create_host_path()},
                              {"NonRecursive", bind.recursive() == "disabled"},
                              {"ReadOnlyNonRecursive", bind.recursive() == "writable"},
                              {"ReadOnlyForceRecursive", bind.recursive() == "readonly"}}}});
  return absl::OkStatus();
}

absl::Status AddMounts(const v1::ContainerSpec& spec, const std::string& version, Json& host) {
  for (const v1::Mount& mount : spec.mounts()) {
    if (mount.type() == v1::Mount::TYPE_BIND) {
      UC_RETURN_IF_ERROR(AddBind(mount, version, host));
    } else if (mount.type() == v1::Mount::TYPE_TMPFS) {
      std::vector<std::string> options =
          absl::StrSplit(mount.tmpfs().options(), ',', absl::SkipEmpty());
      if (mount.read_only()) options.emplace_back("ro");
      host["Tmpfs"][mount.target()] = absl::StrJoin(options, ",");
    } else if (mount.type() == v1::Mount::TYPE_VOLUME) {
      host["Mounts"].push_back(
          {{"Type", "volume"},
           {"Source", mount.source()},
           {"Target", mount.target()},
           {"ReadOnly", mount.read_only()},
           {"VolumeOptions",
            {{"NoCopy", mount.volume().no_copy()}, {"Subpath", mount.volume().subpath()}}}});
    } else {
      return absl::UnimplementedError("the mount at " + mount.target() + " is of an unknown type");
    }
  }
  return absl::OkStatus();
}

Json ByDevice(const google::protobuf::Map<std::string, int64_t>& values, const char* key) {
  Json list = Json::array();
  for (const auto& [path, value] : Sorted(values)) list.push_back({{"Path", path}, {key, value}});
  return list;
}

void AddResources(const v1::Resources& resources, Json& host) {
  const v1::BlockIo& blkio = resources.blkio();
  host.update({{"NanoCpus", resources.nano_cpus()},
               {"Memory", resources.memory_bytes()},
               {"MemoryReservation", resources.reserved_memory_bytes()},
               {"MemorySwap", resources.memswap_limit()},
               {"ShmSize", resources.shm_bytes()},
               {"OomScoreAdj", resources.oom_score_adj()},
               {"CpuShares", resources.cpu_shares()},
               {"CpuPeriod", resources.cpu_period()},
               {"CpuQuota", resources.cpu_quota()},
               {"CpuRealtimePeriod", resources.cpu_rt_period()},
               {"CpuRealtimeRuntime", resources.cpu_rt_runtime()},
               {"CpusetCpus", resources.cpuset()},
               {"BlkioWeight", blkio.weight()},
               {"BlkioWeightDevice", ByDevice(blkio.weight_device(), "Weight")},
               {"BlkioDeviceReadBps", ByDevice(blkio.device_read_bps(), "Rate")},
               {"BlkioDeviceWriteBps", ByDevice(blkio.device_write_bps(), "Rate")},
               {"BlkioDeviceReadIOps", ByDevice(blkio.device_read_iops(), "Rate")},
               {"BlkioDeviceWriteIOps", ByDevice(blkio.device_write_iops(), "Rate")}});
  if (resources.has_mem_swappiness()) host["MemorySwappiness"] = resources.mem_swappiness();
  if (resources.oom_kill_disable()) host["OomKillDisable"] = true;
  if (resources.pids_limit() != 0) host["PidsLimit"] = resources.pids_limit();
  for (const auto& [name, limit] : Sorted(resources.ulimits())) {
    host["Ulimits"].push_back({{"Name", name}, {"Soft", limit.soft()}, {"Hard", limit.hard()}});
  }
}

void AddDevices(const v1::ContainerSpec& spec, Json& host) {
  for (const v1::Device& device : spec.devices()) {
    // The source is a Container Device Interface name, such as nvidia.com/gpu=all.
    if (!device.source().starts_with('/') && absl::StrContains(device.source(), '=')) {
      host["DeviceRequests"].push_back(
          {{"Driver", "cdi"}, {"DeviceIDs", Json::array({device.source()})}});
      continue;
    }
    host["Devices"].push_back(
        {{"PathOnHost", device.source()},
         {"PathInContainer", device.target().empty() ? device.source() : device.target()},
         {"CgroupPermissions", device.permissions().empty() ? "rwm" : device.permissions()}});
  }
  for (const v1::DeviceRequest& request : spec.device_requests()) {
    host["DeviceRequests"].push_back(
        {{"Driver", request.driver()},
         {"Count", request.count()},
         {"DeviceIDs", ToJson(request.device_ids())},
         {"Capabilities", Json::array({ToJson(request.capabilities())})},
         {"Options", Sorted(request.options())}});
  }
}

// The option systempaths is implemented by Docker's client and not by its engine, so this function
// translates it.
void AddSecurityOptions(const v1::ContainerSpec& spec, Json& host) {
  for (const std::string& option : spec.security_opt()) {
    if (option == "systempaths=unconfined" || option == "systempaths:unconfined") {
      host["MaskedPaths"] = host["ReadonlyPaths"] = Json::array();
    } else {
      host["SecurityOpt"].push_back(option);
    }
  }
}

Json HostConfig(const v1::ContainerSpec& spec) {
  Json host = {{"RestartPolicy", {{"Name", "no"}}},
               {"Privileged", spec.privileged()},
               {"ReadonlyRootfs", spec.read_only()},
               {"LogConfig",
                {{"Type", spec.logging().driver()}, {"Config", Sorted(spec.logging().options())}}},
               {"Annotations", Sorted(spec.annotations())},
               {"CapAdd", ToJson(spec.cap_add())},
               {"CapDrop", ToJson(spec.cap_drop())},
               {"GroupAdd", ToJson(spec.group_add())},
               {"Sysctls", Sorted(spec.sysctls())},
               {"StorageOpt", Sorted(spec.storage_opt())},
               {"DeviceCgroupRules", ToJson(spec.device_cgroup_rules())},
               {"Dns", ToJson(spec.dns())},
               {"DnsSearch", ToJson(spec.dns_search())},
               {"DnsOptions", ToJson(spec.dns_opt())},
               {"ExtraHosts", ToJson(spec.extra_hosts())},
               {"IpcMode", spec.ipc()},
               {"PidMode", spec.pid()},
               {"UTSMode", spec.uts()},
               {"UsernsMode", spec.userns_mode()},
               {"CgroupnsMode", spec.cgroup()},
               {"CgroupParent", spec.cgroup_parent()},
               {"Runtime", spec.runtime()}};
  if (spec.has_init()) host["Init"] = spec.init();
  AddResources(spec.resources(), host);
  AddDevices(spec, host);
  AddSecurityOptions(spec, host);
  return host;
}

void AddNetwork(const ContainerConfig& config, const std::string& version, Json& body) {
  const v1::ContainerSpec& spec = config.spec;
  body["HostConfig"]["NetworkMode"] =
      spec.network_mode().empty() ? config.network : spec.network_mode();
  // Docker refuses ports for a container that joins the network of another.
  if (spec.network_mode().starts_with("container:")) return;
  for (const std::string& port : config.exposed_ports) body["ExposedPorts"][port] = Json::object();
  if (!spec.network_mode().empty()) return;
  Json& endpoint = body["NetworkingConfig"]["EndpointsConfig"][config.network];
  endpoint["IPAMConfig"]["IPv4Address"] = config.address;
  if (!spec.mac_address().empty())
    (version < "1.44" ? body : endpoint)["MacAddress"] = spec.mac_address();
  for (const v1::PortSpec& port : config.host_ports) {
    const std::string key = NameOfContainerPort(port);
    body["ExposedPorts"][key] = Json::object();
    body["HostConfig"]["PortBindings"][key].push_back(
        {{"HostIp", port.host_address()}, {"HostPort", absl::StrCat(PublishedPort(port))}});
  }
}

}  // namespace

absl::StatusOr<std::string> ContainerBody(const ContainerConfig& config,
                                          const std::string& version) {
  const v1::ContainerSpec& spec = config.spec;
  UC_RETURN_IF_ERROR(CheckVersion(spec, version));
  Json body = {{"Image", spec.image()},
               {"User", spec.user()},
               {"WorkingDir", spec.working_dir()},
               {"Hostname", spec.hostname()},
               {"Domainname", spec.domainname()},
               {"Tty", spec.tty()},
               {"OpenStdin", spec.stdin_open()},
               {"StdinOnce", config.stdin_once},
               {"StopSignal", spec.stop_signal()},
               {"StopTimeout", WholeSeconds(StopGracePeriod(spec))},
               {"Labels", Sorted(spec.labels())},
               {"HostConfig", HostConfig(spec)}};
  for (const auto& [name, value] : Sorted(spec.environment()))
    body["Env"].push_back(absl::StrCat(name, "=", value));
  if (spec.has_command()) body["Cmd"] = ToJson(spec.command().values());
  if (spec.has_entrypoint()) {
    // Docker takes one empty word to mean no entrypoint, and no words to mean the image's.
    const auto& words = spec.entrypoint().values();
    body["Entrypoint"] = words.empty() ? Json::array({""}) : ToJson(words);
  }
  if (spec.has_healthcheck()) body["Healthcheck"] = ToJson(spec.healthcheck());
  UC_RETURN_IF_ERROR(AddMounts(spec, version, body["HostConfig"]));
  AddNetwork(config, version, body);
  return Dump(body);
}

std::string NameOfContainerPort(const v1::PortSpec& port) {
  return absl::StrCat(port.container_port(),
                      port.protocol() == v1::PortSpec::PROTOCOL_UDP ? "/udp" : "/tcp");
}

int64_t WholeSeconds(absl::Duration duration) {
  return absl::ToInt64Seconds(absl::Ceil(duration, absl::Seconds(1)));
}

}  // namespace uc::docker
