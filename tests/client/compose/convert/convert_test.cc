// From keys to specs.
#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

TEST_F(ComposeTest, EachKeyReachesTheSpec) {
  for (
      const auto& [lines, expected] : Cases{
          {"command: run 'a b'\nentrypoint: []",
           R"(container { command { values: ["run", "a b"] } entrypoint {} })"},
          {"command:\nentrypoint: [sleep, '5']",
           R"(container { entrypoint { values: ["sleep", "5"] } })"},
          {"user: 1000\nworking_dir: /srv\nprivileged: yes",
           R"(container { user: "1000" working_dir: "/srv" privileged: true })"},
          {"pull_policy: always", "pull_policy: PULL_POLICY_ALWAYS"},
          {"pull_policy: if_not_present", "pull_policy: PULL_POLICY_MISSING"},
          {"pull_policy: never\nscale: 0", "pull_policy: PULL_POLICY_NEVER replicas: 0"},
          {"deploy: {mode: replicated, replicas: '3'}", "mode: MODE_REPLICATED replicas: 3"},
          {"deploy: {mode: global}", "mode: MODE_GLOBAL"},
          {"healthcheck: {test: ok || no, interval: 1m, timeout: 2s, start_period: 3s, retries: "
           "4}",
           R"(container { healthcheck { test: ["CMD-SHELL", "ok || no"] interval { seconds: 60 }
               timeout { seconds: 2 } start_period { seconds: 3 } retries: 4 } })"},
          {"healthcheck: {disable: true, test: [CMD, ok]}",
           R"(container { healthcheck { test: "NONE" } })"},
          {"cpus: 0.5\nshm_size: 1k\ndeploy: {resources: {limits: {cpus: '0.50', memory: 8M}}}",
           "container { resources { nano_cpus: 500000000 memory_bytes: 8388608 shm_bytes: 1024 } "
           "}"},
          {"ulimits: {nproc: -1, nofile: {soft: 1, hard: 2}}",
           R"(container { resources { ulimits { key: "nproc" value { soft: -1 hard: -1 } }
               ulimits { key: "nofile" value { soft: 1 hard: 2 } } } })"},
          {"x-machines: m1, m2", R"(placement { machines: ["m1", "m2"] })"},
          {"x-machines: [m3]\nnetworks: {default: {aliases: [www]}}",
           R"(placement { machines: "m3" } aliases: "www"
               attachments { key: "myshop_default" value { aliases: "www" } })"},
          {"external_links: [old_db_1:db, cache]",
           R"(external_links { key: "db" value: "old_db_1" }
               external_links { key: "cache" value: "cache" })"},
          {"pre_start: [{command: [a], user: root}, {image: busybox, per_replica: true}]",
           R"(container { pre_start { command { values: "a" } user: "root" }
               pre_start { image: "busybox" per_replica: true } })"},
          {"x-ports: [a.example.com:8080/http]",
           R"(ports { protocol: PROTOCOL_HTTP container_port: 8080 hostname: "a.example.com" })"},
          {"ports: ['90-91:80-81/udp', '90:80/UDP']",
           R"(ports { protocol: PROTOCOL_UDP published_port: 90 container_port: 80 }
               ports { protocol: PROTOCOL_UDP published_port: 91 container_port: 81 })"},
          {"ports: ['9-10:9-10', '11:11']",
           R"(ports { protocol: PROTOCOL_TCP published_port: 10 container_port: 10 range_start: 9 }
               ports { protocol: PROTOCOL_TCP published_port: 9 container_port: 9 range_start: 9 }
               ports { protocol: PROTOCOL_TCP published_port: 11 container_port: 11 })"},
          {"ports: ['3000', '90-99:80']",
           R"(ports { protocol: PROTOCOL_TCP container_port: 3000
                       free_range { first: 30000 last: 32767 } }
               ports { protocol: PROTOCOL_TCP container_port: 80
                       free_range { first: 90 last: 99 } })"},
          {"x-ports: ['7-8/udp']",
           R"(ports { protocol: PROTOCOL_UDP container_port: 7 range_start: 7 }
               ports { protocol: PROTOCOL_UDP container_port: 8 range_start: 7 })"},
          {"ports: ['[::1]:2:1', {target: 3, published: '4', mode: host}]",
           R"(ports { protocol: PROTOCOL_TCP mode: MODE_HOST host_address: "::1"
                       published_port: 2 container_port: 1 }
               ports { protocol: PROTOCOL_TCP mode: MODE_HOST published_port: 4 container_port: 3 })"},
          {"cpu_shares: 2\ncpuset: 0-1\nmem_limit: 8m\nmemswap_limit: -1\nmem_swappiness: "
           "0\noom_score_adj: -5\n"
           "deploy: {resources: {limits: {pids: 9}, reservations: {cpus: 0.1, memory: 7m}}}",
           R"(container { resources { cpu_shares: 2 cpuset: "0-1" memory_bytes: 8388608
               memswap_limit: -1 mem_swappiness: 0 oom_score_adj: -5 pids_limit: 9
               reserved_nano_cpus: 100000000 reserved_memory_bytes: 7340032 } })"},
          {"blkio_config: {weight: 300, device_read_bps: [{path: /dev/a, rate: 1k}]}",
           R"(container { resources { blkio { weight: 300
               device_read_bps { key: "/dev/a" value: 1024 } } } })"},
          {"devices: [/dev/a, '/dev/b:r', 'example.com/gpu=all']\ngpus: all",
           R"(container { devices { source: "/dev/a" target: "/dev/a" permissions: "rwm" }
               devices { source: "/dev/b" target: "/dev/b" permissions: "r" }
               device_requests { driver: "cdi" device_ids: "example.com/gpu=all" }
               device_requests { count: -1 capabilities: "gpu" } })"},
          {"labels: [a=b]\nsysctls: {c: 1}\ninit: false\ncap_drop: [ALL]\npid: host\n"
           "logging: {driver: local, options: {max-file: 3}}",
           R"(container { labels { key: "a" value: "b" } sysctls { key: "c" value: "1" } init: false
               cap_drop: "ALL" pid: "host"
               logging { driver: "local" options { key: "max-file" value: "3" } } })"},
          {"dns: [10.0.0.1, '']\nextra_hosts: {a: '[::1]', b: host-gateway}\nhostname: "
           "box\ncontainer_name: shop-web",
           R"(container { dns: "10.0.0.1" extra_hosts: ["a:::1", "b:host-gateway"] hostname: "box" }
               aliases: ["shop-web", "box"] container_name: "shop-web"
               attachments { key: "myshop_default" value { aliases: ["shop-web", "box"] } })"},
          {"use_api_socket: true",
           R"(container { mounts { type: TYPE_BIND source: "/var/run/docker.sock"
                                   target: "/var/run/docker.sock" } })"},
          {"deploy: {placement: {constraints: [node.labels.zone != a, node.platform.arch==x86_64],"
           " preferences: [{spread: node.labels.rack}], max_replicas_per_node: 2}}",
           R"(placement { constraints { label: "zone" value: "a" negated: true }
               constraints { subject: SUBJECT_ARCHITECTURE value: "amd64" }
               spread: "rack" max_replicas_per_machine: 2 })"},
          {"restart: 'no'\nstop_signal: SIGINT\nstop_grace_period: 0s\npre_stop: [{command: bye, "
           "user: me}]",
           R"(container { restart { condition: CONDITION_NEVER } stop_signal: "SIGINT"
               stop_grace_period {} pre_stop { command { values: "bye" } user: "me" } })"},
          {"restart: 'no'\ndeploy: {restart_policy: {condition: any, delay: 2s},"
           " rollback_config: {parallelism: 0, failure_action: pause}}",
           R"(container { restart { delay { seconds: 2 } } } always_restart: true
               rollback { parallelism: 0 failure_action: FAILURE_ACTION_PAUSE })"},
          {"deploy: {mode: replicated-job, replicas: 1}", "mode: MODE_JOB"},
          {"tmpfs: /a:size=1m\nvolumes: [{type: tmpfs, target: /b/, tmpfs: {size: 1k, mode: "
           "01777}}]",
           R"(container { mounts { type: TYPE_TMPFS target: "/b" tmpfs { options: "size=1024,mode=1777" } }
               mounts { type: TYPE_TMPFS target: "/a" tmpfs { options: "size=1m" } } })"},
          {"x-caddy: |\n  a.example.com {}", R"(caddyfile: "a.example.com {}")"},
          {"restart: always\nprivileged: false\nnetwork_mode: bridge", "always_restart: true"},
          {"expose: [80, 53-54/UDP, 80/tcp]", "expose: ['53/udp', '54/udp', '80/tcp']"},
          {"expose: []\nnetworks: [default]\nvolumes: []\nx-mine: 1", ""},
      }) {
    ExpectWeb(Web(lines), expected);
  }
}

