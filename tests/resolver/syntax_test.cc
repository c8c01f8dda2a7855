#include <google/protobuf/text_format.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/utf8.h"
#include "resolver/dependencies.h"
#include "resolver/image_reference.h"
#include "resolver/names.h"
#include "resolver/port_bindings.h"
#include "resolver/port_syntax.h"
#include "resolver/traits.h"
#include "resolver/validate.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using testing::StatusIs;
using Pairs = std::vector<std::pair<std::string, std::string>>;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

std::string Digest() { return "sha256:" + std::string(64, 'a'); }

std::string RandomText(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (size_t count = 1 + random() % 7; count > 0; --count) {
    text += pieces[random() % pieces.size()];
  }
  return text;
}

TEST(ImageReference, NormalisesAsDockerDoes) {
  const std::vector<std::pair<std::string, ImageReference>> cases = {
      {"nginx", {"docker.io", "library/nginx", "", ""}},
      {"bitnami/nginx:1.27", {"docker.io", "bitnami/nginx", "1.27", ""}},
      {"index.docker.io/nginx", {"docker.io", "library/nginx", "", ""}},
      {"registry-1.docker.io/nginx", {"registry-1.docker.io", "nginx", "", ""}},
      {"localhost:5000", {"docker.io", "library/localhost", "5000", ""}},
      {"localhost/a__b---c.d", {"localhost", "a__b---c.d", "", ""}},
      {"Registry/app", {"Registry", "app", "", ""}},
      {"[fd00::1]:5000/a/b:V_1@" + Digest(), {"[fd00::1]:5000", "a/b", "V_1", Digest()}},
  };
  for (const auto& [text, expected] : cases) {
    ASSERT_OK_AND_ASSIGN(const auto reference, ImageReference::Parse(text));
    EXPECT_EQ(reference, expected) << text;
  }
  EXPECT_EQ(ImageReference::Parse("docker.io/library/nginx:1")->ToString(), "nginx:1");
}

TEST(ImageReference, SaysWhichPartIsWrong) {
  for (const auto& [text, reason] : Pairs{{"", "name is empty"},
                                          {"Nginx", "lower case"},
                                          {"nginx:", "tag after the colon is empty"},
                                          {"nginx:-x", "a tag is"},
                                          {"nginx:" + std::string(129, 'x'), "a tag is"},
                                          {"a___b", "a name is"},
                                          {"a//b", "a name is"},
                                          {"nginx\n", "a name is"},
                                          {"nginx@sha256:abc", "a digest is"},
                                          {"a.b:x/c", "HOST:PORT"},
                                          {"https://a.b/c", "without http"},
                                          {std::string(64, 'a'), "image id"},
                                          {std::string(248, 'x'), "longer than 255"}}) {
    EXPECT_THAT(ImageReference::Parse(text), StatusIs(kInvalid, reason)) << text;
  }
}

TEST(ImageReference, ReadsBackWhatItWrites) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    const std::string text = RandomText(random, {"docker.io/", "library/", "a", "b.c", "/", ":",
                                                 "1", "localhost", "X", "_", "@" + Digest()});
    const auto reference = ImageReference::Parse(text);
    if (!reference.ok()) continue;
    ++accepted;
    ASSERT_EQ(ImageReference::Parse(reference->ToString()), reference) << text;
  }
  EXPECT_GT(accepted, 500);
}

TEST(Ports, ReadsEveryForm) {
  for (const auto& [text, formatted] :
       Pairs{{"80", "80/tcp"},
             {"53:5353/UDP", "53:5353/udp"},
             {"8080/http", "8080/http"},
             {"App.Example.com:8080", "app.example.com:8080/https"},
             {"a.example.com:81:8080/http", "a.example.com:81:8080/http"},
             {"A.example.com/Api/:8080", "a.example.com/Api:8080/https"},
             {"a.example.com/api/*:81:8080/http", "a.example.com/api:81:8080/http"},
             {"a.example.com/:8080", "a.example.com:8080/https"},
             {"a.example.com/@me/%7e%c3%a9:8080", "a.example.com/@me/~%C3%A9:8080/https"},
             {"/api:8080", "/api:8080/https"},
             {"81:80@host", "81:80/tcp@host"},
             {"10.0.0.0/8:53:53/udp@host", "10.0.0.0/8:53:53/udp@host"},
             {"[::1]:81:80@host", "[::1]:81:80/tcp@host"},
             {"[fd00::/64]:81:80@host", "[fd00::]/64:81:80/tcp@host"}}) {
    ASSERT_OK_AND_ASSIGN(const v1::PortSpec port, ParsePort(text));
    EXPECT_EQ(FormatPort(port), formatted);
  }
  EXPECT_EQ(ParsePort("[fd00::]/64:81:80@host")->host_address(), "fd00::/64");
  EXPECT_EQ(PublishedPort(*ParsePort("8080/https")), 443);
  EXPECT_EQ(PublishedPort(*ParsePort("53/udp")), 53);
}

