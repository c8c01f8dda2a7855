#include "machine/containers/streams/container_log.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "tests/machine/containers/streams/log_engine.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::LogTime;
using testing::StatusIs;

class OneLog : public ::testing::Test {
 protected:
  // Begins a new reading with the request's tail, and returns its lines.
  std::vector<std::string> Begin() {
    log_.emplace(engine_, request_, "web");
    EXPECT_OK(log_->FindStart(engine_.terminal, Cancellation::Never()));
    return More();
  }

  std::vector<std::string> More() {
    std::vector<std::string> texts;
    const auto keep = [&](const v1::LogLine& line) {
      texts.push_back(line.text() + (line.partial() ? "+" : ""));
      return absl::OkStatus();
    };
    EXPECT_OK(log_->Read(engine_.terminal, false, keep, Cancellation::Never()));
    return texts;
  }

  void WriteNumbers(int count) {
    for (int i = 1; i <= count; ++i) engine_.Write("web", i, absl::StrCat(i, "\n"), i % 3 == 0);
  }

  testing::LogEngine engine_;
  v1::ReadLogsRequest request_;
  std::optional<streams::ContainerLog> log_;
};

TEST_F(OneLog, TheTailCountsLinesAndNotRecords) {
  const std::string long_line(900 << 10, 'x');
  WriteNumbers(5);
  engine_.Write("web", 6, long_line + "\n");
  engine_.Write("web", 7, "last\n");
  request_.set_tail(3);
  EXPECT_TRUE(Begin() == std::vector<std::string>({"5", long_line, "last"}));
}

TEST_F(OneLog, TheTailIsOfTheLinesBetweenSinceAndUntil) {
  WriteNumbers(500);
  request_.set_tail(2);
  *request_.mutable_until() = ToProto(LogTime(10));
  EXPECT_THAT(Begin(), ElementsAre("9", "10"));
  request_.set_tail(100);
  *request_.mutable_since() = ToProto(LogTime(8));
  EXPECT_THAT(Begin(), ElementsAre("8", "9", "10"));
}

TEST_F(OneLog, ATailOfZeroGivesOnlyWhatComesLaterAndReadsLittle) {
  WriteNumbers(5000);
  request_.set_tail(0);
  request_.set_follow(true);
  EXPECT_THAT(Begin(), IsEmpty());
  engine_.Write("web", 5001, "new\n");
  EXPECT_THAT(More(), ElementsAre("new"));
  EXPECT_LT(engine_.records_scanned, 1000);
}

TEST_F(OneLog, ALineOverTheLimitComesInParts) {
  engine_.Write("web", 1, std::string(kMaxLogLineBytes + 5, 'x') + "\n");
  EXPECT_TRUE(Begin() ==
              std::vector<std::string>({std::string(kMaxLogLineBytes, 'x') + "+", "xxxxx"}));
}

TEST_F(OneLog, AFollowerWaitsForTheRestOfALongLine) {
  request_.set_follow(true);
  engine_.Write("web", 1, std::string(16 << 10, 'x'));
  EXPECT_THAT(Begin(), IsEmpty());
  engine_.Write("web", 1, "y\n");
  EXPECT_TRUE(More() == std::vector{std::string(16 << 10, 'x') + "y"});
}

TEST_F(OneLog, ATerminalsRecordsAreFoundWithoutFrames) {
  engine_.terminal = true;
  const std::string own_time = "at 2023-11-14T22:13:19.000000000Z it began";
  engine_.Write("web", 1, own_time + "\r\n");
  engine_.Write("web", 2, std::string(40'000, 'x') + "\r\n");
  engine_.Write("web", 3, "prompt> ");
  engine_.Write("web", 4, "next run\r\n");
  engine_.Write("web", 5, "\r\n");
  EXPECT_TRUE(Begin() == std::vector<std::string>(
                             {own_time, std::string(40'000, 'x'), "prompt> ", "next run", ""}));
}

// Times repeat, the two streams overtake each other, and a new reader continues from an earlier
// reader's position.
TEST_F(OneLog, NoLineIsLostOrRepeatedHoweverReadingsAndWritesInterleave) {
  std::mt19937 random(7);
  request_.set_follow(true);
  std::vector<std::string> written;
  std::vector<std::string> read = Begin();
  std::array<int, 2> clocks = {1, 1};
  for (int round = 0; round < 60; ++round) {
    for (size_t left = random() % 10 == 0 ? 300 : random() % 5; left > 0; --left) {
      const bool error = random() % 4 == 0;
      clocks[error] =
          std::max(clocks[error], clocks[!error] - 3) + static_cast<int>(random() % 3) * 40;
      written.push_back(absl::StrCat(written.size()));
      engine_.Write("web", clocks[error], written.back() + "\n", error);
    }
    if (random() % 3 == 0) {
      (*request_.mutable_cursor()->mutable_positions())["web"] = log_->position();
      log_.emplace(engine_, request_, "web");
    }
    for (const std::string& text : More()) read.push_back(text);
  }
  EXPECT_EQ(read, written);
}

TEST(LogParser, GivesTheSameLinesHoweverTheBytesAreCut) {
  const std::string stamp = "2023-11-14T22:13:20.000000001Z ";
  const std::string binary("a\0\xff\r", 4);
  const std::string stream = testing::Frame(1, stamp + "half, ") +
                             testing::Frame(2, stamp + binary + "\n") +
                             testing::Frame(1, stamp + "whole\n") + testing::Frame(1, stamp + "\n");
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::string> lines;
    streams::LogParser parser(false, [&](const v1::LogLine& line) {
      lines.push_back((line.error() ? "err " : "out ") + line.text());
      return absl::OkStatus();
    });
    for (size_t at = 0, size = 0; at < stream.size(); at += size)
      ASSERT_OK(parser.Add(stream.substr(at, size = 1 + random() % 20)));
    ASSERT_OK(parser.Finish(false));
    EXPECT_THAT(lines, ElementsAre("err " + binary, "out half, whole", "out "));
  }
}

TEST(LogParser, TellsOfADamagedLog) {
  const auto drop = [](const v1::LogLine&) { return absl::OkStatus(); };
  EXPECT_THAT(streams::LogParser(false, drop).Add(testing::Frame(3, "Error grabbing logs: EOF\n")),
              StatusIs(absl::StatusCode::kDataLoss, "Error grabbing logs: EOF"));
  EXPECT_THAT(streams::LogParser(true, drop).Add("Error grabbing logs: EOF\n"),
              StatusIs(absl::StatusCode::kDataLoss, "Error grabbing logs: EOF"));
  EXPECT_THAT(streams::LogParser(false, drop).Add(std::string("\1\0\0\0\x7f\0\0\0", 8)),
              StatusIs(absl::StatusCode::kDataLoss, "cannot be read"));
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    std::string noise(1 + random() % 100, '\0');
    for (char& byte : noise) byte = "\0\1\2Z 2-:T\n"[random() % 10];
    streams::LogParser parser(round % 2 == 0, [](const v1::LogLine&) {
      ADD_FAILURE() << "a line from noise";
      return absl::OkStatus();
    });
    if (parser.Add(noise).ok()) parser.Finish(false).IgnoreError();
  }
}

}  // namespace
}  // namespace uc
