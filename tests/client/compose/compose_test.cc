#include "client/compose/compose.h"

#include <google/protobuf/text_format.h>

#include <random>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "client/compose/keys.h"
#include "tests/base/fakes/testing.h"

namespace uc::compose {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::uc::testing::StatusIs;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

using Cases = std::vector<std::pair<std::string, std::string>>;

// A file whose service `web` has an image, and then these lines from line 4 on.
std::string Web(const std::string& lines) {
  return "services:\n  web:\n    image: app\n    " + absl::StrReplaceAll(lines, {{"\n", "\n    "}});
}

class ComposeTest : public ::testing::Test {
 protected:
  ComposeTest() { options_.working_folder = scratch_.path() + "/My Shop"; }

  void Write(const std::string& name, const std::string& text) {
    scratch_.Write("My Shop/" + name, text);
  }

  absl::StatusOr<ComposeProject> Load(const std::string& yaml) {
    Write("compose.yaml", yaml);
    return LoadCompose(options_);
  }

  std::string Errors(const std::string& yaml) { return std::string(Load(yaml).status().message()); }

  // `expected` is the one service in text format, without the name `web` and the image `app`.
  void ExpectWeb(const std::string& yaml, const std::string& expected) {
    v1::ServiceSpec spec;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(expected, &spec));
    spec.set_name("web");
    spec.mutable_container()->set_image("app");
    ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(yaml));
    ASSERT_EQ(project.deployment.services_size(), 1);
    EXPECT_EQ(project.deployment.services(0).DebugString(), spec.DebugString()) << yaml;
  }

  // NAME=value words of the first service, in order; or the errors.
  std::string Environment(const std::string& yaml) {
    const auto project = Load(yaml);
    if (!project.ok()) return project.status().ToString();
    const auto& variables = project->deployment.services(0).container().environment();
    std::string text;
    for (const auto& [name, value] :
         std::map<std::string, std::string>(variables.begin(), variables.end())) {
      text += (text.empty() ? "" : " ") + name + "=" + value;
    }
    return text;
  }

  std::vector<std::string> ServiceNames(const std::string& yaml) {
    const ComposeProject project = Load(yaml).value();
    std::vector<std::string> names;
    for (const v1::ServiceSpec& spec : project.deployment.services()) names.push_back(spec.name());
    return names;
  }

  uc::testing::ScratchFolder scratch_;
  ComposeOptions options_;
};

TEST_F(ComposeTest, EachKeyReachesTheSpec) {
  for (const auto& [lines, expected] : Cases{
           {"command: run 'a b'\nentrypoint: []",
            R"(container { command { values: ["run", "a b"] } entrypoint {} })"},
           {"command:\nentrypoint: [sleep, 5]",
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
            R"(placement { machines: "m3" } aliases: "www")"},
           {"x-ports: [a.example.com:8080/http]",
            R"(ports { protocol: PROTOCOL_HTTP container_port: 8080 hostname: "a.example.com" })"},
           {"ports: ['90-91:80-81/udp', '90:80/UDP']",
            R"(ports { protocol: PROTOCOL_UDP published_port: 90 container_port: 80 }
               ports { protocol: PROTOCOL_UDP published_port: 91 container_port: 81 })"},
           {"ports: ['[::1]:2:1', {target: 3, published: '4', mode: host}]",
            R"(ports { protocol: PROTOCOL_TCP mode: MODE_HOST host_address: "::1"
                       published_port: 2 container_port: 1 }
               ports { protocol: PROTOCOL_TCP mode: MODE_HOST published_port: 4 container_port: 3 })"},
           {"expose: [80]\nnetworks: [default]\nvolumes: []\nx-mine: 1", ""},
       }) {
    ExpectWeb(Web(lines), expected);
  }
}

