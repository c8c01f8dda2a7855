#include "tests/client/compose/fakes/fixture.h"

#include <google/protobuf/text_format.h>

namespace uc::compose {

absl::StatusOr<ComposeProject> ComposeTest::Load(const std::string& yaml) {
  Write("compose.yaml", yaml);
  return LoadCompose(options_);
}

void ComposeTest::ExpectWeb(const std::string& yaml, const std::string& expected) {
  v1::ServiceSpec spec;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(expected, &spec));
  spec.set_name("web");
  spec.mutable_container()->set_image("app");
  ASSERT_OK_AND_ASSIGN(const ComposeProject project, Load(yaml));
  const auto& services = project.deployment.services();
  const auto web = std::ranges::find(services, "web", &v1::ServiceSpec::name);
  ASSERT_NE(web, services.end());
  EXPECT_EQ(web->DebugString(), spec.DebugString()) << yaml;
}

std::string ComposeTest::Environment(const std::string& yaml) {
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

std::vector<std::string> ComposeTest::ServiceNames(const std::string& yaml) {
  const ComposeProject project = Load(yaml).value();
  std::vector<std::string> names;
  for (const v1::ServiceSpec& spec : project.deployment.services()) names.push_back(spec.name());
  return names;
}

}  // namespace uc::compose
