// Reading a project: its files, variables, merging and errors.
#include <random>

#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

TEST_F(ComposeTest, EachFaultIsOneErrorWithItsPlace) {
  for (const auto& [lines, expected] : Cases{
           {"comand: x", R"(4:5: unknown key "comand"; did you mean "command"?)"},
           {"deploy: {Replicas: 2}", R"(4:14: unknown key "Replicas"; did you mean "replicas"?)"},
           {"volumes: [ab:/b]", R"(4:15: volumes: "ab" is not declared)"},
           {"volumes: ['/a:/b:ro:x']", "4:15: volumes: expected [SOURCE:]TARGET"},
           {"volumes: ['/a:ro']", R"(4:15: volumes: the target "ro" is not absolute)"},
           {"volumes: ['C:\\a:/b']", R"(4:15: volumes: "C:\\a" is a Windows path)"},
           {"volumes: [{type: volume, targte: /a}]", R"(4:30: unknown key "targte"; did you mean)"},
           {"volumes: [/a]\ntmpfs: /a", "5:12: tmpfs: two things are mounted"},
           {"secrets: [key]", R"(4:15: secrets: "key" is not declared)"},
           {"depends_on: [wbe]",
            R"(4:18: depends_on: there is no service "wbe"; did you mean "web"?)"},
           {"depends_on: [web]", "4:18: depends_on: these form a cycle: web -> web"},
           {"extends: web", "4:14: extends: goes round in a cycle"},
           {"extends: base", R"(4:14: extends: this file has no service "base")"},
           {"network_mode: container:vpn", "4:19: network_mode: no service of this project has"},
           {"container_name: a.b.1.r2",
            R"(4:5: container_name: "a.b.1.r2" has the form of uc's own)"},
           {"volumes: [{type: image, source: tools, target: /t}]",
            "4:15: volumes: an image cannot be mounted; write `COPY --from=tools / /t`"},
           {"labels: [uc.project=x]", "4:14: labels.uc.project: labels that start with uc."},
           {"restart: often", "4:14: restart: expected no, always"},
           {"stop_signal: SIGTREM", R"(4:5: stop_signal: "SIGTREM" is not a signal)"},
           {"x-pre_deploy: {user: me}", "4:19: x-pre_deploy: `command` is missing"},
           {"x-ports: [80/http]\nx-caddy: 'a {}'", "5:5: x-caddy: cannot go with"},
           {"deploy: {update_config: {failure_action: undo}}",
            "4:46: deploy.update_config.failure_action: expected rollback or pause"},
           {"networks: [back]", R"(4:16: networks: "back" is not declared)"},
           {"deploy: {placement: {constraints: [a]}}",
            "4:40: deploy.placement.constraints: expected node."},
           {"pull_policy: allways", "4:18: pull_policy: expected always or"},
           {"scale: -1", "4:12: scale: expected a whole number"},
           {"scale: 1\ndeploy: {replicas: 2}", "5:24: deploy.replicas: `scale` gives another"},
           {"deploy: {mode: global, replicas: 2}", "4:28: replicas: cannot be set in global mode"},
           {"deploy: 3", "4:13: deploy: expected a mapping"},
           {"healthcheck: {interval: 30}", "4:29: healthcheck.interval: expected a duration"},
           {"healthcheck: {test: [curl]}", "4:25: healthcheck.test: a list must start"},
           {"mem_limit: 1k", "4:5: memory: the least is"},
           {"ulimits: {nofile: {soft: 1}}", "4:23: ulimits.nofile: `hard` is missing"},
           {"command: sh -c 'x", "4:14: command: a quote is never closed"},
           {"x-ports: [80/http, 99999/http]", R"(4:24: x-ports: invalid port "99999/http")"},
           {"ports: ['127.0.01:1:1']", R"(4:13: ports: "127.0.01" is not an IP address)"},
           {"ports: ['1-3:1-2']", "4:13: ports: the two ranges differ"},
           {"ports: ['1-2000:1-2000']", "4:12: ports: more than the limit"},
           {"ports: [{target: '${NO?}'}]", "4:22: the required variable NO"},
           {"environment:\n- A=1\n-", "6:6: environment: expected NAME=value"},
           {"environment: {A: secret://db}", R"(4:22: environment.A: "db" is not declared)"},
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
           {"name:\u00A0a\nservices:", "Line 1 holds a no-break space"},
           {"```yaml\nservices: {}\n```", "remove any ``` lines"},
           {"name: 店\n" + Web(""), R"(1:7: invalid project name "店")"},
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
           Web("build: {args: [A=hunter2], contxt: .}"),
           "configs: {a: {content: hunter2, file: b}}\n" + Web(""),
           std::string("services: {web: {environment: [A=hunter2], image: B}}"),
           "x-a: &a {A: hunter2, B: '${'}\n" + Web("environment: *a"),
           Web("build:\n  args:\n    A: hunter2: x"),
           Web("logging:\n  options:\n    token: hunter2: x"),
           "configs:\n  a:\n    content: hunter2: x\n" + Web(""),
           Web("environment:\n  A=hunter2:\n  A=hunter2:"),
           Web("biuld: {args: {A: hunter2}}"),
           Web("poststart: [{environment: {A: hunter2}}]"),
           Web("environment: {}\nenvironment:\n  A: *hunter2"),
       }) {
    const std::string errors = Errors(yaml);
    EXPECT_THAT(errors, StartsWith("compose.yaml:")) << yaml;
    EXPECT_THAT(errors, Not(HasSubstr("hunter2")));
  }
}

