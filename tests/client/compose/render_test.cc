// The normal form, as RenderCompose prints it.
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

using Json = nlohmann::json;

constexpr char kProject[] = R"(version: "3"
x-note: [1, true, text]
services:
  web:
    build: .
    command: sh -c 'echo "$$HOME"'
    environment: [UNSET, "LINES=a\nb ", YES=yes, PORT=22:22, KEY=secret://key]
    ports: ["127.0.0.1:8080-8081:80-81/udp"]
    volumes: ["data:/data:ro", /anonymous]
    links: [db]
    mem_limit: 8m
    stop_grace_period: 90s
    ulimits: {core: 0}
    configs: [{source: motd, mode: 0440}]
    deploy: {replicas: 0}
    x-ports: [80/http]
  db: {image: db, network_mode: host, privileged: false}
volumes: {data: , unused: }
configs: {motd: {content: hi}}
secrets: {key: {external: true}}
)";

class RenderTest : public ComposeTest {
 protected:
  absl::StatusOr<RenderedCompose> Render(const std::string& yaml,
                                         const RenderOptions& render = {}) {
    Write("compose.yaml", yaml);
    return RenderCompose(options_, render);
  }
};

TEST_F(RenderTest, JsonIsComposesNormalForm) {
  ASSERT_OK_AND_ASSIGN(const RenderedCompose rendered, Render(kProject, {.json = true}));
  const Json got =
      Json::parse(absl::StrReplaceAll(rendered.text, {{options_.working_folder, "/shop"}}));
  EXPECT_EQ(Json::diff(got, Json::parse(R"({
    "name": "myshop", "x-note": [1, true, "text"],
    "networks": {"default": {"name": "myshop_default", "ipam": {}}},
    "volumes": {"data": {"name": "myshop_data"}},
    "configs": {"motd": {"name": "myshop_motd", "content": "hi"}},
    "services": {
      "db": {"command": null, "entrypoint": null, "image": "db", "network_mode": "host"},
      "web": {
        "build": {"context": "/shop", "dockerfile": "Dockerfile"},
        "command": ["sh", "-c", "echo \"$$HOME\""], "entrypoint": null,
        "configs": [{"source": "motd", "mode": "0440"}],
        "depends_on": {"db": {"condition": "service_started", "restart": true, "required": true}},
        "deploy": {"replicas": 0, "resources": {}, "placement": {}},
        "environment": {"UNSET": null, "LINES": "a\nb ", "YES": "yes", "PORT": "22:22", "KEY": "secret://key"},
        "links": ["db"], "mem_limit": "8388608", "networks": {"default": null},
        "ports": [
          {"mode": "ingress", "host_ip": "127.0.0.1", "target": 80, "published": "8080", "protocol": "udp"},
          {"mode": "ingress", "host_ip": "127.0.0.1", "target": 81, "published": "8081", "protocol": "udp"}],
        "stop_grace_period": "1m30s", "ulimits": {"core": {}}, "x-ports": ["80/http"],
        "volumes": [
          {"type": "volume", "source": "data", "target": "/data", "read_only": true, "volume": {}},
          {"type": "volume", "target": "/anonymous", "volume": {}}]}}})"))
                .dump(),
            "[]");
}

TEST_F(RenderTest, YamlReadsBackAsTheSameProject) {
  const std::string json = Render(kProject, {.json = true}).value().text;
  const std::string yaml = Render(kProject).value().text;
  EXPECT_THAT(yaml, StartsWith("name: myshop\nservices:\n"));
  EXPECT_EQ(Render(yaml, {.json = true}).value().text, json);
  EXPECT_EQ(Render(yaml).value().text, yaml);
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(yaml));
  EXPECT_THAT(project.warnings, IsEmpty());
}

TEST_F(RenderTest, ItTellsWhatADeployWouldRefuseInTheText) {
  const std::string second = "\n  other: {image: app, ports: ['81:80']}";
  const std::pair<std::string, std::string> cases[] = {
      {Web("network_mode: container:vpn"), "compose.yaml:4:19: network_mode"},
      {Web("x-ports: [a_b.example.com:80/https]"), "underscore"},
      {Web("deploy: {mode: global, replicas: 2}"), "global mode"},
      {Web("ports: ['81:80']") + second, "both publish port 81"},
  };
  for (const auto& [yaml, why] : cases) {
    EXPECT_THAT(Render(yaml).value().refusal, StatusIs(kInvalid, why));
  }
  // A check in CI has neither the project's data nor its secrets.
  EXPECT_OK(Render(Web("volumes: ['./gone:/a:ro']\nsecrets: [key]\nbuild: .") +
                   "\nsecrets: {key: {file: ./gone.txt}}")
                .value()
                .refusal);
  EXPECT_THAT(Render(Web("user: 1000")), StatusIs(kInvalid, "4:11: user: Docker Compose refuses"));
}

TEST_F(RenderTest, PinsOnlyTheImagesThatAreNotBuilt) {
  const auto pin = [](ComposeProject& outline) {
    for (v1::ServiceSpec& spec : *outline.deployment.mutable_services()) {
      *spec.mutable_container()->mutable_image() += "@pin";
    }
    return absl::OkStatus();
  };
  const std::string yaml = Web("build: .") + "\n  same: {image: app}\n  db: {image: db}";
  const Json services =
      Json::parse(Render(yaml, {.json = true, .pin = pin}).value().text)["services"];
  EXPECT_EQ(services["db"]["image"], "db@pin");
  EXPECT_EQ(services["web"]["image"], "app");
  EXPECT_EQ(services["same"]["image"], "app");
}

}  // namespace
}  // namespace uc::compose