TEST(Ports, SaysWhichPartIsWrong) {
  for (const auto& [text, reason] :
       Pairs{{"", "not a port number"},
             {"0", "not a port number"},
             {"+80", "not a port number"},
             {"65536:80", "not a port number"},
             {"80/sctp", "protocol"},
             {"80@hots", "only `host`"},
             {"80@host", "HOST_PORT:CONTAINER_PORT"},
             {"80:80/http@host", "tcp or udp"},
             {"127.0.0.1:80:80", "needs host mode"},
             {"::1:80:80@host", "brackets"},
             {"a.com:80:80@host", "not an IP address"},
             {"10.0.0.0/33:80:80@host", "not an IP address"},
             {"a.com:80/tcp", "only an http or https port"},
             {"my_app.example.com:80", "underscore"},
             {"a.com {:80", "invalid hostname"},
             {"8o:80", "neither a port number"},
             {"a.com/api:80/tcp", "can have a path"},
             {"a.com:81/api:80", "right after the hostname"},
             {"a.com:80/api", "right after the hostname"},
             {"https://a.com:80", "the scheme goes at the end"},
             {"a.com//api:80", "may be empty"},
             {"a.com/a/%2e%2E:80", "may be empty"},
             {"a.com/a b:80", "use letters"},
             {"a.com/a%2:80", "use letters"},
             {"a.com/a*:80", "takes no *"},
             {"a.com/" + std::string(200, 'a') + ":80", "limit of 200"},
             {":80", "empty"}}) {
    EXPECT_THAT(ParsePort(text), StatusIs(kInvalid, reason)) << text;
  }
}

TEST(Ports, ReadsBackWhatItWrites) {
  std::mt19937 random(2);
  int accepted = 0;
  for (int i = 0; i < 10000; ++i) {
    const std::string text = RandomText(random, {"80", "8", "81:", ":", "a.b:", "/http", "/udp",
                                                 "80@host", "[::1]:", "10.0.0.0/8:", "["});
    const auto port = ParsePort(text);
    if (!port.ok()) continue;
    ++accepted;
    ASSERT_OK_AND_ASSIGN(const v1::PortSpec again, ParsePort(FormatPort(*port)));
    ASSERT_EQ(again.DebugString(), port->DebugString()) << text;
  }
  EXPECT_GT(accepted, 300);
}

TEST(Ports, ReadsBackThePathsThatItWrites) {
  std::mt19937 random(3);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    const std::string text =
        "a.b/" + RandomText(random, {"/", "a", "B", ".", "%2e", "%2f", "%", "@host", "*", ":81"}) +
        ":80";
    const auto port = ParsePort(text);
    if (!port.ok()) continue;
    ++accepted;
    ASSERT_OK_AND_ASSIGN(const v1::PortSpec again, ParsePort(FormatPort(*port)));
    ASSERT_EQ(again.DebugString(), port->DebugString()) << text;
    for (const char* part : {"//", "/./", "/../", "*", ":"})
      ASSERT_EQ((port->path() + "/").find(part), std::string::npos) << text;
  }
  EXPECT_GT(accepted, 300);
}

TEST(Ports, ARangeIsOneBindingForEachProtocolAndAddress) {
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{"80", "81", "my-1.example.com:82"}, "80/tcp*1 81/tcp*1 my-1.example.com:82/https*1 "},
      {{"1-1000"}, "1/tcp*1000 "},
      {{"5-5:6-6"}, "5:6/tcp*1 "},
      {{"11-13:1-3", "14:4"}, "11:1/tcp*3 14:4/tcp*1 "},
      {{"1-2", "1-2/udp", "21-22:1-2"}, "1/tcp*2 21:1/tcp*2 1/udp*2 "},
      {{"10.0.0.0/8:1-2:3-4@host", "[::1]:1-2:3-4@host"},
       "10.0.0.0/8:1:3/tcp@host*2 [::1]:1:3/tcp@host*2 "}};
  for (const auto& [texts, expected] : cases) {
    v1::ServiceSpec spec;
    for (const std::string& text : texts) {
      ASSERT_OK_AND_ASSIGN(const auto ports, ParsePorts(text));
      spec.mutable_ports()->Add(ports.rbegin(), ports.rend());
    }
    std::string bindings;
    for (const PortBinding& binding : PortBindings(spec.ports()))
      absl::StrAppend(&bindings, FormatPort(binding.first), "*", binding.count, " ");
    EXPECT_EQ(bindings, expected);
  }
}

