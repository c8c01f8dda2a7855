#include "machine/server/daemon/logs.h"

#include "machine/host/process/log_file.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ReadLog, GivesWholeLinesFromTheEndOrFromAnOffset) {
  struct Case {
    std::string log;
    uint32_t tail;
    std::optional<uint64_t> offset;
    std::string text;
    uint64_t next;
  };
  const std::vector<Case> cases = {
      {"a\nb\nc\n", 2, {}, "b\nc\n", 6},
      {"\na\nhalf", 9, {}, "\na\n", 3},
      {"a\n", 0, {}, "", 2},
      {"a\n\xff\nhalf", 0, 2, "?\n", 4},
      {"new\n", 0, 99, "new\n", 4},
      {std::string(1 << 20, 'x') + "\nb\n", 9, {}, "b\n", (1 << 20) + 3}};
  for (const Case& one : cases) {
    const ScratchFolder folder;
    folder.Write("ucd.log", one.log);
    v1::ReadLogRequest request;
    request.set_program("ucd");
    request.set_tail(one.tail);
    if (one.offset) request.set_offset(*one.offset);
    ASSERT_OK_AND_ASSIGN(const v1::ReadLogResponse response,
                         daemon::ReadLog({.log = folder.path()}, request));
    EXPECT_EQ(response.text().substr(0, 20), one.text);
    EXPECT_EQ(response.offset(), one.next);
  }
}

TEST(ReadLog, ReadsOnlyTheLogsOfItsOwnPrograms) {
  const ScratchFolder folder;
  v1::ReadLogRequest request;
  request.set_program("caddy");
  EXPECT_EQ(daemon::ReadLog({.log = folder.path()}, request).value().text(), "");
  request.set_program("./caddy");
  EXPECT_THAT(daemon::ReadLog({.log = folder.path()}, request).status(),
              StatusIs(absl::StatusCode::kInvalidArgument, "caddy, dns, etcd"));
}

TEST(ReadLog, LosesAndRepeatsNothingOverRotations) {
  const ScratchFolder folder;
  const process::LogFile log(folder.path() + "/caddy.log");
  ASSERT_OK_AND_ASSIGN(const Fd writer, log.OpenForAppending());
  v1::ReadLogRequest request;
  request.set_program("caddy");
  request.set_offset(0);
  std::string written;
  std::string followed;
  int number = 0;
  const auto write = [&](size_t bytes) {
    std::string text;
    while (text.size() < bytes) text += std::to_string(++number) + std::string(90, '.') + "\n";
    written += text;
    EXPECT_OK(WriteAll(writer.get(), text));
  };
  const auto catch_up = [&] {
    for (uint64_t before = UINT64_MAX; before != request.offset();) {
      before = request.offset();
      const v1::ReadLogResponse response = daemon::ReadLog({.log = folder.path()}, request).value();
      followed += response.text();
      request.set_offset(response.offset());
    }
  };
  for (int rotation = 0; rotation < 2; ++rotation) {
    write(2 << 20);
    catch_up();
    write(5 << 19);
    ASSERT_OK(log.Trim());
    ASSERT_EQ(log.Size(), 0);
  }
  write(1);

  v1::ReadLogRequest tail;
  tail.set_program("caddy");
  tail.set_tail(3);
  const std::string last = daemon::ReadLog({.log = folder.path()}, tail).value().text();
  EXPECT_EQ(std::ranges::count(last, '\n'), 3);
  EXPECT_TRUE(written.ends_with(last));
  catch_up();
  EXPECT_TRUE(followed == written);

  // A follower that is more than a file behind goes on at the oldest whole line.
  request.set_offset(0);
  const std::string late = daemon::ReadLog({.log = folder.path()}, request).value().text();
  EXPECT_NE(written.find("\n" + late.substr(0, 200)), std::string::npos);
  EXPECT_GT(late.size(), 200);
}

}  // namespace
}  // namespace uc::testing
