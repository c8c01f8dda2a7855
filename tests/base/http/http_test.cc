#include "base/http/http.h"

#include "tests/base/http/fakes/scripted_server.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

TEST(SendHttp, AnyStatusIsAResponseAndOnlySuccessReachesTheSink) {
  ScriptedServer server({HttpReply(302, "moved", "Location: /b\r\n"), HttpReply(200, "data")});
  std::string received;
  const HttpRequest request = {.url = "http://test/a/../a",
                               .unix_socket = server.socket(),
                               .body_sink = [&](absl::string_view piece) {
                                 received += std::string(piece);
                                 return absl::DataLossError("no room");
                               }};
  ASSERT_OK_AND_ASSIGN(const HttpResponse moved, SendHttp(request));
  EXPECT_EQ(moved.status, 302);
  EXPECT_EQ(moved.body, "moved");
  EXPECT_EQ(moved.headers.at("location"), "/b");
  EXPECT_THAT(SendHttp(request).status(), StatusIs(Code::kDataLoss, "no room"));
  EXPECT_EQ(received, "data");
  EXPECT_THAT(server.Finish(), ::testing::ElementsAre("GET /a/../a", "GET /a/../a"));
}

TEST(SendHttp, SaysWhyThereIsNoResponse) {
  ScriptedServer server({"HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\ncut"});
  HttpRequest request = {.url = "http://test/", .unix_socket = server.socket()};
  EXPECT_THAT(SendHttp(request).status(), StatusIs(Code::kUnavailable, ""));
  request.timeout = absl::Milliseconds(1);
  EXPECT_THAT(SendHttp(request).status(), StatusIs(Code::kDeadlineExceeded, ""));
  Cancellation cancellation;
  cancellation.Cancel();
  request.cancellation = &cancellation;
  EXPECT_THAT(SendHttp(request).status(), StatusIs(Code::kCancelled, ""));
  request.headers = {"A: b\r\nC: d"};
  EXPECT_THAT(SendHttp(request).status(), StatusIs(Code::kInvalidArgument, "line break"));
}

TEST(UrlEncode, LeavesOnlyUnreservedAndKeptCharacters) {
  EXPECT_EQ(UrlEncode("a-._~/?&% \xff", "/"), "a-._~/%3F%26%25%20%FF");
}

}  // namespace
}  // namespace uc::testing