TEST(Ports, RefusesABadRange) {
  for (const auto& [text, reason] : Pairs{{"9-1", "ends before"},
                                          {"1-3:1-2", "differ in length"},
                                          {"1:1-2", "differ in length"},
                                          {"1-2:1", "differ in length"},
                                          {"65535-65536", "not a port number"},
                                          {"1-", "not a port number"},
                                          {"1-1001", "at most 1000"},
                                          {"1-2/http", "only tcp and udp"}}) {
    EXPECT_THAT(ParsePorts(text), StatusIs(kInvalid, reason)) << text;
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::string text =
        RandomText(random, {"1", "20", "-", "-", ":", "/udp", "@host", "[::1]"});
    for (const v1::PortSpec& port : ParsePorts(text).value_or(std::vector<v1::PortSpec>()))
      ASSERT_OK(ValidatePort(port)) << text;
  }
}

TEST(Names, BecomeDnsLabels) {
  for (const auto& [text, label] : Pairs{{"Mail_Worker", "mail-worker"},
                                         {"_a..b_", "a-b"},
                                         {"xn--bcher-kva", "xn--bcher-kva"},
                                         {"._", ""},
                                         {std::string(62, 'a') + "_b", std::string(62, 'a')}}) {
    EXPECT_EQ(ToDnsLabel(text), label);
    EXPECT_EQ(IsDnsLabel(text), text == label);
  }
}

