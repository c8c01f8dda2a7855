#include "machine/host/docker/container_body.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::testing::HasSubstr;

absl::StatusOr<std::string> Body(const std::string& spec, const std::string& version) {
  docker::ContainerConfig config = {.network = "uc"};
  UC_CHECK(google::protobuf::TextFormat::ParseFromString(spec, &config.spec));
  return docker::ContainerBody(config, version);
}

// Adds an entry to `specs` for each field under `type`. The key is a spec in text form that sets
// the field, and the value is the same spec without the field.
void ListFields(const google::protobuf::Descriptor& type, const std::string& before,
                const std::string& after, std::map<std::string, std::string>& specs) {
  // These fields are skipped: the daemon itself acts on them or on their parts, or they are sent
  // outside the body.
  const std::set<std::string> elsewhere = {
      "files",    "secret_environment", "secret_options",     "restart", "post_start",
      "pre_stop", "platform",           "reserved_nano_cpus", "mounts",  "pre_start"};
  for (int index = 0; index < type.field_count(); ++index) {
    const FieldDescriptor& field = *type.field(index);
    if (elsewhere.contains(field.name())) continue;
    if (field.message_type() != nullptr) {
      ListFields(*field.message_type(), before + field.name() + " { ", after + " }", specs);
      continue;
    }
    const char* value = field.type() == FieldDescriptor::TYPE_BOOL     ? "true"
                        : field.type() == FieldDescriptor::TYPE_STRING ? "'7'"
                                                                       : "7";
    specs[absl::StrCat(before, field.name(), ": ", value, after)] = before + after;
  }
}

TEST(ContainerBody, NoFieldOfASpecIsLeftOut) {
  std::map<std::string, std::string> specs;
  ListFields(*v1::ContainerSpec::descriptor(), "", "", specs);
  ASSERT_GT(specs.size(), 80);
  for (const auto& [with, without] : specs)
    EXPECT_NE(Body(with, "1.52").value(), Body(without, "1.52").value()) << with;
}

TEST(ContainerBody, RefusesWhatTheEngineWouldIgnore) {
  const std::map<std::string, std::string> first_versions = {
      {"annotations { key: 'a' }", "1.43"},
      {"mounts { type: TYPE_VOLUME volume { subpath: 'a' } }", "1.45"},
      {"mounts { type: TYPE_BIND bind { recursive: 'readonly' } }", "1.44"},
      {"mounts { type: TYPE_BIND source: '/a:b' bind { create_host_path: true } }", "1.42"}};
  for (const auto& [spec, version] : first_versions) {
    EXPECT_THAT(Body(spec, "1.41"), StatusIs(absl::StatusCode::kUnimplemented, "Docker")) << spec;
    EXPECT_OK(Body(spec, version));
  }
}

TEST(ContainerBody, ExposesPortsUnlessTheNetworkIsAnothers) {
  for (const char* mode : {"", "host", "container:vpn"}) {
    docker::ContainerConfig config = {.exposed_ports = {"53/udp"}};
    config.spec.set_network_mode(mode);
    const std::string body = docker::ContainerBody(config, "1.41").value();
    EXPECT_EQ(body.find(R"("ExposedPorts":{"53/udp":{}})") == std::string::npos,
              config.spec.network_mode() == "container:vpn");
  }
}

TEST(ContainerBody, UsesTheFormThatTheEngineUnderstands) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"mac_address: 'm'", "1.41", R"("MacAddress":"m","NetworkingConfig")"},
      {"mac_address: 'm'", "1.52", R"("IPv4Address":""},"MacAddress":"m")"},
      {"mounts { type: TYPE_BIND source: '/a' target: '/b' read_only: true bind { selinux: 'Z' } }",
       "1.41", R"("Binds":["/a:/b:ro,Z"])"},
      {"mounts { type: TYPE_TMPFS target: '/t' read_only: true tmpfs { options: 'size=1m' } }",
       "1.41", R"("Tmpfs":{"/t":"size=1m,ro"})"},
      {"device_requests { count: -1 capabilities: 'gpu' }", "1.41",
       R"("Capabilities":[["gpu"]],"Count":-1)"},
      {"devices { source: 'vendor.com/gpu=all' }", "1.44",
       R"({"DeviceIDs":["vendor.com/gpu=all"],"Driver":"cdi"})"},
      {"security_opt: 'systempaths=unconfined'", "1.41", R"("MaskedPaths":[])"},
      {"stop_grace_period { nanos: 1 }", "1.41", R"("StopTimeout":1,)"}};
  for (const auto& [spec, version, part] : cases)
    EXPECT_THAT(Body(spec, version).value(), HasSubstr(part));
}

}  // namespace
}  // namespace uc::testing