TEST_F(ComposeTest, NoErrorShowsAValueFromTheRestOfAnExtendedFile) {
  Write("base.yaml", Web("") + "\n  other:\n    environment:\n      A: *hunter2");
  const std::string errors = Errors(Web("extends: {file: base.yaml, service: web}"));
  EXPECT_THAT(errors, StartsWith("base.yaml:7:"));
  EXPECT_THAT(errors, Not(HasSubstr("hunter2")));
}

TEST_F(ComposeTest, WarnsWithThePlace) {
  for (const auto& [lines, expected] : Cases{
           {"environment: {V: 1.10}", "4:22: environment.V: YAML reads this as a number"},
           {"user: $NOBODY", "4:11: the variable NOBODY is not set"},
           {"command: a && b", "4:14: command: no shell runs this"},
           {"command: a\u00A0b", "4:14: command: holds a no-break space"},
           {"develop: {watch: []}", "4:5: develop is ignored"},
           {"network_mode: host\nports: ['80:80']", "5:12: ports: as in Docker, these are ignored"},
           {"user: 1000", "4:11: user: Docker Compose refuses this; it is text"},
           {"labels:", "4:12: labels: Docker Compose refuses this; give it a value"},
           {"volumes: ['/a:/b:r0']",
            R"(4:15: volumes: as in Docker Compose, the unknown option "r0")"},
           {"deploy: {placement: {constraints: [node.role == manager]}}",
            "4:40: deploy.placement.constraints: node.role is ignored"},
           {"networks: {default: {ipv6_address: 'fd00::2'}}",
            "4:26: networks.default.ipv6_address is ignored"},
           {"expose: ['80:80']", R"(4:14: expose: "80:80" is ignored: write a port such as 80)"},
           {"x-port: [80/http]", R"(4:5: "x-port" means nothing to uc; did you mean "x-ports"?)"},
           {"scale: 010", "4:12: scale: YAML takes a leading 0 to mean octal, so this is 8"},
       }) {
    ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(Web(lines)));
    EXPECT_THAT(project.warnings, ElementsAre(StartsWith("compose.yaml:" + expected)));
  }
  EXPECT_THAT(Load(Web("environment: {V: '1.10', N: 5, S: !!str 022}")).value().warnings,
              IsEmpty());
}

TEST_F(ComposeTest, ScalarsAreReadAsComposeReadsThem) {
  EXPECT_EQ(Environment(Web("environment: {A: 1.10, B: 022, C: NO, D: '', E: 'null'}")),
            "A=1.1 B=18 C=NO D= E=null");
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
  EXPECT_FALSE(HasComposeFiles(options_));
  Write("docker-compose.yml", "");
  EXPECT_TRUE(HasComposeFiles(options_));
  EXPECT_THAT(Load(Web("")).value().warnings,
              ElementsAre("docker-compose.yml is not read, since there is compose.yaml"));
}

TEST_F(ComposeTest, NamesTheProject) {
  const std::string named = "name: ${N:-In.File}\nx-context: prod\n" + Web("");
  EXPECT_EQ(Load(Web("")).value().deployment.project(), "myshop");
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(named));
  EXPECT_EQ(project.deployment.project(), "infile");
  EXPECT_THAT(project.warnings, ElementsAre(HasSubstr("the project is called infile")));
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
  EXPECT_THAT(Load(yaml)->deployment.spared(), ElementsAre("debug", "stats"));
  options_.environment = {{"COMPOSE_PROFILES", "other, observe"}};
  EXPECT_THAT(ServiceNames(yaml), ElementsAre("stats", "web"));
  EXPECT_THAT(
      Load(yaml)->warnings,
      ElementsAre(
          R"(no service has the profile "other"; to name the project, use --project-name)"));
  options_.profiles = {"*"};
  EXPECT_THAT(Load(yaml), StatusIs(kInvalid, "is not declared"));
}

