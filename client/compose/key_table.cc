// One row for each Compose key. docs/reference/compose-keys.md is generated from this table, and a
// test keeps the page up to date.
#include "client/compose/key_table.h"

#include <algorithm>
#include <utility>

#include "client/compose/convert/attachments.h"
#include "client/compose/convert/container.h"
#include "client/compose/convert/http.h"
#include "client/compose/convert/joins.h"
#include "client/compose/convert/lifecycle.h"
#include "client/compose/convert/mounts.h"
#include "client/compose/convert/networks.h"
#include "client/compose/convert/ports.h"
#include "client/compose/convert/secrets.h"
#include "client/compose/convert/tasks.h"
#include "client/compose/key_types.h"
#include "client/compose/load/defaults.h"
#include "client/compose/load/merge.h"
#include "client/compose/load/short_syntax.h"

namespace uc::compose {
namespace {

using namespace key_types;  // NOLINT(google-build-using-namespace): they read as a table.

constexpr char kForWindows[] = "it is for Windows containers";
constexpr char kOwnAddress[] = "uc gives each container its address; reach a service by its name";
constexpr char kOneInterface[] = "a container has one interface, whatever its networks";
constexpr char kOneMesh[] = "every network is a part of the cluster's IPv4 mesh";
constexpr char kNoModels[] =
    "run the model's server as a service, and write `environment: {LLM_URL: http://SERVICE:PORT}`";

Key Ulimits() {
  Key limit = Section("*", {Integer("soft", -1).Required().KeepEmpty(),
                            Integer("hard", -1).Required().KeepEmpty()});
  limit.type = Type::kLimit;
  limit.least = -1;
  return Section("ulimits", {limit});
}

Key Hook(Name name, std::vector<Key> more = {}, Key command = Command("command").Required()) {
  more.insert(more.begin(), {std::move(command), Environment("environment"), Text("user"),
                             Bool("privileged"), Text("working_dir")});
  return Section(name, std::move(more));
}

Key Grant() {
  return Section("", {Text("source").Required(), Text("target"), Text("uid"), Text("gid"),
                      FileMode("mode")})
      .ShortForm(ExpandGrant);
}

Key DeviceRequests(Name name) {
  return List(name, Section("", {Texts("capabilities"), Integer("count", -1).ShortForm(ExpandCount),
                                 List("device_ids", Text("")), Text("driver"), Pairs("options")})
                        .Complete(CompleteDeviceRequest));
}

Key Build() {
  return Section("build",
                 {
                     Text("context").ShortForm(ExpandBuildContext),
                     Text("dockerfile"),
                     Text("dockerfile_inline"),
                     Text("target"),
                     Environment("args"),
                     Pairs("labels"),
                     Section("additional_contexts", {Text("*").ShortForm(ExpandBuildContext)})
                         .ShortForm(ExpandPairs),
                     List("secrets", Grant()),
                     Texts("ssh").ShortForm(ExpandSshKeys),
                     Texts("tags"),
                     Texts("platforms"),
                     Texts("cache_from"),
                     Texts("cache_to"),
                     Texts("entitlements"),
                     Hosts(),
                     Ulimits(),
                     Text("network"),
                     Text("isolation"),
                     Value("provenance"),
                     Value("sbom"),
                     Bytes("shm_size"),
                     Bool("no_cache"),
                     Texts("no_cache_filter").ShortForm(ExpandOneToList).Ignored("use --no-cache"),
                     Bool("pull"),
                     Bool("privileged"),
                 })
      .ShortForm(ExpandBuild)
      .Complete(CompleteBuild);
}

Key RolloutConfig(Name name, const std::string& to) {
  return Section(name,
                 {
                     Count("parallelism").KeepEmpty().To(to + ".parallelism"),
                     Duration("delay").To(to + ".delay"),
                     Text("order").OneOf({"start-first", "stop-first"}).To(to + ".order"),
                     Duration("monitor").To(to + ".monitor"),
                     Text("failure_action").To(to + ".failure_action"),
                     Number("max_failure_ratio").Ignored("one failed replica fails the rollout"),
                 });
}

Key Resources() {
  return Section(
      "resources",
      {
          Section("limits",
                  {
                      Number("cpus").Read(ReadCpus),
                      Bytes("memory").To("container.resources.memory_bytes"),
                      Integer("pids", -1).To("container.resources.pids_limit"),
                  }),
          Section("reservations",
                  {
                      Number("cpus").Read(ReadReservedCpus),
                      Bytes("memory").To("container.resources.reserved_memory_bytes"),
                      DeviceRequests("devices").Read(ReadDeviceRequests),
                      Items("generic_resources",
                            {Section("discrete_resource_spec", {Text("kind"), Integer("value")})})
                          .Ignored("ask for GPUs with `gpus`, and choose machines by their labels"),
                  }),
      });
}

Key Deploy() {
  return Section(
             "deploy",
             {
                 Text("mode").Read(ReadMode).Note("`replicated`, `global` or `replicated-job`"),
                 Count("replicas").KeepEmpty().To("replicas"),
                 Text("endpoint_mode")
                     .Read(ReadEndpointMode)
                     .Note(
                         "`vip` gives the name one stable address, and `dnsrr` the replicas' own"),
                 Pairs("labels").Ignored(
                     "only containers have labels; move them to the service's `labels`"),
                 RolloutConfig("update_config", "update"),
                 RolloutConfig("rollback_config", "rollback"),
                 Resources(),
                 Section("restart_policy",
                         {
                             Text("condition").Read(ReadRestartCondition).Note("beats `restart`"),
                             Duration("delay").KeepEmpty().To("container.restart.delay"),
                             Count("max_attempts").KeepEmpty().To("container.restart.max_attempts"),
                             Duration("window").KeepEmpty().To("container.restart.window"),
                         }),
                 Section(
                     "placement",
                     {
                         Texts("constraints")
                             .Read(ReadConstraints)
                             .Note("`==` or `!=` on `node.labels.KEY`, `node.hostname`, `node.id`, "
                                   "`node.platform.os` and `node.platform.arch`"),
                         Items("preferences", {Text("spread").Required()}).Read(ReadPreferences),
                         Count("max_replicas_per_node").To("placement.max_replicas_per_machine"),
                     }),
             })
      .Complete(CompleteDeploy);
}

Key Healthcheck() {
  return Section("healthcheck",
                 {
                     Texts("test")
                         .ShortForm(ExpandHealthTest)
                         .Complete(CheckHealthTest)
                         .ReplaceOnMerge()
                         .To("container.healthcheck.test"),
                     Duration("interval").KeepEmpty().To("container.healthcheck.interval"),
                     Duration("timeout").KeepEmpty().To("container.healthcheck.timeout"),
                     Duration("start_period").KeepEmpty().To("container.healthcheck.start_period"),
                     Duration("start_interval")
                         .KeepEmpty()
                         .Ignored("uc itself checks a starting replica at short intervals"),
                     Count("retries").KeepEmpty().To("container.healthcheck.retries"),
                     // `disable` is read last, because it cancels the other keys.
                     Bool("disable").Read(ReadHealthDisable),
                 });
}

Key Port() {
  return Section("",
                 {
                     Integer("target", 1, 65535).Required(),
                     Value("published"),
                     Text("host_ip"),
                     Text("protocol"),
                     Text("mode"),
                     Text("name"),
                     Text("app_protocol"),
                 })
      .ShortForm(ExpandPort)
      .Complete(CompletePort);
}

Key MountKeys() {
  return Section(
             "",
             {
                 Text("type")
                     .OneOf({"bind", "volume", "tmpfs", "cluster", "npipe", "image"})
                     .Required()
                     .Note("`volume`, `bind` or `tmpfs`"),
                 Text("source"),
                 Text("target").Required(),
                 Bool("read_only"),
                 Text("consistency").Note("has no effect on Linux"),
                 Section(
                     "bind",
                     {
                         Text("propagation"),
                         Bool("create_host_path").KeepEmpty(),
                         Text("recursive").OneOf({"enabled", "disabled", "writable", "readonly"}),
                         Text("selinux").OneOf({"z", "Z"}),
                         Bool("x-everywhere")
                             .Note("every machine has the path, so the service may run on any"),
                     }),
                 Section("volume", {Pairs("labels"), Bool("nocopy"), Text("subpath")}),
                 Section("tmpfs",
                         {Bytes("size"), Integer("mode", 0, 07777).ShortForm(ExpandTmpfsMode)}),
                 Section("image", {Text("subpath")})
                     .Refused("write `COPY --from=IMAGE / TARGET` in the service's Dockerfile"),
             })
      .ShortForm(ExpandMount)
      .Complete(CompleteMount);
}

Key Attachment() {
  return Section("*",
                 {
                     Texts("aliases").To("aliases").Note(
                         "hold on this network, for every project on it"),
                     Text("mac_address").To("container.mac_address"),
                     Text("ipv4_address")
                         .Note("leads to the service from this network; no interface has it"),
                     Text("ipv6_address").Ignored(kOwnAddress),
                     Texts("link_local_ips").Ignored(kOwnAddress),
                     Text("interface_name").Ignored(kOneInterface),
                     Options("driver_opts").Ignored(kOneInterface),
                     Integer("priority", INT32_MIN).Ignored(kOneInterface),
                     Integer("gw_priority", INT32_MIN).Ignored(kOneInterface),
                 })
      .KeepEmpty();
}

Key BlockIo() {
  const auto rates = [](Name name) {
    return Items(name, {Text("path").Required(), Bytes("rate")});
  };
  return Section("blkio_config",
                 {
                     Count("weight"),
                     Items("weight_device", {Text("path").Required(), Count("weight")}),
                     rates("device_read_bps"),
                     rates("device_read_iops"),
                     rates("device_write_bps"),
                     rates("device_write_iops"),
                 });
}

Key Develop() {
  return Section(
      "develop",
      {Items("watch", {
                          Path("path").Required(),
                          Text("action")
                              .OneOf({"rebuild", "sync", "restart", "sync+restart", "sync+exec"})
                              .Required(),
                          Text("target"),
                          Texts("ignore").ShortForm(ExpandOneToList),
                          Texts("include").ShortForm(ExpandOneToList),
                          Hook("exec"),
                          Bool("initial_sync"),
                      })});
}

std::vector<Key> ProcessKeys() {
  return {
      Section("extends", {Text("service").Required(), Path("file")}).ShortForm(ExpandExtends),
      Texts("profiles"),
      Text("image").Read(ReadImage).Note("pinned to a digest at deploy time"),
      Build(),
      Text("pull_policy")
          .Complete(CompletePullPolicy)
          .Read(ReadPullPolicy)
          .Note("`daily`, `weekly`, `every_…` and `refresh` count as `always`, with a warning"),
      Text("pull_refresh_after").Ignored("a pin stays until `pull_policy: always` or --pull"),
      Text("platform").To("container.platform"),
      Command("command").To("container.command"),
      Command("entrypoint").To("container.entrypoint"),
      Environment("environment").Read(ReadEnvironment),
      List("env_file",
           Section("", {Path("path").Required(), Bool("required"), Text("format").OneOf({"raw"})})
               .ShortForm(ExpandPathItem))
          .ShortForm(ExpandOneToList)
          .UniqueBy(PathOfItem),
      Text("user").To("container.user"),
      List("group_add", Value("")).To("container.group_add"),
      Text("working_dir").To("container.working_dir"),
      Bool("init").KeepEmpty().To("container.init"),
      Bool("tty").To("container.tty"),
      Bool("stdin_open").To("container.stdin_open"),
      Pairs("labels").Read(ReadLabels).Note("but for those that start with `uc.`"),
      List("label_file", Path("")).ShortForm(ExpandOneToList),
      Pairs("annotations").To("container.annotations"),
      Section("logging", {Text("driver").To("container.logging.driver"),
                          Options("options").Sensitive().Read(ReadLoggingOptions)}),
  };
}

std::vector<Key> LifecycleKeys() {
  return {
      Section("depends_on", {Section("*",
                                     {
                                         Text("condition")
                                             .OneOf({"service_started", "service_healthy",
                                                     "service_completed_successfully"}),
                                         Bool("required").KeepEmpty(),
                                         Bool("restart"),
                                     })
                                 .Complete(CompleteDependency)})
          .ShortForm(ExpandDependencies)
          .Read(ReadDependsOn),
      Healthcheck(),
      Text("restart")
          .Read(ReadRestart)
          .Note("without it, a container is restarted unless it has completed"),
      Text("stop_signal").To("container.stop_signal"),
      Duration("stop_grace_period").KeepEmpty().To("container.stop_grace_period"),
      List("post_start", Hook("")).Read(ReadPostStart),
      List("pre_stop", Hook("")).Read(ReadPreStop),
      List("pre_start", Hook("", {Text("image"), Bool("per_replica")}, Command("command")))
          .Read(ReadPreStart),
      Hook("x-pre_deploy", {Duration("timeout")}).Nullable().Read(ReadPreDeploy),
      Count("scale").KeepEmpty().To("replicas"),
      List("x-machines", Value("")).Nullable().ShortForm(ExpandOneToList).Read(ReadMachines),
      Deploy().Nullable(),
  };
}

std::vector<Key> LimitKeys() {
  return {
      Number("cpus").Read(ReadCpus),
      Integer("cpu_shares").To("container.resources.cpu_shares"),
      Integer("cpu_period").To("container.resources.cpu_period"),
      Integer("cpu_quota", -1).To("container.resources.cpu_quota"),
      Integer("cpu_rt_period").To("container.resources.cpu_rt_period"),
      Integer("cpu_rt_runtime", -1).To("container.resources.cpu_rt_runtime"),
      Text("cpuset").To("container.resources.cpuset"),
      Bytes("mem_limit").To("container.resources.memory_bytes"),
      Bytes("mem_reservation").To("container.resources.reserved_memory_bytes"),
      Bytes("memswap_limit").To("container.resources.memswap_limit"),
      Bytes("mem_swappiness").To("container.resources.mem_swappiness"),
      Bytes("shm_size").To("container.resources.shm_bytes"),
      Bool("oom_kill_disable").To("container.resources.oom_kill_disable"),
      Integer("oom_score_adj", -1000, 1000).To("container.resources.oom_score_adj"),
      Integer("pids_limit", -1).To("container.resources.pids_limit"),
      Ulimits().Read(ReadUlimits),
      BlockIo().Read(ReadBlockIo),
      Options("storage_opt").To("container.storage_opt"),
  };
}

Key Http() {
  return Section(
      "x-http", {
                    Bool("strip_prefix").To("http.strip_prefix"),
                    List("redirect_from", Value("")).ShortForm(ExpandOneToList).Read(ReadRedirects),
                    Value("basic_auth").ShortForm(CheckBasicAuth).Read(ReadBasicAuth),
                    List("allow", Value("")).ShortForm(ExpandOneToList).Read(ReadAllowedAddresses),
                    Value("rate_limit").Read(ReadRateLimit),
                    Bytes("max_body").Read(ReadMaxBody),
                    Duration("timeout").To("http.response_timeout"),
                    Duration("stream_timeout").To("http.stream_timeout"),
                    Section("headers", {Value("*").ReplaceOnMerge()}).Read(ReadResponseHeaders),
                    Bool("sticky").To("http.sticky"),
                    Duration("hold").KeepEmpty().To("http.hold"),
                    Duration("drain").KeepEmpty().To("http.drain"),
                });
}

std::vector<Key> NetworkKeys() {
  return {
      Text("network_mode")
          .Read(ReadNetworkMode)
          .Note("`host`, `none`, `bridge` or a service of the project"),
      Section("networks", {Attachment()}).ShortForm(ExpandNames).Read(ReadNetworks),
      List("ports", Port()).UniqueBy(BindingOfPort).Read(ReadPorts),
      List("x-ports", Value("")).Nullable().Read(ReadExtendedPorts),
      Text("x-caddy").Nullable().ShortForm(ExpandCaddy).Read(ReadCaddy),
      Http().Nullable().Needs({"x-ports", "x-caddy"}).Note("see [HTTP options](http-options.md)"),
      List("expose", Value(""))
          .Read(ReadExposedPorts)
          .Note("for tools such as Traefik; services reach all of each other's ports"),
      Text("container_name")
          .Complete(CheckContainerName)
          .Read(ReadContainerName)
          .Note("also resolves to the service"),
      Text("hostname").Read(ReadHostname).Note("also resolves to the service"),
      Text("domainname").To("container.domainname"),
      Texts("links").Note("an alias resolves in the whole project"),
      Texts("external_links")
          .Read(ReadExternalLinks)
          .Note("the other service must be on a shared network"),
      Texts("dns").ShortForm(ExpandOneToList).Complete(DropEmptyItems).To("container.dns"),
      Texts("dns_search").ShortForm(ExpandOneToList).To("container.dns_search"),
      Texts("dns_opt").To("container.dns_opt"),
      Hosts().Read(ReadExtraHosts),
      Text("mac_address").To("container.mac_address"),
  };
}

Key Backup() {
  const auto command = [](Name name) {
    return Texts(name).ShortForm(ExpandShellCommand).ReplaceOnMerge();
  };
  return Section("x-backup",
                 {
                     Bool("enabled").KeepEmpty(),
                     command("dump"),
                     command("restore"),
                     command("check"),
                     Section("schedule", {Text("cron").Required(), Text("timezone")})
                         .ShortForm(ExpandSchedule),
                     Section("keep", {Count("daily"), Count("weekly"), Count("monthly")})
                         .ShortForm(ExpandRetention),
                     Duration("max_pause"),
                     Texts("exclude").ShortForm(ExpandOneToList),
                     Bool("start").KeepEmpty(),
                 })
      .ShortForm(ExpandEnabled)
      .Read(ReadBackup);
}

std::vector<Key> FileKeys() {
  return {
      List("volumes", MountKeys()).UniqueBy(TargetOfItem).Read(ReadVolumes),
      Texts("tmpfs").ShortForm(ExpandOneToList).Read(ReadTmpfs),
      Texts("volumes_from").Read(ReadVolumesFrom).Note("a service of the project"),
      Bool("use_api_socket").Read(ReadApiSocket).Note("mounts the socket, but no registry logins"),
      List("configs", Grant()).UniqueBy(TargetOfConfig).Read(ReadConfigs),
      List("secrets", Grant().Complete(CompleteSecretGrant))
          .UniqueBy(TargetOfSecret)
          .Read(ReadSecrets),
      Bool("read_only").To("container.read_only"),
      Backup().Nullable().Note("see [Backups](backups.md#x-backup)"),
  };
}

std::vector<Key> PrivilegeKeys() {
  return {
      Bool("privileged").To("container.privileged"),
      Texts("cap_add").To("container.cap_add"),
      Texts("cap_drop").To("container.cap_drop"),
      Texts("security_opt").Read(ReadSecurityOptions),
      Pairs("sysctls").To("container.sysctls"),
      List("devices", Section("", {Text("source").Required(), Text("target"), Text("permissions")})
                          .ShortForm(ExpandDevice))
          .UniqueBy(TargetOfItem)
          .Read(ReadDevices),
      Texts("device_cgroup_rules").To("container.device_cgroup_rules"),
      DeviceRequests("gpus").ShortForm(ExpandGpus).Read(ReadGpus),
      Text("ipc").Read(ReadIpc).Note("a container must be the project's"),
      Text("pid").Nullable().Read(ReadPid).Note("a container must be the project's"),
      Text("uts").To("container.uts"),
      Text("userns_mode").To("container.userns_mode"),
      Text("cgroup").OneOf({"host", "private"}).To("container.cgroup"),
      Text("cgroup_parent").To("container.cgroup_parent"),
      Text("runtime").To("container.runtime"),
  };
}

std::vector<Key> UnsupportedKeys() {
  return {
      Bool("attach").KeepEmpty().Ignored("a deploy attaches to no service"),
      Develop().Nullable().Ignored("it is for `docker compose watch`"),
      Integer("cpu_count").Ignored(kForWindows),
      Number("cpu_percent").Ignored(kForWindows),
      Text("isolation").Ignored(kForWindows),
      Section("credential_spec", {Text("config"), Text("file"), Text("registry")})
          .Ignored(kForWindows),
      Section("provider", {Text("type").Required(),
                           Section("options", {List("*", Value("")).ShortForm(ExpandOneToList)})})
          .Refused("set that resource up first, and write `environment: {SERVICE_URL: ADDRESS}` in "
                   "its users"),
      Section("models", {Section("*", {Text("endpoint_var"), Text("model_var")}).KeepEmpty()})
          .ShortForm(ExpandNames)
          .Refused(kNoModels),
  };
}

Key Service() {
  std::vector<Key> keys;
  for (const auto part : {ProcessKeys, LifecycleKeys, LimitKeys, NetworkKeys, FileKeys,
                          PrivilegeKeys, UnsupportedKeys}) {
    for (Key& key : part()) keys.push_back(std::move(key));
  }
  Key service = Section("*", std::move(keys)).Complete(CompleteService);
  service.is_service = true;
  return service;
}

Key Triggers() {
  Key schedule = Section("", {Text("cron").Required(), Text("timezone"),
                              Text("concurrency").OneOf({"forbid", "queue"}),
                              Text("missed_fires").OneOf({"one", "skip"})})
                     .ShortForm(ExpandSchedule);
  return Section("triggers", {Bool("manual").KeepEmpty(),
                              List("schedule", std::move(schedule)).ShortForm(ExpandOneToList)})
      .Required()
      .Read(ReadTriggers);
}

Key Job() {
  static const auto& for_services = *new std::set<std::string>{
      "deploy",     "scale",    "restart",   "container_name", "attach",
      "develop",    "extends",  "provider",  "links",          "external_links",
      "post_start", "pre_stop", "pre_start", "x-pre_deploy"};
  Key job = Service();
  std::erase_if(job.keys, [](const Key& key) { return for_services.contains(key.name); });
  job.keys.push_back(Hook("x-pre_deploy", {Duration("timeout")}).Refused("give it to a service"));
  job.keys.push_back(Triggers());
  job.keys.push_back(Duration("x-timeout").Needs({"triggers"}).To("triggers.timeout"));
  return job;
}

Key Resource(std::vector<Key> keys) {
  keys.insert(keys.begin(), {Text("name"), Bool("external")});
  return Section("*", std::move(keys)).ShortForm(ExpandExternal);
}

Key Network() {
  return Resource({
      Text("driver").Note("any but `bridge` and `overlay` is ignored, with a warning"),
      Bool("attachable").Note("has no effect"),
      Bool("enable_ipv4").KeepEmpty().Note("has no effect"),
      Bool("enable_ipv6").KeepEmpty().Ignored(kOneMesh),
      Options("driver_opts").Ignored(kOneMesh),
      Bool("internal")
          .Note("a service with only such networks reaches nothing outside the cluster"),
      Pairs("labels").Ignored("only containers and volumes have labels"),
      Section("ipam",
              {
                  Text("driver"),
                  Items("config", {Text("subnet"), Text("ip_range"), Text("gateway"),
                                   Options("aux_addresses")})
                      .Complete(CompleteSubnets),
                  Options("options"),
              })
          .Ignored(
              "containers call from the cluster's network; an `ipv4_address` works without it"),
  });
}

Key Content(std::vector<Key> keys) {
  keys.insert(keys.end(),
              {
                  Path("file"),
                  Text("environment"),
                  Pairs("labels").Ignored("only containers and volumes have labels"),
                  Text("template_driver")
                      .Refused("write `content: TEXT`, in which ${VARIABLES} are filled in"),
              });
  return Resource(std::move(keys));
}

Key File() {
  return Section(
      "",
      {
          Text("name"),
          Text("version").Note("has no effect, as in Compose"),
          Value("x-context").Nullable().Note("the context to deploy to"),
          List("include", Section("", {List("path", Path("").ShortForm(RefuseRemoteFile))
                                           .ShortForm(ExpandOneToList)
                                           .Required(),
                                       List("env_file", Path("")).ShortForm(ExpandOneToList),
                                       Path("project_directory")})
                              .ShortForm(ExpandPathItem))
              .Note("local files only"),
          Section("services", {Service()}).KeepEmpty(),
          Section("jobs", {Job()}).Note("see [Jobs](jobs.md)"),
          Section("networks", {Network()}),
          Section("volumes",
                  {Resource({Text("driver"), Options("driver_opts").Sensitive(), Pairs("labels")})
                       .Complete(CompleteVolume)}),
          Section("configs", {Content({Text("content").Sensitive()}).Complete(CompleteConfig)}),
          Section("secrets",
                  {Content({Text("x-command").Sensitive(), Text("driver").Note("only `exec`"),
                            Options("driver_opts").Sensitive()})
                       .Complete(CompleteSecret)}),
          Section("models",
                  {Section("*", {Text("name"), Text("model").Required(), Integer("context_size"),
                                 Texts("runtime_flags").ReplaceOnMerge()})})
              .Refused(kNoModels),
      });
}

}  // namespace

const Key& RootKey() {
  static const Key* const kRoot = new Key(File());
  return *kRoot;
}

}  // namespace uc::compose
