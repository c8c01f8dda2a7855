#include "client/events.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"
#include "tests/client/fakes/scripted_daemon.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using testing::StatusIs;
using Texts = std::vector<std::string>;

TEST(ParseEventStart, ReadsEveryForm) {
  const std::pair<const char*, const char*> cases[] = {
      {"c1Ab-_9", R"(cursor: "c1Ab-_9")"},
      {"1h30m", "age { seconds: 5400 }"},
      {"0s", "age { }"},
      {"2d", "age { seconds: 172800 }"},
      {"0", "time { }"},
      {"1772366400.5", "time { seconds: 1772366400 nanos: 500000000 }"},
      {"2026-03-01T12:00:00Z", "time { seconds: 1772366400 }"},
      {"2026-03-01T14:00:00.25+02:00", "time { seconds: 1772366400 nanos: 250000000 }"},
      {"2026-03-01 13:00", "time { seconds: 1772366400 }"},
      {"2026-03-01", "time { seconds: 1772319600 }"},
  };
  for (const auto& [text, start] : cases) {
    ASSERT_OK_AND_ASSIGN(const auto read, ParseEventStart(text, absl::FixedTimeZone(3600)));
    EXPECT_EQ(read.ShortDebugString(), start);
  }
  for (const char* text : {"yesterday", "-5m", "inf", "infinite-past", "d", ".", "1.2.3", "10x",
                           "2026-13-01", "2026-03-01T", "99999999999999999999", "c1 2"}) {
    EXPECT_THAT(ParseEventStart(text, absl::UTCTimeZone()),
                StatusIs(absl::StatusCode::kInvalidArgument, "is not a cursor, or a time"))
        << text;
  }
}

TEST(ParseEventStart, GivesOnlyTimesThatProtobufHas) {
  const Texts pieces = {"2026", "99999999", "-", "03", ".", "d", "h", "T", ":", "Z", " ", "c"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text;
    for (size_t count = random() % 7; count > 0; --count) text += pieces[random() % pieces.size()];
    const v1::EventStart start =
        ParseEventStart(text, absl::UTCTimeZone()).value_or(v1::EventStart());
    ASSERT_GE(start.age().seconds(), 0) << text;
    ASSERT_LE(std::max(start.age().seconds(), start.time().seconds()), 253402300799) << text;
  }
}

class EventsTest : public ::testing::Test {
 protected:
  // Each call sends one event, if it has an id, and then ends with the status.
  void Script(const std::vector<std::pair<std::string, absl::Status>>& calls) {
    for (const auto& [id, status] : calls) {
      const std::string batch = absl::StrCat("events { id: '", id, "' } cursor: 'after ", id, "'");
      daemon_.Once("ReadEvents", testing::Reply::Error(status, Texts(id.empty() ? 0 : 1, batch)));
    }
  }

  Texts Cursors() {
    Texts cursors;
    for (const auto& request : daemon_.Requests<v1::ReadEventsRequest>("ReadEvents"))
      cursors.push_back(request.since().cursor());
    return cursors;
  }

  absl::Status Read(bool follow) {
    Client client({.connections = {daemon_.connection()}});
    v1::ReadEventsRequest request;
    request.set_follow(follow);
    const auto take = [this](const v1::Event& event) {
      ids_.push_back(event.id());
      return event.id() == "last" ? absl::UnavailableError("enough") : absl::OkStatus();
    };
    return uc::Events(client).Read(request, {take, [this](const absl::Status&) { ++outages_; }});
  }

  const testing::ScratchFolder folder_;
  testing::ScriptedDaemon daemon_{folder_.path() + "/uc.sock"};
  const absl::Status down_ = absl::UnavailableError("down");
  Texts ids_;
  int outages_ = 0;
};

TEST_F(EventsTest, AFollowerGoesOnFromItsCursorWhateverEndsTheCall) {
  Script({{"1", absl::CancelledError("")},
          {"", down_},
          {"", absl::FailedPreconditionError("in no cluster")},
          {"", down_},
          {"last", down_}});
  EXPECT_THAT(Read(/*follow=*/true), StatusIs(absl::StatusCode::kUnavailable, "enough"));
  EXPECT_THAT(ids_, ElementsAre("1", "last"));
  EXPECT_THAT(Cursors(), ElementsAre("", "after 1", "after 1", "after 1", "after 1"));
  EXPECT_EQ(outages_, 1);
}

TEST_F(EventsTest, AListThatIsCutOffIsAnError) {
  Script({{"1", down_}, {"2", down_}});
  EXPECT_THAT(Read(/*follow=*/false), StatusIs(absl::StatusCode::kUnavailable, "down"));
  EXPECT_THAT(Cursors(), ElementsAre("", "after 1"));
}

TEST_F(EventsTest, ARefusedRequestIsNotRepeated) {
  Script({{"", absl::InvalidArgumentError("bad cursor")}});
  EXPECT_THAT(Read(/*follow=*/true), StatusIs(absl::StatusCode::kInvalidArgument, "bad cursor"));
}

}  // namespace
}  // namespace uc
