#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/utf8.h"
#include "google/protobuf/text_format.h"
#include "tests/base/fakes/testing.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/output/progress_board.h"
#include "tools/uc/output/progress_view.h"
#include "tools/uc/output/text.h"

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

v1::StepProgress Progress(int step, const std::string& state, const std::string& more = "") {
  return FromText<v1::StepProgress>(
      absl::StrCat("step: ", step, " state: STATE_", state, " ", more));
}

constexpr char kSteps[] = R"(
    steps { kind: KIND_FETCH_IMAGE machine: "m1" image: "app:2@sha256:22" }
    steps { kind: KIND_START machine: "m1" replica { service: "web" slot: 1 revision: 7 } }
    steps { kind: KIND_STOP machine: "m1" replica { service: "web" slot: 1 revision: 6 } }
    steps { kind: KIND_START machine: "m2" replica { service: "web" slot: 2 revision: 7 } }
    steps { kind: KIND_COMMIT })";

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
    ASSERT_TRUE(IsValidUtf8(shown));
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
                                 reason: "new image" stop_first: true }
               replica_changes { action: ACTION_RUN machine: "m3" } }
    services { service: "zap" action: ACTION_UNCHANGED mode: MODE_JOB image: "z:1@c"
               replica_changes { action: ACTION_RUN slot: 1 machine: "m1" reason: "web awaits it" } }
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
    ~ replace worker/2 on m3, stopping it first  (new image)
    > run the pre-deploy hook of worker on m3
~ zap  (job)
      image: z:1@c
    > run zap on m1  (web awaits it)

Warning: worker: it stops first

Revision 7: 1 to create, 2 to update, 1 to remove, 1 unchanged; 2 jobs to run; 1 replica to stop first.
)");
}

TEST(ProgressBoard, LogsEachPieceOfNewsOnce) {
  ProgressBoard board(FromText<v1::Leg>(kSteps), {});
  const v1::StepProgress copied =
      Progress(0, "DONE", "detail: 'copied from m2' took { seconds: 2 }");
  EXPECT_EQ(board.Apply(copied), "app:2: present on m1 after 2.0s: copied from m2");
  EXPECT_EQ(board.Apply(copied), std::nullopt);
  EXPECT_EQ(board.Apply(Progress(2, "DONE")), "web/1: stopped revision 6 on m1");
  EXPECT_EQ(board.Apply(Progress(99, "DONE")), std::nullopt);
}

TEST(ProgressBoard, HasARowForEachImageAndReplicaAndFitsTheScreen) {
  ProgressBoard board(FromText<v1::Leg>(kSteps), {});
  board.Apply(Progress(0, "DONE"));
  board.Apply(Progress(1, "RUNNING"));
  EXPECT_THAT(board.Draw(7, {}, 0),
              ElementsAre("Rolling out revision 7  1/3", "✓ app:2  present on m1",
                          "⠋ web/1  starting on m1", "· web/2  waiting"));
  board.Apply(Progress(3, "FAILED", "detail: 'the health check exited 1'"));
  EXPECT_THAT(
      board.Draw(7, {.columns = 45, .rows = 3}, 0),
      ElementsAre(HasSubstr("2 not shown"), "✗ web/2  starting on m2 failed: the health …"));
  for (size_t size = 0; size < 30; ++size) {
    const std::vector<std::string> lines = board.Draw(7, {.columns = size, .rows = size}, 0);
    EXPECT_LT(lines.size(), std::max<size_t>(size, 2));
    for (const std::string& line : lines) EXPECT_LT(Width(line), std::max<size_t>(size, 1));
  }
}

void Show(ProgressView& view, const std::vector<std::string>& events) {
  for (const std::string& event : events) view.Show(FromText<v1::DeployEvent>(event));
}

TEST(ProgressView, LogsJobsWaitsAndTheUndo) {
  std::stringstream stream;
  const Console console = {.in = stream, .out = stream, .err = stream};
  ProgressView view(console, {}, /*live=*/false);
  Show(view, {R"(leg {
      steps { kind: KIND_RUN_JOB machine: "m1" replica { service: "web" role: ROLE_HOOK } }
      steps { kind: KIND_WAIT duration { seconds: 5 } reason: "between groups" }
      steps { kind: KIND_START on_failure: ON_FAILURE_CONTINUE replica { service: "a" slot: 1 } } })",
              "started { revision: 7 }", "progress { step: 0 state: STATE_RUNNING }",
              R"(job_output { step: 0 text: "one\033]0;title\a\r\n\n" })",
              "progress { step: 1 state: STATE_RUNNING }",
              "progress { step: 2 state: STATE_FAILED output: 'boom' }",
              "progress { step: 1 state: STATE_DROPPED }",
              R"(leg { first_step: 3 undo: true cause: "it was cancelled"
         steps { kind: KIND_CHECK machine: "m2" replica { service: "web" slot: 1 revision: 6 } } })",
              "job_output { step: 0 text: 'late' }", "progress { step: 0 state: STATE_DONE }",
              "progress { step: 3 state: STATE_DONE }"});
  EXPECT_EQ(stream.str(),
            "Rolling out revision 7\n"
            "web/hook: running on m1\n"
            "web/hook | one\\x1b]0;title\\x07\n"
            "web/hook | \n"
            "delay: waiting 5s: between groups\n"
            "a/1: starting failed\n"
            "a/1 | boom\n"
            "delay: gave up waiting 5s: between groups\n"
            "\n"
            "Undoing revision 7: it was cancelled\n"
            "web/hook | late\n"
            "web/1: still ready at revision 6 on m2\n");
}

TEST(ProgressView, RedrawsInPlaceBelowWhatItInterjects) {
  std::stringstream stream;
  const Console console = {.in = stream, .out = stream, .err = stream};
  {
    ProgressView view(console, {}, /*live=*/true);
    Show(view, {absl::StrCat("leg {", kSteps, "}"), "started { revision: 7 }"});
    view.PrintAbove("first\n");
    view.PrintAbove("second\n");
    Show(view, {"progress { step: 3 state: STATE_DONE }"});
  }
  EXPECT_THAT(stream.str(), HasSubstr("\r\x1b[4A\x1b[Jsecond\n"));
  EXPECT_THAT(stream.str(), EndsWith("✓ web/2  ready on m2\x1b[K\n\x1b[J"));
}

}  // namespace
}  // namespace uc::cli
