#include "client/compose/text/scalars.h"

#include <re2/re2.h>

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace uc::compose {
namespace {

re2::StringPiece Piece(absl::string_view text) { return {text.data(), text.size()}; }

std::optional<int64_t> ToInteger(double value) {
  if (!(value >= 0 && value < 0x1p63)) return std::nullopt;
  return static_cast<int64_t>(value);
}

template <typename Number>
std::string Shortest(Number number, std::chars_format format) {
  std::array<char, 64> buffer;
  return {buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr};
}

std::optional<uint64_t> ParseDigits(absl::string_view digits, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::string> ReformatInteger(absl::string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  int base = text.size() > 1 && text[0] == '0' ? 8 : 10;
  if (const size_t letter = absl::string_view("bBoOxX").find(base == 8 ? text[1] : '0');
      letter != absl::string_view::npos) {
    base = std::array{2, 8, 16}[letter / 2];
    text.remove_prefix(2);
  }
  const std::optional<uint64_t> value = ParseDigits(text, base);
  if (!value || (negative && *value > uint64_t{1} << 63)) return std::nullopt;
  return absl::StrCat(negative ? "-" : "", *value);
}

// Reformats a YAML float as Go prints it.
std::optional<std::string> ReformatFloat(const std::string& text) {
  static const LazyRE2 kFloat = {R"([-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?)"};
  double value = 0;
  if (!RE2::FullMatch(text, *kFloat) || !absl::SimpleAtod(text, &value) || std::isinf(value)) {
    return std::nullopt;
  }
  const bool fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e6);
  return Shortest(value, fixed ? std::chars_format::fixed : std::chars_format::scientific);
}

// Reformats a YAML timestamp as Go prints it.
std::optional<std::string> ReformatTime(absl::string_view text) {
  static const LazyRE2 kTime = {
      R"((\d{4}-\d\d?-\d\d?)(?:([Tt]| +)(\d\d?:\d\d?:\d\d?(?:\.\d+)?)(Z|[-+]\d\d:\d\d)?)?)"};
  std::string date;
  std::string separator;
  std::string clock;
  std::string zone;
  absl::Time time;
  if (!RE2::FullMatch(Piece(text), *kTime, &date, &separator, &clock, &zone) ||
      absl::EqualsIgnoreCase(separator, "t") == zone.empty() ||
      !absl::ParseTime("%Y-%m-%d %H:%M:%E*S", date + " " + (clock.empty() ? "0:0:0" : clock), &time,
                       nullptr)) {
    return std::nullopt;
  }
  std::erase(zone, ':');
  const bool utc = zone.size() <= 1 || zone.ends_with("0000");
  return absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S ", time, absl::UTCTimeZone()) +
         (utc ? "+0000 UTC" : zone + " " + zone);
}

// Formats count / scale as a decimal number with no trailing zeros. `scale` is a power of ten.
std::string Decimal(int64_t count, int64_t scale) {
  std::string fraction = absl::StrCat(scale + count % scale).substr(1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return absl::StrCat(count / scale, fraction.empty() ? "" : ".", fraction);
}

// Splits a command line into words, one character at a time. Quotes group characters, and the first
// unquoted shell operator ends the command.
class CommandSplitter {
 public:
  std::optional<CommandWords> Split(absl::string_view text) {
    for (size_t i = 0; i < text.size() && !result_.truncated; ++i) {
      if (text[i] != '\\' || closer_ == '\'') {
        Read(text[i]);
      } else if (++i < text.size()) {
        Append(text[i] == 'n' ? '\n' : text[i] == 't' ? '\t' : text[i]);
      } else {
        return std::nullopt;
      }
    }
    if (closer_ != 0) return std::nullopt;
    EndWord();
    return result_;
  }

 private:
  void Read(char c) {
    if (closer_ != 0) {
      const bool is_quote = c == '"' || c == '\'';
      if (c != closer_ || !is_quote) Append(c);
      if (c == closer_) closer_ = 0;
    } else if (c == '"' || c == '\'') {
      closer_ = c;
      word_ = word_.value_or("");
    } else if (absl::ascii_isspace(c)) {
      EndWord();
    } else if (absl::StrContains(";&|<>", c)) {
      result_.truncated = true;
      // In 2>file, the number belongs to the operator.
      if (c == '>' && word_ && ParseInteger(*word_)) word_.reset();
    } else {
      // `...` and $(...) stay as they are, in one word.
      if (c == '`') closer_ = '`';
      if (c == '(' && word_ && word_->ends_with('$')) closer_ = ')';
      Append(c);
    }
  }

  void Append(char c) { (word_ ? *word_ : word_.emplace()) += c; }

  void EndWord() {
    if (word_) result_.words.push_back(*std::move(word_));
    word_.reset();
  }

  CommandWords result_;
  std::optional<std::string> word_;
  // The character that closes the open quote or group, or zero.
  char closer_ = 0;
};

}  // namespace

std::optional<bool> ParseBool(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "true" || word == "yes" || word == "on" || word == "y") return true;
  if (word == "false" || word == "no" || word == "off" || word == "n") return false;
  return std::nullopt;
}

std::optional<int64_t> ParseInteger(absl::string_view text) {
  int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? std::optional(value) : std::nullopt;
}

std::optional<absl::Duration> ParseDuration(absl::string_view text) {
  static const LazyRE2 kPart = {R"((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h|d|w))"};
  if (text == "0") return absl::ZeroDuration();
  absl::Duration total;
  re2::StringPiece rest = Piece(text);
  do {
    std::string number;
    std::string unit;
    if (!RE2::Consume(&rest, *kPart, &number, &unit)) return std::nullopt;
    const int factor = unit == "w" ? 7 * 24 : unit == "d" ? 24 : 1;
    absl::Duration part;
    if (!absl::ParseDuration(number + (factor > 1 ? "h" : unit == "µs" ? "us" : unit), &part)) {
      return std::nullopt;
    }
    total += part * factor;
  } while (!rest.empty());
  return total <= absl::Nanoseconds(INT64_MAX) ? std::optional(total) : std::nullopt;
}

std::optional<int64_t> ParseBytes(absl::string_view text) {
  static const LazyRE2 kSize = {R"((\d+\.?\d*|\.\d+) ?(?:([kmgtp])(?:i?b)?|b)?)"};
  double number = 0;
  std::string unit;
  if (!RE2::FullMatch(absl::AsciiStrToLower(text), *kSize, &number, &unit)) return std::nullopt;
  const size_t power = unit.empty() ? 0 : absl::string_view("kmgtp").find(unit) + 1;
  return ToInteger(std::ldexp(number, 10 * static_cast<int>(power)));
}

std::optional<float> ParseNumber(absl::string_view text) {
  float number = 0;
  return absl::SimpleAtof(text, &number) && number >= 0 && number < 1e9
             ? std::optional(std::abs(number))
             : std::nullopt;
}

std::optional<int64_t> ParseFileMode(absl::string_view text, bool plain) {
  const std::optional<uint64_t> mode =
      plain ? ParseDigits(ParsePlainScalar(text).text, 10) : ParseDigits(text, 8);
  return mode && *mode <= 07777 ? std::optional<int64_t>(*mode) : std::nullopt;
}

std::pair<std::string, std::string> SplitAtColon(absl::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits(':', 1));
}

