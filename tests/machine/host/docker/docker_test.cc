#include "machine/host/docker/docker.h"

#include <random>

#include "machine/host/docker/wire.h"
#include "tests/base/http/fakes/scripted_server.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Code = absl::StatusCode;

std::string PingReply(const std::string& version) {
  return HttpReply(200, "OK", "Api-Version: " + version + "\r\n");
}

TEST(Wire, SpeaksTheNewestVersionThatBothKnow) {
  const std::map<std::string, std::string> cases = {
      {"1.41", "1.41"},    {"1.44", "1.44"},   {"1.52", "1.52"}, {"1.100", "1.52"},
      {"1.40", "refused"}, {"1.9", "refused"}, {"", "refused"},  {"1.x", "refused"}};
  for (const auto& [offered, chosen] : cases)
    EXPECT_EQ(docker::ChooseApiVersion(offered).value_or("refused"), chosen) << offered;
}

TEST(Wire, ReadsFieldsThatAreNullOrLeftOut) {
  ASSERT_OK_AND_ASSIGN(
      const docker::ContainerInfo created,
      docker::ParseContainer(
          R"({"Id":"c","State":{"Running":false,"StartedAt":"0001-01-01T00:00:00Z","Health":null},"Config":{"Healthcheck":{"Test":["NONE"]}}})"));
  EXPECT_FALSE(created.started_at || created.healthcheck || created.healthy || created.unhealthy);
  ASSERT_OK_AND_ASSIGN(
      const docker::ContainerInfo failing,
      docker::ParseContainer(
          R"({"State":{"Running":true,"StartedAt":"1970-01-01T00:00:01.5Z","Health":{"Status":"unhealthy"}},"Config":{"Healthcheck":{"Test":["CMD","x"]}}})"));
  EXPECT_TRUE(failing.running && failing.unhealthy);
  EXPECT_EQ(failing.started_at, absl::FromUnixMillis(1500));
  EXPECT_EQ(failing.healthcheck.value_or(v1::Healthcheck()).interval().seconds(), 30);
  for (const std::string fields :
       {R"("RepoDigests":null,"Created":"0001-01-01T00:00:00Z","Variant":"")",
        R"("RepoDigests":[],"Descriptor":{})"}) {
    ASSERT_OK_AND_ASSIGN(
        const auto image,
        docker::ParseImage(R"({"Id":"i","Os":"linux","Architecture":"amd64",)" + fields + "}"));
    EXPECT_EQ(image.ShortDebugString(), R"(id: "i" platform: "linux/amd64")");
  }
}

TEST(Wire, NeverQuotesAnAnswerThatItCannotRead) {
  const absl::Status status = docker::ParseContainer(R"({"Env":["TOKEN=hunter2)").status();
  EXPECT_THAT(status, StatusIs(Code::kInternal, "cannot be read"));
  EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
}

TEST(Wire, LinesAndFramesMayBeCutAnywhere) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const std::string text = "one\n\r\ntwo two\n3\n";
    std::vector<std::string> lines;
    const docker::Engine::ByteSink sink = docker::SplitLines([&](const std::string& line) {
      lines.push_back(line);
      return absl::OkStatus();
    });
    std::string frames;
    for (size_t at = 0; at < text.size();) {
      const std::string piece = text.substr(at, random() % 6);
      at += piece.size();
      ASSERT_OK(sink(piece));
      frames += std::string("\1\0\0\0\0\0\0", 7) + static_cast<char>(piece.size()) + piece;
    }
    EXPECT_THAT(lines, ElementsAre("one", "two two", "3"));
    EXPECT_EQ(docker::JoinFrames(frames), text);
    EXPECT_EQ(docker::JoinFrames(text), text) << "as from a terminal";
    std::string payloads;
    const docker::Engine::ByteSink unframe = docker::Unframe([&](absl::string_view payload) {
      payloads.append(payload.data(), payload.size());
      return absl::OkStatus();
    });
    for (size_t at = 0, size = 0; at < frames.size(); at += size) {
      size = random() % 12;
      ASSERT_OK(unframe(frames.substr(at, size)));
    }
    EXPECT_EQ(payloads, text);
    EXPECT_TRUE(text.starts_with(docker::JoinFrames(frames.substr(0, random() % frames.size()))));
  }
}

TEST(Docker, FindsAFailureInsideASuccessfulResponse) {
  for (const std::string body : {"{\"status\":\"a\"}\r\n{\"error\":\"denied\"}\r\n",
                                 R"({"errorDetail":{"message":"denied"}})"}) {
    const ScriptedServer server({PingReply("1.41"), HttpReply(200, body)});
    EXPECT_THAT(docker::ConnectToDocker(server.socket())
                    ->PullImage("app", "sha256:1", {}, Cancellation::Never()),
                StatusIs(Code::kUnknown, "denied"));
  }
}

TEST(Docker, AgreesOnAVersionOnceAndAgainAfterTheEngineHasBeenAway) {
  ScriptedServer server({PingReply("1.41"), HttpReply(304, ""), HttpReply(200, ""),
                         PingReply("1.60"), HttpReply(404, R"({"message":"No such container"})")});
  const std::unique_ptr<docker::Engine> engine = docker::ConnectToDocker(server.socket());
  EXPECT_OK(engine->StartContainer("a"));
  EXPECT_THAT(engine->WatchContainers("l", absl::UnixEpoch(), absl::Minutes(1), nullptr,
                                      Cancellation::Never()),
              StatusIs(Code::kUnavailable, "stopped"));
  EXPECT_THAT(engine->StopContainer("a", absl::Milliseconds(1500)),
              StatusIs(Code::kNotFound, "No such container"));
  EXPECT_THAT(server.Finish(), ElementsAre("GET /_ping", "POST /v1.41/containers/a/start",
                                           HasSubstr("/v1.41/events"), "GET /_ping",
                                           "POST /v1.52/containers/a/stop?t=2"));
  EXPECT_THAT(engine->Ping(), StatusIs(Code::kUnavailable, server.socket()));
}

}  // namespace
}  // namespace uc::testing