TEST_F(ComposeTest, EachFaultIsOneErrorWithItsPlace) {
  for (const auto& [lines, expected] : Cases{
           {"comand: x", R"(4:5: unknown key "comand"; did you mean "command"?)"},
           {"deploy: {Replicas: 2}", R"(4:14: unknown key "Replicas"; did you mean "replicas"?)"},
           {"volumes: [ab:/b]", "4:15: volumes: the volume"},
           {"networks: [back]", "4:16: networks.back is not supported yet"},
           {"deploy: {placement: {constraints: [a]}}", "4:14: deploy.placement is not supported"},
           {"pull_policy: allways", "4:18: pull_policy: expected always or"},
           {"scale: -1", "4:12: scale: expected a whole number"},
           {"scale: 1\ndeploy: {replicas: 2}", "5:24: deploy.replicas: the number"},
           {"deploy: {mode: global, replicas: 2}", "4:28: replicas: cannot be set in global mode"},
           {"deploy: 3", "4:13: deploy: expected a mapping"},
           {"healthcheck: {interval: 30}", "4:29: healthcheck.interval: expected a duration"},
           {"healthcheck: {test: [curl]}", "4:19: healthcheck.test: must be NONE alone"},
           {"mem_limit: 1k", "4:5: memory: the least is"},
           {"ulimits: {nofile: {soft: 1}}", "4:23: ulimits.nofile: give both"},
           {"command: sh -c 'x", "4:14: command: a quote is never closed"},
           {"x-ports: [80/http, 99999/http]", R"(4:24: x-ports: invalid port "99999/http")"},
           {"ports: ['127.0.01:1:1']", R"(4:13: ports: "127.0.01" is not an IP address)"},
           {"ports: ['1-3:1-2']", "4:13: ports: the two ranges differ"},
           {"ports: ['1-2000:1-2000']", "4:13: ports: more than the limit"},
           {"ports: [{target: '${NO?}'}]", "4:22: the required variable NO"},
           {"environment:\n- A=1\n-", "6:6: environment: expected NAME=value"},
           {"environment: {A: secret://db}", R"(4:22: environment.A: "A" is a secret://)"},
           {"env_file: gone.env", "4:15: cannot read"},
           {"image: twice", R"(4:5: the key "image" is given twice, first on line 3)"},
           {"user: *nobody", "4:11: no anchor"},
           {"command: &me [*me]", "4:19: no anchor"},
           {"user: !vault x", "4:11: the only tags"},
           {"<<: 3", "4:5: `<<` takes a mapping"},
           {"user: 'open", "4:11: invalid YAML: this quote is never closed"},
           {"user: a: b", "4:12: invalid YAML: mapping values are not allowed"},
           {"user: caf\xE9 x", "4:14: this is not UTF-8"},
       }) {
    const std::string errors = Errors(Web(lines));
    EXPECT_THAT(errors, StartsWith("compose.yaml:" + expected));
    EXPECT_THAT(errors, Not(HasSubstr("\ncompose.yaml")));
  }
}

TEST_F(ComposeTest, NamesWhatIsWrongWithAWholeFile) {
  for (const auto& [yaml, expected] : Cases{
           {"", "compose.yaml: there are no services"},
           {"- a", "expected a mapping"},
           {"web: {image: a}", "a service goes under `services:`"},
           {"services:\n\tweb: {}", "2:1: invalid YAML: indent with spaces"},
           {"services: {web: }", R"(1:12: the service "web" has no image)"},
           {"services: {rr: {image: a}}", "1:12: invalid service name"},
           {"services: {web: {image: 'A B'}}", "1:25: invalid image"},
           {"services: {web: {image: a, profiles: [x]}}", "none is enabled"},
           {std::string(100, '['), "limit of 64 levels"},
           {std::string(5 << 20, '#'), "larger than the limit"},
       }) {
    EXPECT_THAT(Load(yaml), StatusIs(kInvalid, expected));
  }
}

