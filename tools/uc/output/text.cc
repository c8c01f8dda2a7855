#include "tools/uc/output/text.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/utf8.h"
#include "proto/convert.h"
#include "resolver/cron.h"
#include "resolver/port_syntax.h"

namespace uc::cli {
namespace {

bool ConsumeColorCode(absl::string_view& text) {
  if (!absl::StartsWith(text, "\x1b[")) return false;
  const size_t end = text.find_first_not_of("0123456789;", 2);
  if (end == std::string::npos || text[end] != 'm') return false;
  text.remove_prefix(end + 1);
  return true;
}

// Returns true for control characters, and for characters that break or reorder a line.
bool DrivesTerminal(char32_t code_point) {
  return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) ||
         (code_point >= 0x2028 && code_point <= 0x202E) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

// East Asian scripts and emoji take two columns. Counting too many only shortens a line.
size_t CodePointWidth(char32_t code_point) {
  return (code_point >= 0x1100 && code_point <= 0x115F) || code_point >= 0x2E80 ? 2 : 1;
}

std::string ShortenDigests(std::string text) {
  constexpr absl::string_view kMark = "@sha256:";
  constexpr size_t kDigits = 64;
  constexpr size_t kKept = 12;
  for (size_t at = 0; (at = text.find(kMark.data(), at)) != std::string::npos;) {
    at += kMark.size();
    if (std::min(text.find_first_not_of("0123456789abcdef", at), text.size()) == at + kDigits) {
      text.erase(at + kKept, kDigits - kKept);
    }
  }
  return text;
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (ConsumeColorCode(text)) continue;
    const absl::string_view before = text;
    const std::optional<char32_t> code_point = ConsumeCodePoint(text);
    const absl::string_view bytes = before.substr(0, before.size() - text.size());
    if (bytes == "\t" || bytes == "\n") {
      result += ' ';
    } else if (code_point && !DrivesTerminal(*code_point)) {
      absl::StrAppend(&result, bytes);
    } else {
      for (const char byte : bytes) {
        absl::StrAppendFormat(&result, "\\x%02x", static_cast<unsigned char>(byte));
      }
    }
  }
  return result;
}

std::string PrintableLines(absl::string_view text, absl::string_view indent) {
  text = absl::StripTrailingAsciiWhitespace(text);
  std::string result;
  if (text.empty()) return result;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    absl::StrAppend(&result, indent, Printable(absl::StripSuffix(line, "\r")), "\n");
  }
  return result;
}

size_t Width(absl::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += CodePointWidth(ConsumeCodePoint(text).value_or('?'));
  return width;
}

std::string Truncate(absl::string_view text, size_t columns) {
  if (Width(text) <= columns) return std::string(text);
  if (columns == 0) return "";
  absl::string_view rest = text;
  size_t kept = 0;
  for (size_t width = 0;
       (width += CodePointWidth(ConsumeCodePoint(rest).value_or('?'))) < columns;) {
    kept = text.size() - rest.size();
  }
  return absl::StrCat(text.substr(0, kept), "…");
}

std::string PadRight(absl::string_view text, size_t columns) {
  return absl::StrCat(text, std::string(columns - std::min(columns, Width(text)), ' '));
}

std::vector<std::string> WrapWords(absl::string_view text, size_t columns) {
  std::vector<std::string> lines = {""};
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!lines.back().empty() && Width(lines.back()) + 1 + Width(word) > columns)
      lines.emplace_back();
    absl::StrAppend(&lines.back(), lines.back().empty() ? "" : " ", word);
  }
  return lines;
}

std::string Style::Paint(Color with, absl::string_view text) const {
  if (!color || with == Color::kNone || text.empty()) return std::string(text);
  return absl::StrCat("\x1b[", static_cast<int>(with), "m", text, "\x1b[0m");
}

std::string Style::Show(absl::string_view text) const {
  return short_digests ? ShortenDigests(Printable(text)) : Printable(text);
}

std::string FormatNotice(const v1::Notice& notice, const Style& style) {
  const bool note = notice.level() == v1::Notice::LEVEL_NOTE;
  return absl::StrCat(
      note ? style.Paint(Color::kBold, "Note:") : style.Paint(Color::kYellow, "Warning:"), " ",
      Printable(notice.service()), notice.service().empty() ? "" : ": ",
      style.Show(notice.message()), "\n");
}

std::string Count(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatElapsed(absl::Duration duration) {
  duration = std::max(duration, absl::ZeroDuration());
  if (duration < absl::Seconds(10))
    return absl::StrFormat("%.1fs", absl::ToDoubleSeconds(duration));
  if (duration < absl::Minutes(2)) return absl::StrCat(absl::ToInt64Seconds(duration), "s");
  if (duration < absl::Hours(2)) return absl::StrCat(absl::ToInt64Minutes(duration), "m");
  if (duration < absl::Hours(48)) return absl::StrCat(absl::ToInt64Hours(duration), "h");
  return absl::StrCat(absl::ToInt64Hours(duration) / 24, "d");
}

std::string FormatAge(const google::protobuf::Timestamp& time, absl::Time now) {
  return FormatElapsed(now - FromProto(time)) + " ago";
}

std::string FormatUtc(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", FromProto(time), absl::UTCTimeZone());
}

std::string EnumWord(const google::protobuf::EnumValueDescriptor* value) {
  if (value == nullptr || value->name().ends_with("_UNSPECIFIED")) return "unknown";
  return absl::AsciiStrToLower(value->name().substr(value->name().find('_') + 1));
}

std::string FormatLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  const std::map<std::string, std::string> sorted(labels.begin(), labels.end());
  return absl::StrJoin(sorted, ", ", absl::PairFormatter("="));
}

std::string DescribeSchedules(const google::protobuf::RepeatedPtrField<v1::Schedule>& schedules) {
  std::string text;
  for (const v1::Schedule& schedule : schedules)
    absl::StrAppend(&text, text.empty() ? "" : "; ", Printable(FormatSchedule(schedule)));
  return text.empty() ? "by hand" : text;
}

std::string ReplicaLabel(const v1::Replica& replica) {
  if (replica.role() == v1::Replica::ROLE_HOOK) return replica.service() + "/hook";
  if (replica.role() == v1::Replica::ROLE_ONE_OFF) return replica.service() + "/run";
  return absl::StrCat(replica.service(), "/", replica.slot());
}

std::string UrlOf(const v1::PortSpec& port) {
  if (!IsHttp(port)) return "";
  const bool secure = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS;
  const int number = PublishedPort(port);
  return absl::StrCat(secure ? "https://" : "http://", port.hostname(),
                      number == (secure ? 443 : 80) ? "" : absl::StrCat(":", number), port.path());
}

}  // namespace uc::cli
