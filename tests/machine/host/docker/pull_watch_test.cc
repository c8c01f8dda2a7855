#include "machine/host/docker/pull_watch.h"

#include <tuple>
#include <vector>

#include "absl/strings/substitute.h"
#include "machine/host/docker/errors.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(PullProgress, OnlyADownloadMustMakeProgress) {
  constexpr int kMayBeSilent = -1;
  // The lines come a second apart. Each has a layer, a status, a count of bytes, and the second
  // since which the pull then waits for the registry.
  const std::vector<std::tuple<std::string, std::string, int, int>> lines = {
      {"latest", "Pulling from app", 0, 1}, {"a", "Pulling fs layer", 0, 2},
      {"a", "Waiting", 0, kMayBeSilent},    {"a", "Downloading", 10, 4},
      {"a", "Downloading", 10, 4},          {"a", "Downloading", 20, 6},
      {"b", "Downloading", 10, 7},          {"a", "Extracting", 0, kMayBeSilent},
      {"a", "Pull complete", 0, 9},         {"b", "Download complete", 0, kMayBeSilent}};
  absl::Time now = absl::UnixEpoch();
  docker::PullProgress progress(now);
  EXPECT_EQ(progress.WaitingSince(), now);
  for (const auto& [id, status, bytes, since] : lines) {
    now += absl::Seconds(1);
    progress.Record(absl::Substitute(R"({"id":"$0","status":"$1","progressDetail":{"current":$2}})",
                                     id, status, bytes),
                    now);
    EXPECT_EQ(progress.WaitingSince(),
              since == kMayBeSilent ? absl::InfiniteFuture() : absl::FromUnixSeconds(since))
        << now;
  }
}

TEST(PullWatch, AStalledPullIsCancelledAndSaysWhy) {
  const docker::PullWatch watch(Cancellation::Never(), absl::Milliseconds(1));
  ASSERT_FALSE(watch.cancellation().Sleep(absl::Minutes(1)));
  EXPECT_THAT(watch.Explain(absl::CancelledError("cancelled")),
              StatusIs(absl::StatusCode::kUnknown, "no progress"));
  EXPECT_TRUE(docker::IsStalled(watch.Explain(absl::CancelledError("cancelled"))));
}

TEST(PullWatch, TheCallersCancellationIsNoStall) {
  Cancellation caller;
  const docker::PullWatch watch(caller);
  caller.Cancel();
  EXPECT_TRUE(watch.cancellation().cancelled());
  EXPECT_TRUE(absl::IsCancelled(watch.Explain(absl::CancelledError("cancelled"))));
}

}  // namespace
}  // namespace uc::testing
