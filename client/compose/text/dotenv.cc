#include "client/compose/text/dotenv.h"

#include <limits>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/utf8.h"

namespace uc::compose {
namespace {

bool IsNameByte(char c) {
  const bool beyond_ascii = (c & 0x80) != 0;
  return beyond_ascii || absl::ascii_isalnum(c) || absl::StrContains("_.-[]", c);
}

// Returns the offset of the quote that closes the quote at the start of `text`.
size_t ClosingQuote(absl::string_view text) {
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == text.front()) return i;
    if (text[i] == '\\') ++i;
  }
  return std::string::npos;
}

// Consumes the text after a backslash in double quotes, and returns what the escape stands for.
std::string ConsumeEscape(absl::string_view& text) {
  constexpr absl::string_view kLetters = "abfnrtv\"\\";
  constexpr absl::string_view kMeanings = "\a\b\f\n\r\t\v\"\\";
  std::string meaning;
  if (text.size() >= 4 && text[0] == '0' && text[1] < '4' &&
      text.find_first_not_of("01234567") >= 4) {
    AppendCodePoint((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'), meaning);
    text.remove_prefix(4);
    return meaning;
  }
  if (const size_t letter = kLetters.find(text.front()); letter != std::string::npos) {
    meaning = kMeanings[letter];
  } else {
    meaning = text.front() == '$' ? "$$" : std::string{'\\', text.front()};
  }
  text.remove_prefix(1);
  return meaning;
}

// Resolves the escapes in the text between two quotes. That text never ends in a lone backslash.
std::string Unescape(absl::string_view text, char quote) {
  std::string plain;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c != '\\') {
      plain += c;
    } else if (quote == '"') {
      plain += ConsumeEscape(text);
    } else {
      if (text.front() != quote) plain += c;
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

// Reads one file of variables, statement by statement. After an error it goes on with the next
// line.
class DotenvParser {
 public:
  DotenvParser(const Source& source, DotenvFormat format, const Scope& scope,
               Diagnostics& diagnostics)
      : rest_(source.text),
        position_{&source},
        format_(format),
        scope_(scope),
        interpolator_(scope, diagnostics),
        diagnostics_(diagnostics) {}

  void ReadInto(Variables& variables) {
    while (!rest_.empty()) {
      SkipBlanks();
      if (!AtEndOfStatement()) ReadStatement(variables);
      Take(Line().size() + 1);
    }
  }

 private:
  absl::string_view Line() const { return rest_.substr(0, rest_.find('\n')); }

  absl::string_view Take(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    position_ = position_.After(taken);
    return taken;
  }

  bool TakeIf(absl::string_view text) {
    return absl::StartsWith(rest_, text) && !Take(text.size()).empty();
  }

  // Returns whether any blank was skipped.
  bool SkipBlanks() {
    const size_t before = rest_.size();
    while (TakeIf(" ") || TakeIf("\t") || TakeIf(kNoBreakSpace)) continue;
    return rest_.size() < before;
  }

  bool AtEndOfStatement() const {
    return rest_.empty() || rest_.front() == '\n' || rest_.front() == '#';
  }

  std::string TakeName() {
    size_t size = 0;
    while (size < rest_.size() && IsNameByte(rest_[size]) &&
           !absl::StartsWith(rest_.substr(size), kNoBreakSpace)) {
      ++size;
    }
    return std::string(Take(size));
  }

  void ReadStatement(Variables& variables) {
    if (TakeIf("export ") || TakeIf("export\t")) SkipBlanks();
    const Position start = position_;
    const std::string name = TakeName();
    SkipBlanks();
    if (!name.empty() && AtEndOfStatement()) {
      if (const std::string* inherited = Lookup(scope_, name)) variables[name] = *inherited;
      return;
    }
    if (name.empty() || !(TakeIf("=") || TakeIf(":"))) {
      diagnostics_.Error(position_,
                         "expected NAME=value, with letters, digits and _.- in the name");
      return;
    }
    const std::optional<std::string> value = ReadValue();
    if (value && !IsValidUtf8(name + *value)) {
      diagnostics_.Error(start, "this is not UTF-8 text; save the file as UTF-8");
    } else if (value) {
      variables[name] = *value;
    }
  }

  std::optional<std::string> ReadValue() {
    if (format_ == DotenvFormat::kRaw) return std::string(Line());
    const bool after_blank = SkipBlanks();
    const absl::string_view line = Line();
    if (absl::StartsWith(line, "\"") || absl::StartsWith(line, "'")) return ReadQuoted();
    if (after_blank && absl::StartsWith(line, "#")) {
      diagnostics_.Warn(position_, "as in Docker Compose, this is the value and not a comment; ",
                        "for an empty value, put \"\" before it");
    }
    return interpolator_.Expand(absl::StripTrailingAsciiWhitespace(line.substr(0, line.find(" #"))),
                                position_);
  }

  std::optional<std::string> ReadQuoted() {
    const Position start = position_;
    const char quote = rest_.front();
    const size_t close = ClosingQuote(rest_);
    if (close == std::string::npos) {
      diagnostics_.Error(start, "this quote is never closed");
      Take(rest_.size());
      return std::nullopt;
    }
    const std::string text = Unescape(Take(close + 1).substr(1, close - 1), quote);
    SkipBlanks();
    if (!AtEndOfStatement()) {
      diagnostics_.Error(position_, "text follows the quote that closes the one on line ",
                         start.line, "; inside quotes, write a quote as \\", std::string{quote});
      return std::nullopt;
    }
    return quote == '"' ? interpolator_.Expand(text, start) : text;
  }

  absl::string_view rest_;
  Position position_;
  const DotenvFormat format_;
  const Scope scope_;
  Interpolator interpolator_;
  Diagnostics& diagnostics_;
};

}  // namespace

void ReadDotenv(const Source& source, DotenvFormat format, Scope outer, Variables& variables,
                Diagnostics& diagnostics) {
  diagnostics.Redact({&source}, std::numeric_limits<int>::max());
  outer.push_back(&variables);
  DotenvParser(source, format, outer, diagnostics).ReadInto(variables);
}

}  // namespace uc::compose