TEST_F(ComposeTest, NamesWhatAServiceJoinsByItsService) {
  ExpectWeb(
      "volumes: {data: }\n" +
          Web("network_mode: container:tunnel\npid: service:vpn\n"
              "volumes_from: ['container:tunnel:ro']") +
          "\n  vpn: {image: a, container_name: tunnel, volumes: [/anon], volumes_from: [db]}\n"
          "  db: {image: a, volumes: ['data:/d']}\n",
      R"(container { network_mode: "service:vpn" pid: "service:vpn"
                           mounts { type: TYPE_VOLUME source: "myshop_data" target: "/d"
                                    read_only: true volume { short_name: "data" } } }
               volumes_from: "vpn:ro" depends_on { service: "vpn" })");
}

TEST_F(ComposeTest, ImportsVolumesAndRollouts) {
  ExpectWeb("volumes: {data: }\n" +
                Web("volumes: ['data:/d:ro', /anon, '/etc:/e']\nrestart: on-failure:2\n"
                    "x-pre_deploy: {command: a b, environment: [A=1]}\n"
                    "deploy: {update_config: {order: stop-first}}"),
            R"(container { restart { condition: CONDITION_ON_FAILURE max_attempts: 2 }
                 mounts { type: TYPE_VOLUME source: "myshop_data" target: "/d" read_only: true
                          volume { short_name: "data" } }
                 mounts { type: TYPE_VOLUME target: "/anon" }
                 mounts { type: TYPE_BIND source: "/etc" target: "/e"
                          bind { create_host_path: true } } }
               pre_deploy { command { values: ["a", "b"] } environment { key: "A" value: "1" } }
               update { order: ORDER_STOP_FIRST })");
}

