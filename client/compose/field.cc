#include "client/compose/field.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/compose/scalars.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

const char* Describe(Kind kind) {
  switch (kind) {
    case Kind::kScalar:
      return "a single value";
    case Kind::kList:
      return "a list";
    case Kind::kMap:
      return "a mapping";
    default:
      return "nothing";
  }
}

}  // namespace

template <typename Parse>
auto Field::Parsed(Parse parse, absl::string_view what) const -> decltype(parse("")) {
  if (!Is(Kind::kScalar)) {
    Expected(what);
    return std::nullopt;
  }
  auto value = parse(node_->text);
  if (!value) Error("expected ", what, ", not ", QuoteInput(node_->text));
  return value;
}

std::optional<std::string> Field::Text() const {
  if (!Is(Kind::kScalar)) {
    Expected("text");
    return std::nullopt;
  }
  if (node_->plain && ComposeRespells(node_->text)) {
    Warn("kept as typed, but Docker Compose would read a number, a date or a boolean here and ",
         "spell it differently; quote it");
  }
  return node_->text;
}

std::optional<bool> Field::Bool() const { return Parsed(ParseBool, "true or false"); }

std::optional<int64_t> Field::Integer(int64_t least, int64_t most) const {
  const std::optional<int64_t> value = Parsed(
      [&](absl::string_view text) {
        const std::optional<int64_t> number = ParseInteger(text);
        return number >= least && number <= most ? number : std::nullopt;
      },
      most < INT32_MAX ? absl::StrCat("a whole number from ", least, " to ", most)
                       : absl::StrCat("a whole number, ", least, " or more"));
  if (value > 7 && node_->plain && node_->text.starts_with('0')) {
    Warn("read as ", *value, ", but Docker Compose may take a leading 0 to mean octal");
  }
  return value;
}

std::optional<absl::Duration> Field::Duration() const {
  return Parsed(ParseDuration, "a duration with its unit, such as 30s or 1m30s");
}

std::optional<int64_t> Field::Bytes() const {
  return Parsed(ParseBytes, "a size such as 512m or 2g");
}

std::optional<int64_t> Field::NanoCpus() const {
  return Parsed(ParseNanoCpus, "a number of CPUs such as 0.5");
}

std::optional<std::string> Field::OneOf(const std::vector<std::string>& words) const {
  return Parsed(
      [&](absl::string_view text) {
        return std::ranges::count(words, text) > 0 ? std::optional(std::string(text))
                                                   : std::nullopt;
      },
      absl::StrJoin(words, " or "));
}

std::vector<Field> Field::Items() const {
  if (!Is(Kind::kList)) Expected("a list");
  std::vector<Field> items;
  for (const Node& item : node_->items) items.emplace_back(item, name_, *diagnostics_);
  return items;
}

std::vector<std::string> Field::Texts() const {
  std::vector<std::string> texts;
  for (const Field& item : Items()) {
    if (std::optional<std::string> text = item.Text()) texts.push_back(*std::move(text));
  }
  return texts;
}

bool Field::ExpectMap() const {
  if (Is(Kind::kMap)) return true;
  Conceal(*node_, *diagnostics_);  // What was meant is unknown.
  Expected("a mapping of `key: value` lines");
  return false;
}

bool Field::ExpectKeys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : node_->entries) {
    if (std::ranges::count(keys, key) == 0 && !key.starts_with("x-")) ReportUnknownKey(key, keys);
  }
  return ExpectMap();
}

void Field::ReportUnknownKey(const std::string& key, const std::vector<std::string>& known) const {
  const Node& value = *node_->Find(key);
  const std::string meant = Closest(key, known);
  // It may be a variable that slipped out of an environment, even with its value, as in A=b: c.
  if (meant.empty() || meant == "environment") Conceal(value, *diagnostics_);
  const bool no_break_space = absl::StrContains(key, kNoBreakSpace);
  diagnostics_->Error(value.key_position, "unknown key ", QuoteInput(key.substr(0, key.find('='))),
                      no_break_space
                          ? "; it holds a no-break space, as text pasted from the web may"
                      : meant.empty() ? ""
                                      : "; did you mean " + QuoteInput(meant) + "?");
}

std::optional<Field> Field::Find(const std::string& key) const {
  const Node* child = node_->Find(key);
  if (child == nullptr || child->kind == Kind::kNull) return std::nullopt;
  return Child(key);
}

Field Field::Child(const std::string& key) const {
  return {node_->entries.at(key), name_.empty() ? key : absl::StrCat(name_, ".", key),
          *diagnostics_};
}

void Field::Expected(absl::string_view what) const {
  Error("expected ", what, ", not ", Describe(node_->kind));
}

void Conceal(const Node& node, Diagnostics& diagnostics) {
  diagnostics.Conceal(node.key_position, node.key_position.line);
  diagnostics.Conceal(node.position, node.last_line);
  for (const Node& item : node.items) Conceal(item, diagnostics);
  for (const auto& [key, value] : node.entries) Conceal(value, diagnostics);
}

}  // namespace uc::compose