TEST(Runes, AcceptsOnlyValidUtf8) {
  EXPECT_TRUE(IsValidUtf8("aé€😀"));
  for (const char* text :
       {"\xff", "\x80", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(IsValidUtf8(text));
  }
}

v1::Deployment ResolvedDeployment() {
  v1::Deployment deployment;
  deployment.set_project("shop");
  for (const char* name : {"web", "Mail_Worker.2"}) {
    v1::ServiceSpec& spec = *deployment.add_services();
    spec.set_name(name);
    spec.set_mode(v1::ServiceSpec::MODE_REPLICATED);
    spec.set_replicas(0);
    spec.set_pull_policy(v1::PULL_POLICY_MISSING);
    spec.mutable_container()->set_image("nginx@" + Digest());
  }
  *deployment.mutable_services(1)->add_ports() = *ParsePort("a.example.com:80");
  return deployment;
}

// Merges `fields`, in text format, into the service `web`, and validates the deployment.
absl::Status ValidateWith(const std::string& fields) {
  v1::Deployment deployment = ResolvedDeployment();
  EXPECT_TRUE(
      google::protobuf::TextFormat::MergeFromString(fields, deployment.mutable_services(0)));
  return ValidateResolved(deployment);
}

TEST(Validate, RefusesWhatADaemonCouldNotActOn) {
  for (const auto& [fields, reason] : Pairs{
           {"depends_on { service: 'web' }", "cycle: web -> web"},
           {"depends_on { service: 'Mail_Worker.2' condition: CONDITION_COMPLETED }", "not a job"},
           {"mode: MODE_JOB", "cannot be set for a job"},
           {"rollback { failure_action: FAILURE_ACTION_ROLLBACK }", "never undone"},
           {"update { delay { seconds: -1 } }", "update_config.delay"},
           {"pre_deploy { user: 'a' }", "`command` is missing"},
           {"ports { protocol: PROTOCOL_HTTP mode: MODE_SNIPPET }", "no x-caddy"},
           {"placement { constraints { value: 'a' } }", "names no label"},
           {"container { mounts { target: '/a' } }", "the type must be"},
           {"container { mounts { type: TYPE_VOLUME source: '../a' target: '/a' } }",
            "volume name"},
           {"container { mounts { type: TYPE_VOLUME target: '/a' volume { subpath: 'b/../..' } } }",
            "leaves its volume"},
           {"container { mounts { type: TYPE_BIND source: 'a' target: '/a' } }", "not absolute"},
           {"container { mounts { type: TYPE_TMPFS target: '/a/..' } }", "mounted at /"},
           {"container { mounts { type: TYPE_FILES target: '/a' } }", "are missing"},
           {"container { mounts { type: TYPE_TMPFS target: '/a/' } files { name: 'a' target: '/a' "
            "} }",
            "two things"},
           {"container { files { name: '..' target: '/a' } }", "invalid name"},
           {"container { secret_environment { key: 'A' value: 'a/b' } }", "invalid name"},
           {"container { extra_hosts: 'a:nowhere' }", "not an IP address"},
           {"container { network_mode: 'container:a' }", "expected host or none"},
           {"container { resources { memswap_limit: 9 } }", "needs a memory limit"}}) {
    EXPECT_THAT(ValidateWith(fields), StatusIs(kInvalid, reason)) << fields;
  }
  EXPECT_OK(
      ValidateWith("depends_on { service: 'elsewhere' } caddyfile: 'a {}' "
                   "ports { protocol: PROTOCOL_HTTPS mode: MODE_SNIPPET hostname: '*.a.b' }"));
}

TEST(Validate, AServiceWithARangeHasAtMost100Bindings) {
  const auto with = [](int singles, const std::string& last) {
    v1::Deployment deployment = ResolvedDeployment();
    auto& ports = *deployment.mutable_services(0)->mutable_ports();
    ports.Clear();
    for (int port = 1; port <= singles; ++port) *ports.Add() = *ParsePort(absl::StrCat(port));
    const std::vector<v1::PortSpec> more = ParsePorts(last).value();
    ports.Add(more.begin(), more.end());
    return ValidateResolved(deployment);
  };
  EXPECT_OK(with(99, "2000-2500"));
  EXPECT_THAT(with(100, "2000-2001"), StatusIs(kInvalid, "they need 101 bindings"));
  EXPECT_OK(with(100, "2000"));
}

TEST(Dependencies, ACycleExcludesTheServicesThatLeadToIt) {
  EXPECT_THAT(FindCycle({{"a", {"b"}}, {"b", {"gone", "c"}}, {"c", {"b"}}}),
              ::testing::ElementsAre("b", "c", "b"));
  EXPECT_THAT(FindCycle({{"a", {"b", "c"}}, {"b", {"d"}}, {"c", {"d"}}, {"d", {}}}),
              ::testing::IsEmpty());
}

TEST(Validate, NamesTheServiceAndTheField) {
  using Spec = v1::ServiceSpec;
  const std::vector<std::pair<std::string, std::function<void(Spec&)>>> cases = {
      {"reserved", [](Spec& s) { s.set_name("Nearest"); }},
      {"invalid service name", [](Spec& s) { s.set_name("a/b"); }},
      {"same name", [](Spec& s) { s.set_name("mail_worker.2"); }},
      {"service web: replicas", [](Spec& s) { s.set_mode(Spec::MODE_GLOBAL); }},
      {"limit of 1000", [](Spec& s) { s.set_replicas(1001); }},
      {"no number of replicas", [](Spec& s) { s.clear_replicas(); }},
      {"no digest", [](Spec& s) { s.mutable_container()->set_image("nginx"); }},
      {"no hostname", [](Spec& s) { *s.add_ports() = *ParsePort("80/http"); }},
      {"both publish a.example.com:443",
       [](Spec& s) { *s.add_ports() = *ParsePort("a.example.com:443:81"); }},
      {"published twice",
       [](Spec& s) { *s.add_ports() = *s.add_ports() = *ParsePort("1:2@host"); }},
      {"environment: \"A\": is not UTF-8",
       [](Spec& s) { (*s.mutable_container()->mutable_environment())["A"] = "\xff"; }},
      {"healthcheck.test",
       [](Spec& s) { s.mutable_container()->mutable_healthcheck()->add_test("CMD"); }},
      {"6 MiB", [](Spec& s) { s.mutable_container()->mutable_resources()->set_memory_bytes(512); }},
      {"above the hard",
       [](Spec& s) {
         (*s.mutable_container()->mutable_resources()->mutable_ulimits())["nofile"].set_soft(1);
       }},
  };
  EXPECT_OK(ValidateResolved(ResolvedDeployment()));
  for (const auto& [reason, spoil] : cases) {
    v1::Deployment deployment = ResolvedDeployment();
    spoil(*deployment.mutable_services(0));
    EXPECT_THAT(ValidateResolved(deployment), StatusIs(kInvalid, reason));
  }
  EXPECT_THAT(ValidateProjectName("My.App"), StatusIs(kInvalid, "invalid project name"));
}

TEST(CleanPath, GivesOneSpellingOfEachPath) {
  for (const char* root : {"", "/", "//", "/.", "/a/.."}) EXPECT_EQ(CleanPath(root), "/") << root;
  EXPECT_EQ(CleanPath("//a/./b//"), "/a/b");
}

}  // namespace
}  // namespace uc