TEST_F(ComposeTest, ANamedServiceBringsWhatItDependsOn) {
  options_.services = {"web"};
  const std::string yaml = R"(services:
  web: {image: a, profiles: [x], depends_on: {job: {condition: service_completed_successfully}}}
  job: {image: a, depends_on: [db]}
  db: {image: a}
  other: {image: a}
)";
  EXPECT_THAT(ServiceNames(yaml), ElementsAre("db", "job", "web"));
  const v1::Deployment deployment = Load(yaml)->deployment;
  EXPECT_THAT(deployment.if_missing(), ElementsAre("db"));
  EXPECT_EQ(deployment.services(1).mode(), v1::ServiceSpec::MODE_JOB);
  EXPECT_THAT(deployment.spared(), ElementsAre("other"));
}

TEST_F(ComposeTest, AVolumeWithANameOfItsOwnHasNoPrefix) {
  ExpectWeb("volumes: {one: {name: myshop_one, driver: nfs}, two: {external: true}}\n" +
                Web("volumes: ['one:/a:nocopy', 'two:/b']"),
            R"(container {
                 mounts { type: TYPE_VOLUME source: "myshop_one" target: "/a"
                          volume { driver: "nfs" no_copy: true } }
                 mounts { type: TYPE_VOLUME source: "two" target: "/b" volume { external: true } } })");
}

TEST_F(ComposeTest, NetworksGetTheirFullNames) {
  const std::string networks = "networks: {back: {internal: true}, edge: {external: true}}\n";
  const std::string yaml = networks + Web("networks: [default, back, edge]");
  ExpectWeb(yaml, R"(networks: ["edge", "myshop_back", "myshop_default"])");
  ExpectWeb(networks + Web("networks: [back]"), R"(networks: "myshop_back" internal: true)");
  ExpectWeb(networks + Web(""), "");
}

