#include "client/logins.h"

#include <sys/stat.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Logins : public ::testing::Test {
 protected:
  Logins() { setenv("PATH", absl::StrCat(folder_.path(), ":", path_).c_str(), 1); }
  ~Logins() override { setenv("PATH", path_.c_str(), 1); }

  void Helper(const std::string& name, const std::string& script) {
    chmod(folder_.Write("docker-credential-" + name, "#!/bin/sh\n" + script).c_str(), 0700);
  }

  // Returns USER:PASSWORD:TOKEN, "none", or the error.
  std::string Find(const std::string& config, const std::string& image) {
    const auto found =
        FindLogin(folder_.Write("config.json", config), *ImageReference::Parse(image));
    if (!found.ok()) return std::string(found.status().message());
    const std::optional<v1::Login>& login = *found;
    if (!login) return "none";
    return absl::StrCat(login->username(), ":", login->password(), ":", login->identity_token());
  }

  const std::string path_ = std::getenv("PATH");
  testing::ScratchFolder folder_;
};

TEST_F(Logins, ComeFromTheFileForTheirOwnRegistry) {
  const std::string config = R"({"auths": {"https://index.docker.io/v1/": {"auth": "YTpiOmM="},
      "r.test:5000": {"identitytoken": "t"}, "empty.test": {}}})";
  EXPECT_EQ(Find(config, "shop/web"), "a:b:c:");
  EXPECT_EQ(Find(config, "r.test:5000/web"), "::t");
  EXPECT_EQ(Find(config, "r.test/web"), "none");
  EXPECT_EQ(Find(config, "empty.test/web"), "none");
  EXPECT_EQ(Find("{}", "web"), "none");
}

TEST_F(Logins, ARegistrysOwnHelperBeatsTheDefaultOneAndTheFile) {
  Helper("own", R"(echo '{"Username": "<token>", "Secret": "t"}')");
  Helper(
      "all",
      R"sh(key=$(cat); [ "$key" != none.test ] || { echo credentials not found in native keychain; exit 1; }
      echo "{\"Username\": \"$key\", \"Secret\": \"s\"}")sh");
  const std::string config = R"({"credsStore": "all", "credHelpers": {"own.test": "own"},
      "auths": {"none.test": {"auth": "YTpi"}}})";
  EXPECT_EQ(Find(config, "own.test/web"), "::t");
  EXPECT_EQ(Find(config, "web"), "https://index.docker.io/v1/:s:");
  EXPECT_EQ(Find(config, "none.test/web"), "none");
}

TEST_F(Logins, AnErrorNamesTheFileAndHoldsNoSecret) {
  Helper("broken", R"(echo '{"Secret": "hunter2'; exit 1)");
  Helper("cut", R"(echo '{"Secret": "hunter2')");
  for (const char* config :
       {R"({"auths": {"r.test": {"password": "hunter2)",
        R"({"auths": {"r.test": {"auth": "hunter2"}}})", R"({"auths": {"r.test": "hunter2"}})",
        R"({"credsStore": "broken"})", R"({"credsStore": "cut"})", R"({"credsStore": "absent"})"}) {
    EXPECT_THAT(Find(config, "r.test/web"),
                ::testing::AllOf(HasSubstr("config.json: "), Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace uc
