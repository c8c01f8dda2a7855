#include "base/text_file.h"

#include <utf8.h>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"

namespace uc {
namespace {

absl::StatusOr<std::string> FromUtf16(absl::string_view bytes, bool big_endian) {
  const absl::Status damaged =
      absl::InvalidArgumentError("is marked as UTF-16 but is cut off or damaged; save it as UTF-8");
  if (bytes.size() % 2 != 0) return damaged;
  std::u16string units;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    const auto first = static_cast<uint8_t>(bytes[i]);
    const auto second = static_cast<uint8_t>(bytes[i + 1]);
    units += static_cast<char16_t>(big_endian ? first << 8 | second : second << 8 | first);
  }
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    return damaged;
  }
}

// Removes the byte order mark, and converts from the encoding that the mark names.
absl::StatusOr<std::string> ToUtf8(absl::string_view bytes) {
  if (absl::ConsumePrefix(&bytes, "\xFE\xFF")) return FromUtf16(bytes, /*big_endian=*/true);
  if (absl::ConsumePrefix(&bytes, "\xFF\xFE")) return FromUtf16(bytes, /*big_endian=*/false);
  return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  UC_ASSIGN_OR_RETURN(const std::string text, ToUtf8(bytes));
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(
        "holds NUL bytes, so it is UTF-16 without a byte order mark, UTF-32, a mix of encodings "
        "or not text; save it as UTF-8");
  }
  return absl::StrReplaceAll(text, {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t max_bytes) {
  UC_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, max_bytes));
  return Annotate(DecodeText(bytes), path);
}

}  // namespace uc
