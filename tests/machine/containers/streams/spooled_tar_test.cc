#include "machine/containers/streams/spooled_tar.h"

#include <filesystem>

#include "base/subprocess.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

class Spooling : public ::testing::Test {
 protected:
  std::string Tar(const std::string& script) const {
    return RunChecked({"sh", "-ec", "cd \"$0\"; " + script, files_.path()}).value();
  }

  // Spools from a source that gives `bytes`, and then ends with the status `end`.
  absl::StatusOr<streams::SpooledTar> Receive(std::string bytes,
                                              const absl::Status& end = {}) const {
    const auto source = [&]() -> absl::StatusOr<std::string> {
      if (bytes.empty()) UC_RETURN_IF_ERROR(end);
      return std::exchange(bytes, "");
    };
    return streams::SpooledTar::Receive(source, {spool_.path(), spool_.path()});
  }

  const ScratchFolder files_;
  const ScratchFolder spool_;
};

TEST_F(Spooling, PassesOnAWholeTarAndNoPartOfOne) {
  for (const char* script : {"seq 90000 >a; tar -c a", "tar -cz a"}) {
    const std::string tar = Tar(script);
    ASSERT_OK_AND_ASSIGN(streams::SpooledTar spooled, Receive(tar));
    std::string passed;
    for (std::string piece; !(piece = spooled.Next().value()).empty();) passed += piece;
    EXPECT_TRUE(passed == tar);
    EXPECT_TRUE(std::filesystem::is_empty(spool_.path()));

    const std::string half = tar.substr(0, tar.size() / 2);
    EXPECT_THAT(Receive(half).status(), StatusIs(absl::StatusCode::kInvalidArgument, "cut short"));
    EXPECT_THAT(Receive(half, absl::CancelledError("hung up")).status(),
                StatusIs(absl::StatusCode::kCancelled, "hung up"));
  }
}

TEST_F(Spooling, RefusesContentThatWouldNotFit) {
  EXPECT_THAT(Receive(Tar("truncate -s 15T holes; tar -cS holes")).status(),
              StatusIs(absl::StatusCode::kResourceExhausted, "not enough disk space"));
}

}  // namespace
}  // namespace uc::testing