TEST_F(ComposeTest, AnExtendedServiceKeepsItsOwnFolder) {
  Write("base/vars.env", "FROM=base");
  Write("base/all.yaml", R"(services:
  plain: {image: app, env_file: vars.env, build: ., cap_add: [A]}
  app: {extends: plain, user: me, environment: {A: base, B: base}}
  unused: {nonsense: 1}
)");
  const std::string yaml = R"(services:
  web:
    extends: {file: base/all.yaml, service: app}
    environment: [B=own]
    user: !reset
    cap_add: !override [B]
)";
  ExpectWeb(yaml, R"(container { cap_add: "B" environment { key: "A" value: "base" }
      environment { key: "B" value: "own" } environment { key: "FROM" value: "base" } })");
  EXPECT_EQ(Load(yaml)->builds.at("web").context, options_.working_folder + "/base");
}

TEST_F(ComposeTest, AnIncludedProjectHasItsOwnFolderAndVariables) {
  Write(".env", "BOTH=outer");
  Write("part/.env", "BOTH=inner\nOWN=inner");
  Write("part/vars.env", "FILE=$OWN");
  Write("part/compose.yaml",
        "name: part\n" +
            Web("env_file: vars.env\nenvironment: [BOTH, OWN, P=$COMPOSE_PROJECT_NAME]"));
  EXPECT_EQ(
      Environment("include: [part/compose.yaml]\nservices: {web: {environment: ['X=${OWN:-}']}}"),
      "BOTH=outer FILE=inner OWN=inner P=myshop X=");

  EXPECT_THAT(Load("include: [gone.yaml]"), StatusIs(kInvalid, "1:11: cannot read"));
  EXPECT_THAT(Load("include: [oci://example.com/a]"), StatusIs(kInvalid, "local files only"));
  Write("part/compose.yaml", "include: [../compose.yaml]");
  EXPECT_THAT(Load("include: [part/compose.yaml]"), StatusIs(kInvalid, "comes to include itself"));
}

TEST_F(ComposeTest, RefusesIncludesThatMultiply) {
  for (int i = 0; i < 30; ++i) {
    Write(absl::StrCat(i, ".yaml"), absl::StrCat("include: [", i + 1, ".yaml, ", i + 1, ".yaml]"));
  }
  Write("30.yaml", Web(""));
  EXPECT_THAT(Load("include: [0.yaml]"), StatusIs(kInvalid, "limit of 500 files"));
}

TEST_F(ComposeTest, FilesFromWindowsReadLikeCleanOnes) {
  const auto utf16 = [](const std::u16string& text) {
    return "\xFF\xFE" + std::string(reinterpret_cast<const char*>(text.data()), 2 * text.size());
  };
  Write("mes données/é.env", utf16(u"A=café\r\n"));
  Write("mes données/base.yaml", utf16(u"services:\r\n  a: {image: a, env_file: é.env}\r\n"));
  EXPECT_EQ(Environment("\xEF\xBB\xBFservices:\r\n  web:\r\n"
                        "    extends: {file: mes données/base.yaml, service: a}\r\n"),
            "A=café");
}

TEST_F(ComposeTest, ADamagedFileIsReadOrRefusedWithItsName) {
  const std::string clean =
      "x-a: &a {scale: 2, ports: ['1:2', {target: 3}]}\n" +
      Web("<<: *a\ncommand: \"a 'b'\"\nenvironment:\n  - A=${B:-c}\nulimits: !override {nproc: 1}\n"
          "volumes: ['/a:/b:ro', {type: tmpfs, target: /t}]\nextra_hosts: {a: '::1'}\nlinks: "
          "['db:x']") +
      "\n  db: {build: {ssh: [a=b]}, configs: [c]}\n  job: {extends: db, depends_on: [web]}\n"
      "configs: {c: {content: d}}";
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
    const auto rendered = RenderCompose(options_, {.json = i % 2 == 0});
    ASSERT_TRUE(rendered.ok() || absl::StartsWith(rendered.status().message(), "<stdin>:")) << text;
    if (project.ok()) continue;
    ++refused;
    ASSERT_THAT(std::string(project.status().message()), StartsWith("<stdin>:")) << text;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 1500);
}

}  // namespace
}  // namespace uc::compose
