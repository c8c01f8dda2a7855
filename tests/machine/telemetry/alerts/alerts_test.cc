#include "absl/strings/str_cat.h"
#include "machine/telemetry/alerts/error_history.h"
#include "machine/telemetry/alerts/problem_tracker.h"
#include "machine/telemetry/webhooks/posts.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"

namespace uc::alerts {
namespace {

using ::testing::HasSubstr;

class TrackerTest : public ::testing::Test {
 protected:
  TrackerTest() { report_.mutable_machines()->set_quorum(true); }

  // Shows the report each 15 s for that long, and returns the kinds of the open problems.
  std::string After(int seconds) {
    for (; seconds > 0; seconds -= 15) {
      *report_.mutable_time() = ToProto(now_ += absl::Seconds(15));
      open_ = tracker_.Update(open_, report_);
    }
    std::string kinds;
    for (const v1::Problem& problem : open_.problems())
      absl::StrAppend(&kinds, problem.kind(), " ");
    return kinds;
  }

  void SetFreeSpace(std::optional<int64_t> gigabytes) {
    report_.clear_disks();
    v1::MachineReply& reply = *report_.add_disks();
    reply.set_machine("m1");
    if (!gigabytes) return;
    v1::Disk& disk = *reply.mutable_payload()->mutable_inspect_disks()->add_disks();
    disk.set_total_bytes(100'000'000'000);
    disk.set_reserve_bytes(1'000'000'000);
    disk.set_free_bytes(*gigabytes * 1'000'000'000);
  }

  ProblemTracker tracker_;
  v1::ClusterReport report_;
  v1::ProblemList open_;
  absl::Time now_;
};

TEST_F(TrackerTest, NeitherAMomentsFaultNorAMomentsCalmCounts) {
  for (int round = 0; round < 5; ++round) {
    SetFreeSpace(3);
    EXPECT_EQ(After(30), "");
    SetFreeSpace(50);
    EXPECT_EQ(After(15), "");
  }
  for (int round = 0; round < 5; ++round) {
    SetFreeSpace(3);
    EXPECT_EQ(After(45), "disk_low ");
    SetFreeSpace(50);
    EXPECT_EQ(After(60), "disk_low ");
  }
  EXPECT_EQ(After(15), "");
}

TEST_F(TrackerTest, AProblemDoesNotEndByGettingWorseOrOutOfSight) {
  SetFreeSpace(3);
  After(45);
  SetFreeSpace(0);
  EXPECT_EQ(After(300), "disk_low disk_full ");
  SetFreeSpace(std::nullopt);
  tracker_ = {};
  EXPECT_EQ(After(300), "disk_low disk_full ");
}

TEST_F(TrackerTest, AFailedRunIsAProblemAtOnce) {
  v1::TaskInfo& task = *report_.add_tasks();
  task.mutable_name()->set_kind(v1::TaskName::KIND_BACKUP);
  task.mutable_failed();
  EXPECT_EQ(After(15), "backup_failed ");
}

TEST_F(TrackerTest, ErrorsAreAProblemIfTheyAreManyOrHaveRisen) {
  ErrorHistory history;
  std::vector<v1::MeasureUsageResponse::Traffic> counters(1);
  const auto serve = [&](int minutes, uint64_t errors_in_1000) {
    std::string kinds;
    for (; minutes > 0; --minutes) {
      (*counters[0].mutable_responses())[2] += 1000 - errors_in_1000;
      (*counters[0].mutable_responses())[5] += errors_in_1000;
      *report_.mutable_errors() = history.Count(counters, now_).services();
      kinds = After(60);
    }
    return kinds;
  };
  EXPECT_EQ(serve(60, 20), "");
  EXPECT_EQ(serve(70, 1), "");
  EXPECT_EQ(serve(5, 20), "http_errors ");
  EXPECT_EQ(serve(120, 100), "http_errors ");
  EXPECT_EQ(serve(8, 0), "");
}

TEST(ChatMessages, AContainersTextMentionsNobodyAndStaysOutOfTheHeaders) {
  v1::Event event;
  event.set_status(v1::Event::STATUS_BEGAN);
  event.mutable_problem()->set_message("<!channel> @everyone\r\nX: y" + std::string(5000, 'z'));
  event.mutable_problem()->set_command("uc logs web");
  const auto request = [&](v1::WebhookStyle style) {
    v1::AddWebhookRequest webhook;
    webhook.set_style(style);
    return webhooks::MakeRequest(webhook, event, {}, absl::UnixEpoch());
  };
  EXPECT_THAT(request(v1::WEBHOOK_STYLE_SLACK).body, HasSubstr("&lt;!channel&gt;"));
  const std::string discord = request(v1::WEBHOOK_STYLE_DISCORD).body;
  EXPECT_THAT(discord, HasSubstr(R"("allowed_mentions":{"parse":[]})"));
  EXPECT_THAT(discord, HasSubstr("uc logs web"));
  EXPECT_LT(discord.size(), 2000);
  EXPECT_THAT(request(v1::WEBHOOK_STYLE_NTFY).headers,
              ::testing::Each(::testing::Not(HasSubstr("X: y"))));
}

}  // namespace
}  // namespace uc::alerts