TEST_F(ComposeTest, RefusesAliasesThatMultiply) {
  std::string yaml = "x-0: &a0 " + std::string(100'000, 'x') + "\n";
  for (int i = 1; i < 30; ++i) {
    absl::StrAppend(&yaml, "x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  }
  EXPECT_THAT(Load(yaml), StatusIs(kInvalid, "with its aliases expanded"));
}

TEST_F(ComposeTest, ReportsAllErrorsInOrderAndOnceEach) {
  EXPECT_EQ(Errors(R"(x-base: &base
  scale: many
services:
  b: {<<: *base, image: b}
  a:
    <<: *base
    imagee: a
)"),
            R"(compose.yaml:2:10: scale: expected a whole number, 0 or more, not "many"
    2 |   scale: many
      |          ^
compose.yaml:7:5: unknown key "imagee"; did you mean "image"?
    7 |     imagee: a
      |     ^)");
}

TEST_F(ComposeTest, NoErrorShowsAnEnvironmentValue) {
  for (const std::string& yaml : {
           Web("environment: {A: 'hunter2${'}"),
           Web("environment:\n  - A=hunter2${"),
           Web("environment:\n  - A: hunter2"),
           Web("environment: A=hunter2"),
           Web("environment:\n  A=hunter2:"),
           Web("environment:\n  A: *hunter2"),
           Web("environment:\n  A: !hunter2"),
           Web("environment:\n  A: {hunter2}"),
           Web("environment:\n  A: hunter2: x"),
           Web("environment:\n  A: 'x\n    hunter2' y"),
           Web("environment:\n  A: x\n  A: hunter2"),
           Web("environment:\nPASSWORD: hunter2"),
           Web("enviroment: {A: hunter2}"),
           Web("x-pre_deploy: {environment: [A=hunter2]}"),
           std::string("services: {web: {environment: [A=hunter2], image: B}}"),
           "x-a: &a {A: hunter2, B: '${'}\n" + Web("environment: *a"),
       }) {
    const std::string errors = Errors(yaml);
    EXPECT_THAT(errors, StartsWith("compose.yaml:")) << yaml;
    EXPECT_THAT(errors, Not(HasSubstr("hunter2")));
  }
}

TEST_F(ComposeTest, WarnsWithThePlace) {
  for (const auto& [lines, expected] : Cases{
           {"environment: {V: 1.10}", "4:22: environment.V: kept as typed"},
           {"user: $NOBODY", "4:11: the variable NOBODY is not set"},
           {"command: a && b", "4:14: command: no shell runs this"},
           {"command: a\u00A0b", "4:14: command: holds a no-break space"},
           {"develop: {watch: []}", "4:5: develop is ignored"},
           {"ports: [3000]", "4:13: ports: published as 3000"},
           {"x-port: [80/http]", R"(4:5: "x-port" means nothing to uc; did you mean "x-ports"?)"},
           {"scale: 010", "4:12: scale: read as 10"},
       }) {
    ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(Web(lines)));
    EXPECT_THAT(project.warnings, ElementsAre(StartsWith("compose.yaml:" + expected)));
  }
  EXPECT_THAT(Load(Web("environment: {V: '1.10', N: 5, S: !!str 022}")).value().warnings,
              IsEmpty());
}

TEST_F(ComposeTest, ScalarsKeepTheirTypedText) {
  EXPECT_EQ(Environment(Web("environment: {A: 1.10, B: 022, C: NO, D: '', E: 'null'}")),
            "A=1.10 B=022 C=NO D= E=null");
}

TEST_F(ComposeTest, VariablesComeFromTheShellThenDotenv) {
  options_.environment = {{"WHO", "shell"}};
  Write(".env", "WHO=file\nONLY=file");
  const std::string yaml = Web("environment: [WHO, ONLY, ABSENT, P=$COMPOSE_PROJECT_NAME]");
  EXPECT_EQ(Environment(yaml), "ONLY=file P=myshop WHO=shell");

  Write("one.env", "ABSENT=1");
  Write("two.env", "ABSENT=${ABSENT}2");
  options_.env_files = {"one.env", "two.env"};
  EXPECT_EQ(Environment(yaml), "ABSENT=12 P=myshop WHO=shell");
  options_.env_files = {"gone.env"};
  EXPECT_THAT(Load(yaml), StatusIs(kInvalid, "gone.env"));
}

TEST_F(ComposeTest, EnvironmentBeatsEnvFilesAndLaterFilesBeatEarlier) {
  Write("a.env", "A=a\nB=a\nC=a\nUNSET=a\nREF=$C");
  Write("b.env", "B='$b'");
  EXPECT_EQ(Environment(Web("env_file: [a.env, {path: b.env, format: raw}, "
                            "{path: gone.env, required: false}]\nenvironment: {C: own, UNSET: }")),
            "A=a B='$b' C=own REF=own");
}

TEST_F(ComposeTest, OwnKeysBeatMergedOnesAndEarlierAnchorsBeatLater) {
  EXPECT_EQ(Environment("x-a: &a {A: a, B: a}\nx-b: &b {B: b, C: b}\n" +
                        Web("environment: {A: own, <<: [*a, *b]}")),
            "A=own B=a C=b");
}

TEST_F(ComposeTest, AnOverrideFileMergesByEachKeysShape) {
  Write("compose.override.yaml", R"(services:
  debug: !reset
  web:
    command: [later]
    user:
    environment: {B: later, C: !reset null}
    ports: ['2:2']
    x-machines: [m2]
    healthcheck: !override {retries: 2}
    volumes: !reset []
)");
  ExpectWeb(Web("command: [first]\nuser: me\nenvironment: [A=1, B=1, C=1]\nports: ['1:1']\n"
                "x-machines: [m1]\nhealthcheck: {test: x}\nvolumes: [a:/b]") +
                "\n  debug: {image: d}",
            R"(container { command { values: "later" } user: "me" healthcheck { retries: 2 }
                 environment { key: "A" value: "1" } environment { key: "B" value: "later" } }
               ports { protocol: PROTOCOL_TCP published_port: 1 container_port: 1 }
               ports { protocol: PROTOCOL_TCP published_port: 2 container_port: 2 }
               placement { machines: ["m1", "m2"] })");
}

TEST_F(ComposeTest, FindsFilesAsComposeDoes) {
  const std::string yaml = Web("environment: [FROM=main, V=$V]");
  Write(".env", "V=project");
  Write("compose.override.yml", Web("environment: [FROM=override]"));
  Write("prod.yaml", Web("environment: [FROM=prod]"));
  Write("src/deep/file", "");
  options_.working_folder += "/src/deep";
  EXPECT_EQ(Environment(yaml), "FROM=override V=project");

  Write("src/deep/.env", "COMPOSE_FILE=../../compose.yaml:../../prod.yaml");
  EXPECT_EQ(Environment(yaml), "FROM=prod V=project");

  options_.files = {"../../compose.yaml", "-"};
  options_.standard_input = Web("environment: [FROM=stdin]");
  EXPECT_EQ(Environment(yaml), "FROM=stdin V=project");
}

TEST_F(ComposeTest, SaysWhereItLookedAndWhatItPassedOver) {
  EXPECT_THAT(LoadCompose(options_), StatusIs(kInvalid, "no Compose file in"));
  Write("docker-compose.yml", "");
  EXPECT_THAT(Load(Web("")).value().warnings,
              ElementsAre("docker-compose.yml is not read, since there is compose.yaml"));
}

TEST_F(ComposeTest, NamesTheProject) {
  const std::string named = "name: ${N:-In.File}\nx-context: prod\n" + Web("");
  EXPECT_EQ(Load(Web("")).value().deployment.project(), "myshop");
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(named));
  EXPECT_EQ(project.deployment.project(), "infile");
  EXPECT_EQ(project.context, "prod");
  EXPECT_TRUE(project.deployment.whole_project());
  Write(".env", "COMPOSE_PROJECT_NAME=dotenv");
  EXPECT_EQ(Load(named).value().deployment.project(), "dotenv");
  options_.project_name = "flag";
  EXPECT_EQ(Load(named).value().deployment.project(), "flag");
  options_.project_name = "No Good";
  EXPECT_THAT(Load(named), StatusIs(kInvalid, "invalid project name"));
}

