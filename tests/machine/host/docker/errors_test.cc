#include "machine/host/docker/errors.h"

#include "machine/host/docker/wire.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(IsDiskFull, HoldsForAResponseOrALineOfProgressThatSaysSo) {
  EXPECT_TRUE(docker::IsDiskFull(
      docker::ToError(500, R"({"message": "write x: No space left on device"})")));
  EXPECT_TRUE(docker::IsDiskFull(docker::CheckProgress(R"({"error": "no space left on device"})")));
  EXPECT_FALSE(docker::IsDiskFull(docker::ToError(500, R"({"message": "manifest unknown"})")));
}

}  // namespace
}  // namespace uc::testing