std::optional<PortRange> ParsePortRange(absl::string_view text) {
  const size_t dash = text.find('-');
  const std::optional<uint64_t> first = ParseDigits(text.substr(0, dash), 10);
  const std::optional<uint64_t> last =
      dash == absl::string_view::npos ? first : ParseDigits(text.substr(dash + 1), 10);
  if (!first || !last || *last < *first || *last > 65535) return std::nullopt;
  return PortRange{static_cast<int>(*first), static_cast<int>(*last - *first + 1)};
}

std::string FormatNumber(float number) { return Shortest(number, std::chars_format::fixed); }

std::string FormatGoDuration(absl::Duration duration) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t nanos = absl::ToInt64Nanoseconds(duration);
  if (nanos > 0 && nanos < 1000) return absl::StrCat(nanos, "ns");
  if (nanos > 0 && nanos < 1'000'000) return Decimal(nanos, 1000) + "µs";
  if (nanos > 0 && nanos < kSecond) return Decimal(nanos, 1'000'000) + "ms";
  const int64_t minutes = nanos / (60 * kSecond);
  return absl::StrCat(minutes >= 60 ? absl::StrCat(minutes / 60, "h") : "",
                      minutes > 0 ? absl::StrCat(minutes % 60, "m") : "",
                      Decimal(nanos % (60 * kSecond), kSecond), "s");
}

std::optional<CommandWords> SplitCommand(absl::string_view text) {
  return CommandSplitter().Split(text);
}

PlainScalar ParsePlainScalar(absl::string_view text) {
  static const LazyRE2 kBoolean = {"true|True|TRUE|false|False|FALSE"};
  if (RE2::FullMatch(Piece(text), *kBoolean)) return {absl::AsciiStrToLower(text), true};
  if (text.find_first_of("0123456789+-.") != 0) return {std::string(text)};
  if (std::optional<std::string> time = ReformatTime(text)) return {*std::move(time)};
  const std::string digits = absl::StrReplaceAll(text, {{"_", ""}});
  std::optional<std::string> number = ReformatInteger(digits);
  if (!number) number = ReformatFloat(digits);
  return {number.value_or(std::string(text)), number.has_value()};
}

}  // namespace uc::compose
