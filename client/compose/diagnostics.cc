#include "client/compose/diagnostics.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/runes.h"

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

// Empty if the line does not start with a key, as in the middle of a long value.
std::string KeyAlone(absl::string_view line) {
  static const LazyRE2 kKey = {R"(^(\s*(?:- +["']?[\w.-]+=|(?:- +)?["']?[\w.-]+["']?:(?:\s|$))))"};
  std::string key;
  if (!RE2::PartialMatch({line.data(), line.size()}, *kKey, &key)) return "";
  return key.size() == line.size() ? key : key + "...";
}

// Keeps one column for each character, and nothing that a terminal would obey.
std::string Printable(absl::string_view line) {
  std::string shown;
  for (int column = 0; !line.empty(); ++column) {
    if (column == kMaxShownColumns) return shown + "...";
    const char32_t rune = ConsumeRune(line).value_or('?');
    AppendUtf8(rune < ' ' || (rune >= 0x7F && rune < 0xA0) ? ' ' : rune, shown);
  }
  return shown;
}

// Swapping two neighbours counts as one edit.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::string Folded(absl::string_view word) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(word), {{"-", ""}, {"_", ""}});
}

}  // namespace

const Source& Diagnostics::AddSource(std::string name, std::string text) {
  sources_.push_back({std::move(name), std::move(text), static_cast<int>(sources_.size()) + 1});
  return sources_.back();
}

void Diagnostics::Conceal(const Position& first, int last_line) {
  concealed_.emplace(first.source, first.line, last_line);
}

absl::Status Diagnostics::Errors() const {
  if (errors_.empty()) return absl::OkStatus();
  std::vector<std::string> reports;
  for (const Finding& error : errors_) {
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
  for (const Finding& warning : warnings_) lines.push_back(warning.Headline());
  return lines;
}

std::string Diagnostics::Finding::Headline() const {
  return position.source == nullptr ? message : absl::StrCat(position.ToString(), ": ", message);
}

bool Diagnostics::Finding::operator<(const Finding& other) const {
  const auto rank = [](const Position& at) {
    return std::tuple(at.source == nullptr ? 0 : at.source->order, at.line, at.column);
  };
  if (rank(position) != rank(other.position)) return rank(position) < rank(other.position);
  return message < other.message;
}

void Diagnostics::Add(std::set<Finding>& findings, const Position& position, std::string message) {
  findings.insert({position, std::move(message)});
}

std::string Diagnostics::Excerpt(const Position& position) const {
  if (position.source == nullptr || position.source->text.empty()) return "";
  const bool concealed = std::ranges::any_of(concealed_, [&](const auto& lines) {
    const auto& [source, first, last] = lines;
    return source == position.source && first <= position.line && position.line <= last;
  });
  const std::string line = Printable(concealed ? KeyAlone(LineAt(position)) : LineAt(position));
  if (line.empty()) return "";
  const int columns = Position().After(line).column;
  return absl::StrFormat("\n%5d | %s\n      | %*s", position.line, line,
                         std::min(position.column, columns), "^");
}

std::string Closest(absl::string_view word, const std::vector<std::string>& candidates) {
  constexpr size_t kMaxWordBytes = 64;
  if (word.size() > kMaxWordBytes) return "";
  std::string closest;
  size_t least = std::clamp<size_t>(word.size() / 3, 1, 3) + 1;
  for (const std::string& candidate : candidates) {
    if (const size_t distance = EditDistance(Folded(word), Folded(candidate)); distance < least) {
      least = distance;
      closest = candidate;
    }
  }
  return closest;
}

}  // namespace uc::compose
