#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/runes.h"
#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"
#include "tools/uc/plan_view.h"
#include "tools/uc/progress_board.h"
#include "tools/uc/progress_view.h"
#include "tools/uc/text.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

v1::DeployEvent Progress(int step, const std::string& state, const std::string& more = "") {
  return FromText<v1::DeployEvent>(
      absl::StrCat("progress { step: ", step, " state: STATE_", state, " ", more, "}"));
}

v1::Plan Rollout() {
  return FromText<v1::Plan>(R"(
    revision: 7
    steps { kind: KIND_FETCH_IMAGE machine: "m1" image: "app:2@sha256:22" }
    steps { kind: KIND_START machine: "m1" replica { service: "web" slot: 1 revision: 7 } }
    steps { kind: KIND_STOP machine: "m1" replica { service: "web" slot: 1 revision: 6 } }
    steps { kind: KIND_START machine: "m2" replica { service: "web" slot: 2 revision: 7 } }
    steps { kind: KIND_COMMIT })");
}

TEST(Text, CannotDriveTheTerminal) {
  EXPECT_EQ(Printable("\x1b[1;31mred\x1b[0m é\x1b[2J\r\xc2\x9b\xff"),
            "red é\\x1b[2J\\x0d\\xc2\\x9b\\xff");
  EXPECT_EQ(PrintableLines("a\r\nb\n", "> "), "> a\n> b\n");

  const std::vector<std::string> pieces = {"\x1b", "[", "m", "3", "\xc2", "\x9b", "\n", "界", "\a"};
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string text;
    for (int n = 0; n < 8; ++n) text += pieces[random() % pieces.size()];
    const size_t columns = random() % 12;
    const std::string shown = Truncate(Printable(text), columns);
    ASSERT_TRUE(HasOnlyRunes(shown));
    ASSERT_EQ(shown.find_first_of("\x1b\n\a"), std::string::npos);
    ASSERT_FALSE(absl::StrContains(shown, "\xc2\x9b"));
    ASSERT_LE(Width(shown), columns);
  }
}

TEST(Text, ShortensDigestsOnlyForATerminal) {
  const std::string image = "app@sha256:" + std::string(64, 'a');
  EXPECT_EQ(Style().Show(image), image);
  EXPECT_EQ(Style{.short_digests = true}.Show(image + "!"), "app@sha256:aaaaaaaaaaaa!");
}

TEST(PlanView, ShowsEachKindOfChange) {
  const auto plan = FromText<v1::Plan>(R"plan(
    project: "shop" revision: 7 steps {}
    services { service: "db" action: ACTION_UNCHANGED }
    services { service: "old" action: ACTION_REMOVE
               replica_changes { action: ACTION_REMOVE slot: 1 machine: "m2" } }
    services { service: "web" action: ACTION_CREATE image: "web:1@d" mode: MODE_GLOBAL
               ports { protocol: PROTOCOL_HTTP hostname: "web.lab.test" container_port: 80 }
               replica_changes { action: ACTION_ADD slot: 1 machine: "m1" } }
    services { service: "worker" action: ACTION_UPDATE replicas: 2
               fields { field: "image" before: "w:1@a" after: "w:2@b" }
               fields { field: "environment.KEY" after: "(hidden)" }
               replica_changes { action: ACTION_REPLACE slot: 2 machine: "m3"
                                 reason: "new image" } }
    notices { level: LEVEL_WARNING service: "worker" message: "it stops first" })plan");
  EXPECT_EQ(FormatPlan(plan, "prod", {}), R"(Plan for shop on prod

  db  (unchanged)
- old
    - remove old/1 on m2
+ web  (one replica on each machine)
    + image: web:1@d
    + port: web.lab.test:80/http
    + add web/1 on m1
~ worker  (2 replicas)
    ~ image: w:1@a → w:2@b
    + environment.KEY: (hidden)
    ~ replace worker/2 on m3  (new image)

Warning: worker: it stops first

Revision 7: 1 to create, 1 to update, 1 to remove, 1 unchanged.
)");
}

TEST(ProgressBoard, LogsEachPieceOfNewsOnce) {
  const v1::Plan plan = Rollout();
  ProgressBoard board(plan, {});
  const v1::DeployEvent copied =
      Progress(0, "DONE", "detail: 'copied from m2' took { seconds: 2 }");
  EXPECT_EQ(board.Apply(copied), "app:2: present on m1 after 2.0s: copied from m2");
  EXPECT_EQ(board.Apply(copied), std::nullopt);
  EXPECT_EQ(board.Apply(Progress(2, "DONE")), "web/1: stopped revision 6 on m1");
  EXPECT_EQ(board.Apply(Progress(99, "DONE")), std::nullopt);
}

TEST(ProgressBoard, HasARowForEachImageAndReplicaAndFitsTheScreen) {
  const v1::Plan plan = Rollout();
  ProgressBoard board(plan, {});
  board.Apply(FromText<v1::DeployEvent>("started { revision: 7 }"));
  board.Apply(Progress(0, "DONE"));
  board.Apply(Progress(1, "RUNNING"));
  EXPECT_THAT(board.Draw({}, 0),
              ElementsAre("Rolling out revision 7  1/3", "✓ app:2  present on m1",
                          "⠋ web/1  starting on m1", "· web/2  waiting"));
  board.Apply(Progress(3, "FAILED", "detail: 'the health check exited 1'"));
  EXPECT_THAT(
      board.Draw({.columns = 45, .rows = 3}, 0),
      ElementsAre(HasSubstr("2 not shown"), "✗ web/2  starting on m2 failed: the health …"));
  for (size_t size = 0; size < 30; ++size) {
    const std::vector<std::string> lines = board.Draw({.columns = size, .rows = size}, 0);
    EXPECT_LT(lines.size(), std::max<size_t>(size, 2));
    for (const std::string& line : lines) EXPECT_LT(Width(line), std::max<size_t>(size, 1));
  }
}

TEST(ProgressView, RedrawsInPlaceBelowWhatItInterjects) {
  std::stringstream stream;
  const Console console = {.in = stream, .out = stream, .err = stream};
  const v1::Plan plan = Rollout();
  {
    ProgressView view(plan, console, {}, /*live=*/true);
    view.Show(Progress(0, "DONE"));
    view.Interject("first\n");
    view.Interject("second\n");
    view.Show(Progress(3, "DONE"));
  }
  EXPECT_THAT(stream.str(), HasSubstr("\r\x1b[4A\x1b[Jsecond\n"));
  EXPECT_THAT(stream.str(), EndsWith("✓ web/2  ready on m2\x1b[K\n\x1b[J"));
}

}  // namespace
}  // namespace uc::cli
