#include "client/compose/keys.h"

#include <map>

#include "client/compose/environment.h"
#include "client/compose/lifecycle.h"
#include "client/compose/mounts.h"
#include "client/compose/ports.h"
#include "client/compose/service.h"

namespace uc::compose {
namespace {

using Reader = decltype(Key::read);

constexpr Key Section(absl::string_view path, Shape shape = Shape::kPlain) {
  return {.path = path, .support = Support::kSection, .shape = shape};
}

constexpr Key Honoured(absl::string_view path, Reader read = nullptr, Shape shape = Shape::kPlain) {
  return {.path = path, .support = Support::kHonoured, .shape = shape, .read = read};
}

constexpr Key Ignored(absl::string_view path, absl::string_view why) {
  return {.path = path, .support = Support::kIgnored, .note = why};
}

constexpr Key Refused(absl::string_view path, absl::string_view instead = "") {
  return {.path = path, .support = Support::kRefused, .note = instead};
}

constexpr Key kRoot = Section("");

constexpr char kOneNetwork[] = "all services share the network `default`";
constexpr char kByName[] = "services reach each other by name";

// docs/compose.md lists these, and a test keeps it in step.
constexpr Key kKeys[] = {
    Honoured("name"),
    Honoured("version"),  // It has no meaning in Compose either.
    Honoured("x-context"),
    Refused("configs"),
    Refused("include", "name each file with -f"),
    Refused("models"),
    Refused("secrets"),
    Honoured("volumes"),

    Section("networks"),
    Refused("networks.*", kOneNetwork),
    Section("networks.default"),
    Refused("networks.default.attachable"),
    Refused("networks.default.driver"),
    Refused("networks.default.driver_opts"),
    Refused("networks.default.enable_ipv4"),
    Refused("networks.default.enable_ipv6"),
    Refused("networks.default.external"),
    Refused("networks.default.internal"),
    Refused("networks.default.ipam"),
    Refused("networks.default.labels"),
    Refused("networks.default.name"),

    Section("services"),
    Section("services.*"),
    Honoured("services.*.image", ReadImage),
    Honoured("services.*.pull_policy", ReadPullPolicy),
    Honoured("services.*.command", ReadCommand, Shape::kWhole),
    Honoured("services.*.entrypoint", ReadEntrypoint, Shape::kWhole),
    Honoured("services.*.environment", ReadEnvironment, Shape::kVariables),
    Honoured("services.*.env_file", ReadEnvFiles, Shape::kList),
    Honoured("services.*.user", ReadUser),
    Honoured("services.*.working_dir", ReadWorkingDir),
    Honoured("services.*.privileged", ReadPrivileged),
    Honoured("services.*.cpus", ReadCpus),
    Honoured("services.*.mem_limit", ReadMemory),
    Honoured("services.*.shm_size", ReadShmSize),
    Honoured("services.*.ulimits", ReadUlimits),
    Honoured("services.*.scale", ReadReplicas),
    Honoured("services.*.restart", ReadRestart),
    Honoured("services.*.profiles"),
    Honoured("services.*.ports", ReadPorts),
    Honoured("services.*.expose"),  // Services reach all of each other's ports.
    Honoured("services.*.x-ports", ReadExtendedPorts),
    Honoured("services.*.x-machines", ReadMachines),
    Honoured("services.*.x-caddy", ReadCaddy),
    Honoured("services.*.x-pre_deploy", ReadPreDeploy),
    Honoured("services.*.volumes", ReadVolumes),
    Honoured("services.*.tmpfs", ReadTmpfs, Shape::kList),
    Honoured("services.*.depends_on", ReadDependsOn, Shape::kNames),
    Honoured("services.*.stop_signal", ReadStopSignal),
    Honoured("services.*.stop_grace_period", ReadStopGracePeriod),
    Ignored("services.*.attach", "a deploy attaches to no service"),
    Ignored("services.*.develop", "it is for `docker compose watch`"),

    Section("services.*.healthcheck"),
    Honoured("services.*.healthcheck.test", ReadHealthTest, Shape::kWhole),
    Honoured("services.*.healthcheck.interval", ReadHealthInterval),
    Honoured("services.*.healthcheck.timeout", ReadHealthTimeout),
    Honoured("services.*.healthcheck.start_period", ReadHealthStartPeriod),
    Honoured("services.*.healthcheck.retries", ReadHealthRetries),
    Honoured("services.*.healthcheck.disable", ReadHealthDisable),
    Ignored("services.*.healthcheck.start_interval",
            "uc itself checks a starting replica at short intervals"),

    Section("services.*.deploy"),
    Honoured("services.*.deploy.mode", ReadMode),
    Honoured("services.*.deploy.replicas", ReadReplicas),
    Honoured("services.*.deploy.restart_policy", ReadRestartPolicy),
    Honoured("services.*.deploy.update_config", ReadUpdateConfig),
    Honoured("services.*.deploy.rollback_config", ReadRollbackConfig),
    Refused("services.*.deploy.endpoint_mode"),
    Refused("services.*.deploy.labels"),
    Refused("services.*.deploy.placement", "name the machines in x-machines"),
    Section("services.*.deploy.resources"),
    Refused("services.*.deploy.resources.reservations"),
    Section("services.*.deploy.resources.limits"),
    Honoured("services.*.deploy.resources.limits.cpus", ReadCpus),
    Honoured("services.*.deploy.resources.limits.memory", ReadMemory),
    Refused("services.*.deploy.resources.limits.pids"),

    Section("services.*.networks", Shape::kNames),
    Refused("services.*.networks.*", kOneNetwork),
    Section("services.*.networks.default"),
    Honoured("services.*.networks.default.aliases", ReadAliases),
    Refused("services.*.networks.default.driver_opts"),
    Refused("services.*.networks.default.gw_priority"),
    Refused("services.*.networks.default.interface_name"),
    Refused("services.*.networks.default.ipv4_address"),
    Refused("services.*.networks.default.ipv6_address"),
    Refused("services.*.networks.default.link_local_ips"),
    Refused("services.*.networks.default.mac_address"),
    Refused("services.*.networks.default.priority"),

    Refused("services.*.annotations"),
    Refused("services.*.blkio_config"),
    Refused("services.*.build", "build and push the image, and name it in `image`"),
    Refused("services.*.cap_add"),
    Refused("services.*.cap_drop"),
    Refused("services.*.cgroup"),
    Refused("services.*.cgroup_parent"),
    Refused("services.*.configs"),
    Refused("services.*.container_name", kByName),
    Refused("services.*.cpu_count"),
    Refused("services.*.cpu_percent"),
    Refused("services.*.cpu_period"),
    Refused("services.*.cpu_quota"),
    Refused("services.*.cpu_rt_period"),
    Refused("services.*.cpu_rt_runtime"),
    Refused("services.*.cpu_shares"),
    Refused("services.*.cpuset"),
    Refused("services.*.credential_spec"),
    Refused("services.*.device_cgroup_rules"),
    Refused("services.*.devices"),
    Refused("services.*.dns"),
    Refused("services.*.dns_opt"),
    Refused("services.*.dns_search"),
    Refused("services.*.domainname"),
    Refused("services.*.extends", "share settings with a YAML anchor"),
    Refused("services.*.external_links", kByName),
    Refused("services.*.extra_hosts"),
    Refused("services.*.gpus"),
    Refused("services.*.group_add"),
    Refused("services.*.hostname"),
    Refused("services.*.init"),
    Refused("services.*.ipc"),
    Refused("services.*.isolation"),
    Refused("services.*.label_file"),
    Refused("services.*.labels"),
    Refused("services.*.links", kByName),
    Refused("services.*.logging"),
    Refused("services.*.mac_address"),
    Refused("services.*.mem_reservation"),
    Refused("services.*.mem_swappiness"),
    Refused("services.*.memswap_limit"),
    Refused("services.*.models"),
    Refused("services.*.network_mode"),
    Refused("services.*.oom_kill_disable"),
    Refused("services.*.oom_score_adj"),
    Refused("services.*.pid"),
    Refused("services.*.pids_limit"),
    Refused("services.*.platform"),
    Refused("services.*.post_start"),
    Refused("services.*.pre_stop"),
    Refused("services.*.provider"),
    Refused("services.*.pull_refresh_after"),
    Refused("services.*.read_only"),
    Refused("services.*.runtime"),
    Refused("services.*.secrets"),
    Refused("services.*.security_opt"),
    Refused("services.*.stdin_open"),
    Refused("services.*.storage_opt"),
    Refused("services.*.sysctls"),
    Refused("services.*.tty"),
    Refused("services.*.use_api_socket"),
    Refused("services.*.userns_mode"),
    Refused("services.*.uts"),
    Refused("services.*.volumes_from"),
};

}  // namespace

const std::vector<const Key*>& KeysOf(const Key& section) {
  static const auto* const kBySection = [] {
    auto* keys = new std::map<absl::string_view, std::vector<const Key*>>;
    for (const Key& key : kKeys) {
      const size_t dot = key.path.rfind('.');
      (*keys)[key.path.substr(0, dot == absl::string_view::npos ? 0 : dot)].push_back(&key);
      keys->try_emplace(key.path);
    }
    return keys;
  }();
  return kBySection->at(section.path);
}

const Key& RootKey() { return kRoot; }

const Key* FindKey(const Key* section, absl::string_view name) {
  if (section == nullptr) return nullptr;
  const Key* any = nullptr;
  for (const Key* key : KeysOf(*section)) {
    if (key->name() == name) return key;
    if (key->name() == "*") any = key;
  }
  return any;
}

}  // namespace uc::compose
