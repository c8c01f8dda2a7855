#include "tools/uc-aws/watch/policy.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"
#include "tests/tools/uc-aws/watch/messages.h"

namespace uc::aws {
namespace {

using ::testing::HasSubstr;

const absl::Time kStart = absl::FromUnixSeconds(1'800'000'000);
const LifecycleAction kAction = {"web", "hook", "i-1", "token"};

absl::Time At(int seconds) { return kStart + absl::Seconds(seconds); }

Json With(Json json, const std::string& key, const Json& value) {
  json[key] = value;
  return json;
}

std::string Read(const std::string& body) {
  const absl::StatusOr<ParsedMessage> parsed = ParseMessage(body, kStart);
  if (!parsed.ok()) return absl::StrCat("error: ", parsed.status().message());
  std::string text = parsed->skipped;
  for (const Notice& notice : parsed->notices) {
    absl::StrAppend(&text, KindName(notice.kind), " ", notice.instance, " in ",
                    absl::FormatDuration(notice.due - kStart), notice.permanent ? " for good" : "");
  }
  return text;
}

const std::vector<std::pair<Json, std::string>>& Samples() {
  const std::string test = "autoscaling:TEST_NOTIFICATION";
  static const auto& samples = *new std::vector<std::pair<Json, std::string>>{
      {Direct(kAction), "termination i-1 in inf for good"},
      {Lifecycle(Direct(kAction), kStart), "termination i-1 in inf for good"},
      {With(Direct(kAction), "Destination", "WarmPool"), "termination i-1 in inf"},
      {Lifecycle(Direct(kAction, kLaunching), kStart), "launch i-1 in inf"},
      {Spot("i-1", "terminate", At(-20)), "spot interruption i-1 in 1m40s for good"},
      {Spot("i-1", "stop", kStart), "spot interruption i-1 in 2m"},
      {With(Spot("i-1", "stop", At(-20)), "time", "soon"), "spot interruption i-1 in 2m"},
      {Spot("i-1", "hibernate", kStart), "stop i-1 in 0"},
      {Rebalance("i-1", kStart), "rebalance recommendation i-1 in inf"},
      {State("i-1", "stopping", kStart), "stop i-1 in 0"},
      {State("i-1", "shutting-down", kStart), "shutdown i-1 in 0 for good"},
      {State("i-1", "terminated", kStart), "end of the instance i-1 in 0 for good"},
      {State("i-1", "pending", kStart), "an instance is pending"},
      {Health("i-1", "upcoming", At(7200), kStart), "scheduled change i-1 in 2h"},
      {Health("arn:instance/i-1", "closed", kStart, kStart), "end of a scheduled change i-1 in 0"},
      {Health("vol-2", "open", kStart, kStart), "a scheduled change that names no instance"},
      {With(Event("aws.health", "AWS Health Event",
                  {{"service", "EC2"}, {"eventTypeCategory", "scheduledChange"}}, kStart),
            "resources", Json::array({"i-1", 7})),
       "scheduled change i-1 in 0"},
      {Json{{"Event", test}}, "a test notification"},
      {Json{{"LifecycleTransition", test}}, "a test notification"},
      {Lifecycle({{"LifecycleTransition", test}}, kStart), "a test notification"},
      {Event("aws.s3", "Object\nCreated", Json::object(), kStart),
       "an event of aws.s3: Object Created"},
      {Json::object(), "error: source is missing or malformed"},
      {Rebalance("../i-1", kStart), "error: instance-id is missing or malformed"},
      {With(Direct(kAction), "LifecycleHookName", 7),
       "error: LifecycleHookName is missing or malformed"},
      {With(Direct(kAction), "LifecycleActionToken", std::string(256, 't')),
       "error: LifecycleActionToken is missing or malformed"},
  };
  return samples;
}

TEST(NoticeTest, ReadsEachMessageBareAndFromSns) {
  for (const auto& [message, expected] : Samples()) {
    EXPECT_EQ(Read(message.dump()), expected);
    EXPECT_EQ(Read(BySns(message).dump()), expected);
  }
  EXPECT_THAT(Read(std::string((1 << 20) + 1, ' ')), HasSubstr("over 1 MiB"));
  EXPECT_THAT(Read("{\"a\":" + std::string(200'000, '[') + std::string(200'000, ']') + "}"),
              HasSubstr("32 levels"));
}

TEST(NoticeTest, AnyDamagedMessageIsRefusedOrGivesNoticesThatARecordKeeps) {
  std::mt19937 random(1);
  const std::vector<Json> values = {nullptr,
                                    1,
                                    true,
                                    "",
                                    "i-2",
                                    "\n",
                                    Json::array(),
                                    Json::object(),
                                    "infinite-future",
                                    "99999999-01-01T00:00:00Z"};
  int notices = 0;
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    Json flat = Samples()[random() % Samples().size()].first.flatten();
    *std::next(flat.begin(), static_cast<int>(random() % flat.size())) = "@";
    std::string body = flat.unflatten().dump();
    body.replace(body.find("\"@\""), 3, values[random() % values.size()].dump());
    if (random() % 4 == 0) body[random() % body.size()] = static_cast<char>(random());
    const absl::StatusOr<ParsedMessage> parsed = ParseMessage(body, kStart);
    if (!parsed.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(parsed.status())) << body;
      ++refusals;
      continue;
    }
    ASSERT_NE(parsed->notices.empty(), parsed->skipped.empty()) << body;
    for (const Notice& notice : parsed->notices) {
      ++notices;
      ASSERT_THAT(notice.instance, ::testing::MatchesRegex("i-[-A-Za-z0-9]+")) << body;
      const Record record = WithNotice({}, notice, kStart);
      ASSERT_EQ(DecodeRecord(notice.instance, EncodeRecord(record)).value(), record) << body;
      ASSERT_EQ(WithNotice(record, notice, At(1)), record) << body;
    }
  }
  EXPECT_GT(std::min(notices, refusals), 200);
}

Record RecordOf(const std::vector<Json>& messages) {
  Record record;
  for (const Json& message : messages)
    record = WithNotice(record, ParseMessage(message.dump(), kStart)->notices.at(0), kStart);
  return record;
}

// Runs the policy at each of `times`, letting every step succeed. Returns the steps as text, with a
// bar after each time.
std::string TraceSteps(Record record, std::optional<Machine> machine,
                       const std::vector<int>& times) {
  std::string story;
  for (const int time : times) {
    for (int attempt = 0; attempt < 20; ++attempt) {
      const Step step =
          NextStep(record, machine ? &*machine : nullptr, absl::Seconds(time), Timing(), At(time));
      using enum Step::Kind;
      if (step.kind == kWait) break;
      absl::StrAppend(&story, std::array{"", "cordon", "drain", "", "uncordon", "remove",
                                         "close"}[static_cast<size_t>(step.kind)]);
      if (step.kind == kComplete) story += step.text;
      if (step.kind == kDrain) {
        absl::StrAppend(&story, step.move_volumes ? "+volumes:" : ":",
                        absl::FormatDuration(step.timeout));
      }
      story += " ";
      if (step.kind == kCordon && !step.text.empty()) machine->cordon = step.text;
      if (step.kind == kUncordon) machine->cordon.reset();
      if (step.kind == kRemove) machine.reset();
      record = AfterStep(record, step, At(time));
    }
    story += "| ";
  }
  return story + (record.Closed() ? "closed" : "open");
}

TEST(PolicyTest, TakesTheExpectedStepsForEachNotice) {
  const Machine up = {.instance = "i-1", .up = true, .ready = true};
  const Machine joining = {.instance = "i-1", .up = true};
  const Machine down = {.instance = "i-1"};
  const Machine cordoned_by_hand = {.instance = "i-1", .up = true, .cordon = "a new disk"};
  const Json launch = Direct({"web", "other", "i-1", "first"}, kLaunching);
  const Json stopping = State("i-1", "stopping", kStart);
  const struct {
    std::vector<Json> messages;
    std::optional<Machine> machine;
    std::vector<int> times;
    std::string story;
  } cases[] = {
      {{Direct(kAction)}, up, {0, 9, 10, 9999}, "cordon drain+volumes:48h | | CONTINUE | | open"},
      {{Direct(kAction)},
       down,
       {0, 29, 30},
       "cordon drain+volumes:48h | CONTINUE | remove close | closed"},
      {{Direct(kAction)}, {}, {0}, "CONTINUE close | closed"},
      {{With(Direct(kAction), "Destination", "WarmPool")},
       down,
       {0, 9999},
       "cordon drain+volumes:48h | CONTINUE | open"},
      {{Direct(kAction), State("i-1", "terminated", kStart)},
       down,
       {0},
       "close cordon drain:30s remove close | closed"},
      {{State("i-1", "terminated", kStart)}, up, {0, 9999}, "cordon drain:30s | | open"},
      {{Spot("i-1", "terminate", At(-20))},
       down,
       {0, 99, 100},
       "cordon drain+volumes:1m40s | | remove close | closed"},
      {{Spot("i-1", "terminate", At(-999))}, up, {0}, "cordon drain+volumes:30s | open"},
      {{Rebalance("i-1", kStart)},
       up,
       {0, 1799, 1800},
       "cordon drain+volumes:48h | | uncordon | closed"},
      {{Rebalance("i-1", kStart)},
       cordoned_by_hand,
       {0, 1800},
       "cordon drain+volumes:48h | close | closed"},
      {{Rebalance("i-1", kStart), Spot("i-1", "terminate", kStart)},
       up,
       {0, 1800},
       "cordon drain+volumes:2m | close | open"},
      {{stopping}, down, {0, 9999}, "cordon drain:30s | | open"},
      {{stopping}, up, {0, 1800}, "cordon drain:30s | uncordon | closed"},
      {{State("i-1", "running", At(5)), stopping}, up, {0}, "close | closed"},
      {{stopping, State("i-1", "running", At(-5))}, up, {0}, "cordon drain:30s | open"},
      {{Health("i-1", "upcoming", At(3600), kStart)},
       up,
       {0, 5399, 5400},
       "cordon drain+volumes:1h | | uncordon | closed"},
      {{Health("i-1", "upcoming", At(9000), At(-1)), Health("i-1", "upcoming", At(60), kStart)},
       up,
       {0, 1860},
       "cordon drain+volumes:1m | uncordon | closed"},
      {{Health("i-1", "upcoming", At(60), At(-1)), Health("i-1", "closed", At(60), kStart)},
       up,
       {0},
       "close | closed"},
      {{launch}, up, {0}, "CONTINUE | closed"},
      {{launch}, joining, {0, 899, 900}, "| | ABANDON | closed"},
      {{launch, Direct(kAction)}, {}, {0}, "CONTINUE ABANDON close | closed"},
  };
  for (const auto& one : cases)
    EXPECT_EQ(TraceSteps(RecordOf(one.messages), one.machine, one.times), one.story)
        << one.messages[0];
}

TEST(PolicyTest, AFloodOfNoticesNeitherOutgrowsANoteNorDropsAnAction) {
  std::vector<Json> messages = {Direct(kAction)};
  for (int i = 0; i < 200; ++i) messages.push_back(Rebalance("i-1", At(i)));
  const Record record = RecordOf(messages);
  EXPECT_TRUE(record.Pending());
  EXPECT_LT(EncodeRecord(record).size(), 32 << 10);
}

}  // namespace
}  // namespace uc::aws
