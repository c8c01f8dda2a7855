#include "machine/daemon/logs.h"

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
                         ReadLog({.log = folder.path()}, request));
    EXPECT_EQ(response.text().substr(0, 20), one.text);
    EXPECT_EQ(response.offset(), one.next);
  }
}

TEST(ReadLog, ReadsOnlyTheLogsOfItsOwnPrograms) {
  const ScratchFolder folder;
  v1::ReadLogRequest request;
  request.set_program("caddy");
  EXPECT_EQ(ReadLog({.log = folder.path()}, request).value().text(), "");
  request.set_program("./caddy");
  EXPECT_THAT(ReadLog({.log = folder.path()}, request).status(),
              StatusIs(absl::StatusCode::kInvalidArgument, "caddy, etcd"));
}

}  // namespace
}  // namespace uc::testing
