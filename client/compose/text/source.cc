#include "client/compose/text/source.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace uc::compose {
namespace {

absl::StatusOr<std::string> FromUtf16(absl::string_view bytes, bool big_endian) {
  const absl::Status damaged =
      absl::InvalidArgumentError("looks like UTF-16 but is cut off or damaged; save it as UTF-8");
  if (bytes.size() % 2 != 0) return damaged;
  const auto take = [&]() -> char32_t {
    if (bytes.empty()) return 0;
    const auto high = static_cast<unsigned char>(bytes[big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return high << 8 | low;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code_point = take();
    if ((code_point & 0xF800) == 0xD800) {
      const char32_t second = take();
      if (code_point >= 0xDC00 || (second & 0xFC00) != 0xDC00) return damaged;
      code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (second & 0x3FF));
    }
    AppendUtf8(code_point, text);
  }
  return text;
}

absl::StatusOr<std::string> ToUtf8(absl::string_view bytes) {
  // Without a byte order mark, the zero half of the first character gives UTF-16 away.
  if (absl::StartsWith(bytes, "\xFE\xFF") || bytes.find('\0') == 0) return FromUtf16(bytes, true);
  if (absl::StartsWith(bytes, "\xFF\xFE") || bytes.find('\0') == 1) return FromUtf16(bytes, false);
  return std::string(bytes);
}

}  // namespace

std::string Position::ToString() const {
  return absl::StrCat(source->name, ":", line, ":", column);
}

Position Position::After(absl::string_view text) const {
  Position after = *this;
  for (const char c : text) {
    if (c == '\n') {
      ++after.line;
      after.column = 1;
    } else if ((c & 0xC0) != 0x80) {
      ++after.column;
    }
  }
  return after;
}

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  UC_ASSIGN_OR_RETURN(const std::string text, ToUtf8(bytes));
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(
        "holds NUL bytes, so it is UTF-32, a mix of encodings or not text; save it as UTF-8");
  }
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                             {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

void AppendUtf8(char32_t code_point, std::string& text) {
  constexpr std::array<char32_t, 4> kLeads = {0x00, 0xC0, 0xE0, 0xF0};
  int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(kLeads[more] | code_point >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80 | (code_point >> (6 * more) & 0x3F));
}

}  // namespace uc::compose
