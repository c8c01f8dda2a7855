#include "client/compose/scalars.h"

#include <re2/re2.h>

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace uc::compose {
namespace {

re2::StringPiece Piece(absl::string_view text) { return {text.data(), text.size()}; }

std::optional<int64_t> ToInteger(double value) {
  if (!(value >= 0 && value < 0x1p63)) return std::nullopt;
  return static_cast<int64_t>(value);
}

// Whether Go prints this number as it is written here.
bool IsShortestSpelling(const std::string& text) {
  static const LazyRE2 kDecimal = {"0|-?[1-9][0-9]*"};
  int64_t integer = 0;
  uint64_t natural = 0;
  if (RE2::FullMatch(text, *kDecimal)) {
    return absl::SimpleAtoi(text, &integer) || absl::SimpleAtoi(text, &natural);
  }
  double value = 0;
  if (!absl::SimpleAtod(text, &value)) return false;
  if (std::isinf(value)) return true;  // Too large to be a number, so it stays text.
  std::array<char, 32> buffer;
  char* end = std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::general).ptr;
  return text == std::string(buffer.begin(), end);
}

class CommandSplitter {
 public:
  std::optional<Words> Split(absl::string_view text) {
    for (size_t i = 0; i < text.size() && !result_.cut_short; ++i) {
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
      result_.cut_short = true;
      if (c == '>' && word_ && ParseInteger(*word_)) word_.reset();  // The 2 of 2>file.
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

  Words result_;
  std::optional<std::string> word_;
  char closer_ = 0;  // What ends the quotes or the group that the text is in.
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

std::optional<int64_t> ParseNanoCpus(absl::string_view text) {
  double cpus = 0;
  return absl::SimpleAtod(text, &cpus) ? ToInteger(std::round(cpus * 1e9)) : std::nullopt;
}

std::optional<Words> SplitCommand(absl::string_view text) { return CommandSplitter().Split(text); }

bool ComposeRespells(absl::string_view text) {
  static const LazyRE2 kWordOrDate = {
      R"(True|TRUE|False|FALSE|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)|)"
      R"(\d{4}-\d\d?-\d\d?([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?)"};
  static const LazyRE2 kNumber = {
      R"([-+]?(0[xX][[:xdigit:]]{1,16}|0[oO][0-7]+|0[bB][01]+|(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?))"};
  if (RE2::FullMatch(Piece(text), *kWordOrDate)) return true;
  const std::string digits = absl::StrReplaceAll(text, {{"_", ""}});
  if (absl::StartsWith(text, "_") || !RE2::FullMatch(digits, *kNumber)) return false;
  return digits != text || !IsShortestSpelling(digits);
}

}  // namespace uc::compose
