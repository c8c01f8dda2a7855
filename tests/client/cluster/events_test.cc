#include "client/events.h"

#include <deque>
#include <random>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/rpc/rpc.h"
#include "tests/base/fakes/testing.h"
#include "uc/v1/event.grpc.pb.h"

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

// Each call sends one event, if it has an id, and then ends with the status.
class EventsTest : public ::testing::Test, public v1::Events::Service {
 protected:
  EventsTest() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + socket_, grpc::InsecureServerCredentials());
    server_ = builder.RegisterService(this).BuildAndStart();
  }

  // Before any destructor, for a call may still be under way.
  void TearDown() override { server_->Shutdown(); }

  grpc::Status ReadEvents(grpc::ServerContext*, const v1::ReadEventsRequest* request,
                          grpc::ServerWriter<v1::EventBatch>* writer) override {
    cursors_.push_back(request->since().cursor());
    const auto [id, status] = script_.front();
    script_.pop_front();
    v1::EventBatch batch;
    batch.add_events()->set_id(id);
    batch.set_cursor("after " + id);
    if (!id.empty()) writer->Write(batch);
    return ToGrpc(status);
  }

  absl::Status Read(bool follow) {
    Client client({.connections = {{.unix_socket = socket_}}});
    v1::ReadEventsRequest request;
    request.set_follow(follow);
    const auto take = [this](const v1::Event& event) {
      ids_.push_back(event.id());
      return event.id() == "last" ? absl::UnavailableError("enough") : absl::OkStatus();
    };
    return uc::Events(client).Read(request, {take, [this](const absl::Status&) { ++outages_; }});
  }

  const testing::ScratchFolder folder_;
  const std::string socket_ = folder_.path() + "/uc.sock";
  const absl::Status down_ = absl::UnavailableError("down");
  std::deque<std::pair<std::string, absl::Status>> script_;
  Texts cursors_;
  Texts ids_;
  int outages_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(EventsTest, AFollowerGoesOnFromItsCursorWhateverEndsTheCall) {
  script_ = {{"1", absl::CancelledError("")},
             {"", down_},
             {"", absl::FailedPreconditionError("in no cluster")},
             {"", down_},
             {"last", down_}};
  EXPECT_THAT(Read(/*follow=*/true), StatusIs(absl::StatusCode::kUnavailable, "enough"));
  EXPECT_THAT(ids_, ElementsAre("1", "last"));
  EXPECT_THAT(cursors_, ElementsAre("", "after 1", "after 1", "after 1", "after 1"));
  EXPECT_EQ(outages_, 1);
}

TEST_F(EventsTest, AListThatIsCutOffIsAnError) {
  script_ = {{"1", down_}, {"2", down_}};
  EXPECT_THAT(Read(/*follow=*/false), StatusIs(absl::StatusCode::kUnavailable, "down"));
  EXPECT_THAT(cursors_, ElementsAre("", "after 1"));
}

TEST_F(EventsTest, ARefusedRequestIsNotRepeated) {
  script_ = {{"", absl::InvalidArgumentError("bad cursor")}};
  EXPECT_THAT(Read(/*follow=*/true), StatusIs(absl::StatusCode::kInvalidArgument, "bad cursor"));
}

}  // namespace
}  // namespace uc
