#include "base/text_file.h"

#include "base/utf8.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr auto kNotText = absl::StatusCode::kInvalidArgument;

TEST(DecodeText, ReadsFilesAsEditorsSaveThem) {
  for (const std::string& bytes : {
           "a\né😀"s,
           "\xEF\xBB\xBF"
           "a\r\né😀"s,
           "a\ré😀"s,
           "\xFF\xFE"
           "a\0\r\0\n\0\xE9\0\x3D\xD8\0\xDE"s,
           "\xFE\xFF\0a\0\n\0\xE9\xD8\x3D\xDE\0"s,
       }) {
    EXPECT_EQ(DecodeText(bytes).value_or("refused"), "a\né😀");
  }
}

TEST(DecodeText, NamesWhatItCannotRead) {
  EXPECT_THAT(DecodeText("\xFF\xFEx"), StatusIs(kNotText, "UTF-16"));
  EXPECT_THAT(DecodeText("\xFF\xFE\x3D\xD8"), StatusIs(kNotText, "UTF-16"));
  EXPECT_THAT(DecodeText("\xFF\xFE\0\0x\0\0\0"s), StatusIs(kNotText, "UTF-32"));
}

TEST(ReadTextFile, RefusesUtf16WithoutAMarkAndSaysWhatToDo) {
  const ScratchFolder folder;
  for (const std::string& bytes : {"a\0\n\0"s, "\0a\0\n"s}) {
    const absl::StatusOr<std::string> text = ReadTextFile(folder.Write("a.env", bytes));
    EXPECT_THAT(text, StatusIs(kNotText, "a.env: holds NUL bytes, so it is UTF-16 without a byte"));
    EXPECT_THAT(text, StatusIs(kNotText, "save it as UTF-8"));
  }
}

TEST(CodePoints, AreConsumedWholeAndAnInvalidByteAlone) {
  absl::string_view text = "😀\xE2€\xC3";
  EXPECT_EQ(ConsumeCodePoint(text), U'😀');
  EXPECT_EQ(ConsumeCodePoint(text), std::nullopt);
  EXPECT_EQ(ConsumeCodePoint(text), U'€');
  EXPECT_EQ(ConsumeCodePoint(text), std::nullopt);
  EXPECT_EQ(text, "");
}

}  // namespace
}  // namespace uc::testing
