#pragma once

#include <google/protobuf/text_format.h>

#include "absl/strings/str_replace.h"
#include "client/compose/compose.h"
#include "tests/base/fakes/testing.h"

namespace uc::compose {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::uc::testing::StatusIs;

inline constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

using Cases = std::vector<std::pair<std::string, std::string>>;

// A file whose service `web` has an image, and then these lines from line 4 on.
inline std::string Web(const std::string& lines) {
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

}  // namespace uc::compose
