#pragma once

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

// Loads Compose projects from a scratch folder named "My Shop".
class ComposeTest : public ::testing::Test {
 protected:
  ComposeTest() { options_.working_folder = scratch_.path() + "/My Shop"; }

  void Write(const std::string& name, const std::string& text) {
    scratch_.Write("My Shop/" + name, text);
  }

  absl::StatusOr<ComposeProject> Load(const std::string& yaml);

  std::string Errors(const std::string& yaml) { return std::string(Load(yaml).status().message()); }

  // `expected` is the one service in text format, without the name `web` and the image `app`.
  void ExpectWeb(const std::string& yaml, const std::string& expected);

  // NAME=value words of the first service, in order; or the errors.
  std::string Environment(const std::string& yaml);

  std::vector<std::string> ServiceNames(const std::string& yaml);

  uc::testing::ScratchFolder scratch_;
  ComposeOptions options_;
};

}  // namespace uc::compose