TEST_F(ComposeTest, ProfilesChooseServices) {
  const std::string yaml = R"(services:
  web: {image: a}
  stats: {image: a, profiles: [observe]}
  debug: {image: a, profiles: [debug], volumes: [a:/b]}
)";
  EXPECT_THAT(ServiceNames(yaml), ElementsAre("web"));
  options_.environment = {{"COMPOSE_PROFILES", "other, observe"}};
  EXPECT_THAT(ServiceNames(yaml), ElementsAre("stats", "web"));
  EXPECT_THAT(
      Load(yaml)->warnings,
      ElementsAre(
          R"(no service has the profile "other"; to name the project, use --project-name)"));
  options_.profiles = {"*"};
  EXPECT_THAT(Load(yaml), StatusIs(kInvalid, "is not declared"));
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
  EXPECT_FALSE(deployment.whole_project());
}

TEST_F(ComposeTest, ADamagedFileIsReadOrRefusedWithItsName) {
  const std::string clean =
      "x-a: &a {scale: 2, ports: ['1:2', {target: 3}]}\n" +
      Web("<<: *a\ncommand: \"a 'b'\"\nenvironment:\n  - A=${B:-c}\nulimits: !override {nproc: 1}");
  constexpr absl::string_view kMarks = " \n\t:-[]{}&*!$'\"|#,<0\xC3";
  std::mt19937 random(3);
  options_.files = {"-"};
  int refused = 0;
  for (int i = 0; i < 1500; ++i) {
    std::string& text = options_.standard_input = clean;
    for (int edit = 0; edit <= i % 3; ++edit) {
      const size_t at = random() % text.size();
      text[at] = kMarks[random() % kMarks.size()];
    }
    const auto project = LoadCompose(options_);
    if (project.ok()) continue;
    ++refused;
    ASSERT_THAT(std::string(project.status().message()), StartsWith("<stdin>:")) << text;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 1500);
}

void ExpectListed(const Key& section, const std::string& supported, const std::string& refused) {
  for (const Key* key : KeysOf(section)) {
    if (key->support == Support::kSection) ExpectListed(*key, supported, refused);
    if (key->name() == "*") continue;
    EXPECT_TRUE(absl::StrContains(key->support == Support::kRefused ? refused : supported,
                                  absl::StrCat("`", key->name(), "`")))
        << key->path;
  }
}

TEST(ComposeManual, ListsEveryKeyOnItsSide) {
  ASSERT_OK_AND_ASSIGN(const std::string manual, ReadFile(UC_COMPOSE_MANUAL));
  const std::pair<std::string, std::string> sides = absl::StrSplit(manual, "### Not supported yet");
  ExpectListed(RootKey(), sides.first, sides.second);
}

}  // namespace
}  // namespace uc::compose
