#include "machine/ingress/haproxy/syntax.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace uc::haproxy {

std::string CertificateFile(absl::string_view hostname) {
  return absl::StrCat("certificates/", absl::StrReplaceAll(hostname, {{"*", "+"}}), ".pem");
}

std::string CertificateList(uint16_t port) { return absl::StrCat("certificates/", port, ".list"); }

std::string Quote(absl::string_view text) {
  std::string word = "\"";
  for (const char c : text) {
    if (absl::ascii_isprint(c) && !absl::StrContains("\"\\$", c)) {
      word += c;
    } else {
      absl::StrAppendFormat(&word, "\\x%02x", static_cast<unsigned char>(c));
    }
  }
  return word + '"';
}

std::string QuoteFormat(absl::string_view text) {
  return Quote(absl::StrReplaceAll(text, {{"%", "%%"}}));
}

bool IsPlain(absl::string_view text) {
  return std::ranges::all_of(
      text, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._~/@+=%*:", c); });
}

std::string Milliseconds(absl::Duration duration) {
  return absl::StrCat(std::max<int64_t>(absl::ToInt64Milliseconds(duration), 1), "ms");
}

}  // namespace uc::haproxy
