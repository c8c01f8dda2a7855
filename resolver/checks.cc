#include "resolver/checks.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"
#include "base/utf8.h"
#include "resolver/quote.h"

namespace uc::checks {
namespace {

// Linux refuses to start a program with a longer argument or environment variable.
constexpr size_t kMaxTextBytes = (128 << 10) - 1;
constexpr size_t kMaxTexts = 10'000;
constexpr size_t kMaxPathBytes = 4095;

// Returns the compiled pattern from a cache. Compiling takes far longer than matching, and the
// Compose import validates a service after each key.
const RE2& CompiledPattern(const char* pattern) {
  static auto& mutex = *new absl::Mutex;
  static auto& compiled = *new std::map<std::string, RE2>;
  const absl::MutexLock lock(&mutex);
  return compiled.try_emplace(pattern, pattern).first->second;
}

}  // namespace

bool IsMadeOf(absl::string_view text, bool (*is_letter)(unsigned char),
              absl::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return is_letter(c) || absl::ascii_isdigit(c) || absl::StrContains(punctuation, c);
  });
}

absl::Status CheckCount(absl::string_view field, size_t count, size_t limit) {
  return count > limit ? Invalid(field, ": more than the limit of ", limit) : absl::OkStatus();
}

absl::Status CheckRange(absl::string_view field, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return most == INT64_MAX ? Invalid(field, ": must be ", least, " or more")
                           : Invalid(field, ": must be from ", least, " to ", most);
}

absl::Status CheckSignal(absl::string_view field, absl::string_view signal) {
  return CheckPattern(
      field, signal,
      "(?i)[1-9]|[1-5][0-9]|6[0-4]|(SIG)?(ABRT|ALRM|BUS|CHLD|CLD|CONT|FPE|HUP|ILL|INT|IO|IOT|KILL|"
      "PIPE|POLL|PROF|PWR|QUIT|SEGV|STKFLT|STOP|SYS|TERM|TRAP|TSTP|TTIN|TTOU|URG|USR1|USR2|VTALRM|"
      R"(WINCH|XCPU|XFSZ|RTMIN(\+([1-9]|1[0-5]))?|RTMAX(-([1-9]|1[0-4]))?))",
      "a signal such as SIGINT");
}

absl::Status CheckDuration(absl::string_view field, const google::protobuf::Duration& duration) {
  constexpr int64_t kYear = int64_t{365} * 24 * 3600;
  if (duration.seconds() < 0 || duration.seconds() > kYear || duration.nanos() < 0 ||
      duration.nanos() > 999'999'999) {
    return Invalid(field, ": must be between zero and a year");
  }
  return absl::OkStatus();
}

absl::Status CheckText(absl::string_view field, absl::string_view text) {
  if (text.size() > kMaxTextBytes) return Invalid(field, ": longer than the limit of 128 KiB");
  if (absl::StrContains(text, '\0')) return Invalid(field, ": holds a NUL byte");
  if (!IsValidUtf8(text)) return Invalid(field, ": is not UTF-8 text");
  return absl::OkStatus();
}

absl::Status CheckTexts(absl::string_view field, const Texts& texts) {
  UC_RETURN_IF_ERROR(CheckCount(field, texts.size(), kMaxTexts));
  for (const std::string& text : texts) UC_RETURN_IF_ERROR(CheckText(field, text));
  return absl::OkStatus();
}

absl::Status CheckTextMap(absl::string_view field, const TextMap& map) {
  UC_RETURN_IF_ERROR(CheckCount(field, map.size(), kMaxTexts));
  for (const auto& [name, value] : map) {
    if (name.empty()) return Invalid(field, ": a name is empty");
    UC_RETURN_IF_ERROR(CheckText(absl::StrCat(field, ": a name"), name));
    UC_RETURN_IF_ERROR(
        CheckText(absl::StrCat(field, ": ", QuoteInput(name)), absl::StrCat(name, "=", value)));
  }
  return absl::OkStatus();
}

absl::Status CheckOneOf(absl::string_view field, absl::string_view text,
                        std::initializer_list<absl::string_view> words) {
  if (text.empty() || std::ranges::count(words, text) > 0) return absl::OkStatus();
  return Invalid(field, ": expected ", absl::StrJoin(words, " or "), ", not ", QuoteInput(text));
}

absl::Status CheckPattern(absl::string_view field, absl::string_view text, const char* pattern,
                          absl::string_view what) {
  if (text.empty()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(CheckText(field, text));
  if (RE2::FullMatch({text.data(), text.size()}, CompiledPattern(pattern))) return absl::OkStatus();
  return Invalid(field, ": ", QuoteInput(text), " is not ", what);
}

absl::Status CheckAbsolutePath(absl::string_view field, absl::string_view path) {
  UC_RETURN_IF_ERROR(CheckText(field, path));
  if (path.size() > kMaxPathBytes) return Invalid(field, ": a path is longer than 4095 bytes");
  if (!absl::StartsWith(path, "/")) {
    return Invalid(field, ": ", QuoteInput(path), " is not absolute");
  }
  return absl::OkStatus();
}

}  // namespace uc::checks