TEST_F(ComposeTest, ALinksAliasIsTheOtherServicesWhoeverIsDeployed) {
  const std::string yaml = Web("links: ['db:sql']") + "\n  db: {image: a}\n";
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(yaml));
  EXPECT_EQ(project.deployment.services(1).depends_on(0).ShortDebugString(), R"(service: "db")");
  options_.services = {"db"};
  EXPECT_THAT(Load(yaml)->deployment.services(0).aliases(), ElementsAre("sql"));
  EXPECT_THAT(Load(yaml + "  two: {image: a, links: ['web:sql']}"),
              StatusIs(kInvalid, "also means another service"));
}

TEST_F(ComposeTest, ADependencyNeedsItsProfileUnlessItIsOptional) {
  const std::string other = "\n  db: {image: a, profiles: [data]}";
  EXPECT_THAT(Load(Web("depends_on: [db]") + other), StatusIs(kInvalid, "add --profile data"));
  ExpectWeb(Web("depends_on: {db: {condition: service_healthy, required: false}}") + other,
            R"(depends_on { service: "db" condition: CONDITION_HEALTHY optional: true })");
}

TEST_F(ComposeTest, ReadsTheFilesThatKeysName) {
  Write("Caddyfile", "a.example.com {\r\n}\r\n");
  Write("rules.json", "{}");
  Write("labels", "a=file\nb=file");
  ExpectWeb(Web("x-caddy: Caddyfile\nsecurity_opt: ['seccomp:./rules.json', no-new-privileges]\n"
                "label_file: labels\nlabels: {a: own}"),
            R"(caddyfile: "a.example.com {\n}" container {
               security_opt: ["seccomp={}", "no-new-privileges"]
               labels { key: "a" value: "own" } labels { key: "b" value: "file" } })");
}

TEST_F(ComposeTest, ListsTheBuildsThatTheServicesNeed) {
  options_.environment = {{"GIVEN", "1"}, {"TOKEN", "t"}};
  options_.services = {"worker"};
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(R"(services:
  base: {build: {context: base, dockerfile_inline: FROM a}, profiles: [never]}
  web:
    image: 'app:{{gitsha}}'
    build:
      args: [GIVEN, ABSENT, OWN=2]
      additional_contexts: {base: 'service:base', docs: ./docs}
      secrets: [{source: token, target: npm}]
  worker: {image: 'app:{{gitsha}}'}
  other: {build: .}
secrets: {token: {environment: TOKEN}}
)"));
  ASSERT_THAT(project.builds, ElementsAre(::testing::Key("base"), ::testing::Key("web")));
  EXPECT_EQ(project.builds.at("base").dockerfile, "");
  const BuildSpec& web = project.builds.at("web");
  EXPECT_EQ(web.image, "app:{{gitsha}}");
  EXPECT_EQ(web.context, project.folder);
  EXPECT_EQ(web.dockerfile, "Dockerfile");
  EXPECT_EQ(web.args, (std::map<std::string, std::string>{{"GIVEN", "1"}, {"OWN", "2"}}));
  EXPECT_EQ(web.additional_contexts.at("docs"), project.folder + "/docs");
  EXPECT_EQ(web.secrets.at(0).id + "=" + web.secrets.at(0).value, "npm=t");
}

TEST_F(ComposeTest, AnAliasAndAnAddressBelongToTheirNetwork) {
  const auto file = [](const std::string& address) {
    return Web("hostname: box\nnetworks: {back: {aliases: [db], ipv4_address: " + address +
               "}, edge: {}}") +
           "\nnetworks: {back: {}, edge: {external: true}}";
  };
  ExpectWeb(file("10.77.0.2"), R"(container { hostname: "box" } aliases: ["db", "box"]
      networks: ["edge", "myshop_back"] attachments { key: "edge" value { aliases: "box" } }
      attachments { key: "myshop_back" value { aliases: ["db", "box"] ipv4_address: "10.77.0.2" } })");
  for (const char* address : {"10.77.0", "127.0.0.2", "240.0.0.1", "0.0.0.0"}) {
    EXPECT_THAT(Errors(file(address)),
                HasSubstr("compose.yaml:5:38: ipv4_address: no container can be called at"));
  }
}

TEST_F(ComposeTest, AStepOfPreStartNeedsACommandOrAnImage) {
  EXPECT_THAT(Errors(Web("pre_start: [{user: root}]")), HasSubstr("`command` is missing"));
}

}  // namespace
}  // namespace uc::compose
