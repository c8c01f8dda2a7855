#include "client/compose/text/diagnostics.h"

#include <re2/re2.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/utf8.h"

namespace uc::compose {
namespace {

constexpr size_t kMaxShownErrors = 100;
constexpr int kMaxShownColumns = 160;

absl::string_view LineAt(const Position& position) {
  absl::string_view text = position.source->text;
  for (int line = 1; line < position.line; ++line) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return text.substr(0, text.find('\n'));
}

// Returns the line with its value cut off, or an empty string if the line does not start with a
// key, as in the middle of a long value.
std::string KeyWithoutValue(absl::string_view line) {
  static const LazyRE2 kKey = {R"(^(\s*(?:- +["']?[\w.-]+=|(?:- +)?["']?[\w.-]+["']?:(?:\s|$))))"};
  std::string key;
  if (!RE2::PartialMatch({line.data(), line.size()}, *kKey, &key)) return "";
  return key.size() == line.size() ? key : key + "...";
}

// Returns the line with one column for each character, and without control characters.
std::string Printable(absl::string_view line) {
  std::string shown;
  for (int column = 0; !line.empty(); ++column) {
    if (column == kMaxShownColumns) return shown + "...";
    const char32_t code_point = ConsumeCodePoint(line).value_or('?');
    AppendCodePoint(
        code_point < ' ' || (code_point >= 0x7F && code_point < 0xA0) ? ' ' : code_point, shown);
  }
  return shown;
}

}  // namespace

const Source& Diagnostics::AddSource(std::string name, std::string text) {
  sources_.push_back({std::move(name), std::move(text), static_cast<int>(sources_.size()) + 1});
  return sources_.back();
}

void Diagnostics::Redact(const Position& first, int last_line) {
  redacted_.emplace(first.source, first.line, last_line);
}

void Diagnostics::Redact(const Node& node) {
  Redact(node.key_position, node.key_position.line);
  Redact(node.position, node.last_line);
  for (const Node& item : node.items) Redact(item);
  for (const auto& [key, value] : node.entries) Redact(value);
}

void Diagnostics::RedactSensitiveValues(const Node& node) {
  for (const Node& item : node.items) RedactSensitiveValues(item);
  for (const auto& [key, value] : node.entries) {
    sensitive_keys_.contains(key) ? Redact(value) : RedactSensitiveValues(value);
  }
}

void Diagnostics::RedactIfSensitive(const Source& source) {
  const std::string text = absl::AsciiStrToLower(source.text);
  const auto mentions = [&](const std::string& word) { return absl::StrContains(text, word); };
  // "env" also finds a misspelt `environment`, and a YAML anchor for one.
  if (mentions("env") || std::ranges::any_of(sensitive_keys_, mentions)) {
    Redact(Position{&source}, std::numeric_limits<int>::max());
  }
}

absl::Status Diagnostics::Errors() const {
  if (errors_.empty()) return absl::OkStatus();
  std::vector<std::string> reports;
  for (const Diagnostic& error : errors_) {
    if (reports.size() == kMaxShownErrors) {
      reports.push_back(absl::StrCat("and ", errors_.size() - kMaxShownErrors, " more errors"));
      break;
    }
    reports.push_back(error.Headline() + Excerpt(error.position));
  }
  return absl::InvalidArgumentError(absl::StrJoin(reports, "\n"));
}

std::vector<std::string> Diagnostics::Warnings() const {
  std::vector<std::string> lines;
  for (const Diagnostic& warning : warnings_) lines.push_back(warning.Headline());
  return lines;
}

std::string Diagnostics::Diagnostic::Headline() const {
  return position.source == nullptr ? message : absl::StrCat(position.ToString(), ": ", message);
}

bool Diagnostics::Diagnostic::operator<(const Diagnostic& other) const {
  const auto rank = [](const Position& at) {
    return std::tuple(at.source == nullptr ? 0 : at.source->order, at.line, at.column);
  };
  if (rank(position) != rank(other.position)) return rank(position) < rank(other.position);
  return message < other.message;
}

std::string Diagnostics::Excerpt(const Position& position) const {
  if (position.source == nullptr || position.source->text.empty()) return "";
  const bool redacted = std::ranges::any_of(redacted_, [&](const auto& lines) {
    const auto& [source, first, last] = lines;
    return source == position.source && first <= position.line && position.line <= last;
  });
  const std::string line =
      Printable(redacted ? KeyWithoutValue(LineAt(position)) : LineAt(position));
  if (line.empty()) return "";
  const int columns = Position().After(line).column;
  return absl::StrFormat("\n%5d | %s\n      | %*s", position.line, line,
                         std::min(position.column, columns), "^");
}

}  // namespace uc::compose
