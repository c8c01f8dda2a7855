#include "client/compose/text/interpolation.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace uc::compose {
namespace {

constexpr int kMaxNesting = 32;
constexpr size_t kMaxInsertedBytes = 16 << 20;
// The message never quotes the text, which may be a password with a dollar sign in it.
constexpr char kMalformed[] =
    "invalid interpolation: write ${NAME}, ${NAME:-default}, ${NAME:+other} or ${NAME:?message}, "
    "or $$ for a plain $";

std::string ConsumeName(absl::string_view& text) {
  size_t size = 0;
  while (size < text.size() && (absl::ascii_isalpha(text[size]) || text[size] == '_' ||
                                (size > 0 && absl::ascii_isdigit(text[size])))) {
    ++size;
  }
  std::string name(text.substr(0, size));
  text.remove_prefix(size);
  return name;
}

// Returns the offset of the brace that closes the one just before `text`. If none does, returns
// that of the last brace, as Docker Compose does.
size_t ClosingBrace(absl::string_view text) {
  int open = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '{') ++open;
    if (text[i] == '}' && --open == 0) return i;
  }
  return text.rfind('}');
}

}  // namespace

const std::string* Lookup(const Scope& scope, const std::string& name) {
  for (const Variables* variables : scope) {
    if (const auto found = variables->find(name); found != variables->end()) return &found->second;
  }
  return nullptr;
}

std::optional<std::string> Interpolator::Expand(absl::string_view text, const Position& position) {
  const int errors_before = diagnostics_.error_count();
  position_ = position;
  std::string expanded = Substitute(text, 0);
  if (diagnostics_.error_count() > errors_before || inserted_bytes_ > kMaxInsertedBytes) {
    return std::nullopt;
  }
  return expanded;
}

void Interpolator::Expand(Node& node) {
  if (node.tag == Node::Tag::kReset) return;
  for (Node& item : node.items) Expand(item);
  for (auto& [key, value] : node.entries) Expand(value);
  if (node.kind != Node::Kind::kScalar || !absl::StrContains(node.text, '$')) return;
  node.plain = false;
  // A path that starts with $PWD or $HOME is on the user's computer, like ./ and ~/.
  for (const auto& [name, path_base] :
       {std::pair<std::string, Node::PathBase>("PWD", Node::PathBase::kProject),
        {"HOME", Node::PathBase::kHome}}) {
    absl::string_view rest = node.text;
    if ((absl::ConsumePrefix(&rest, "${") || absl::ConsumePrefix(&rest, "$")) &&
        ConsumeName(rest) == name && Lookup(scope_, name) != nullptr) {
      node.path_base = path_base;
    }
  }
  if (std::optional<std::string> expanded = Expand(node.text, node.position)) {
    node.text = *std::move(expanded);
  } else {
    node.kind = Node::Kind::kInvalid;
  }
}

std::string Interpolator::Substitute(absl::string_view text, int depth) {
  if (depth > kMaxNesting) {
    diagnostics_.Error(position_, "${...} is nested deeper than the limit of ", kMaxNesting);
    return "";
  }
  std::string result;
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string::npos;) {
    result.append(text.data(), dollar);
    text.remove_prefix(dollar + 1);
    if (absl::ConsumePrefix(&text, "{")) {
      const size_t close = ClosingBrace(text);
      result += SubstituteBraced(close == std::string::npos ? "" : text.substr(0, close), depth);
      if (close == std::string::npos) break;
      text.remove_prefix(close + 1);
    } else if (const std::string name = ConsumeName(text); !name.empty()) {
      result += ValueOrWarn(name);
    } else {
      absl::ConsumePrefix(&text, "$");
      result += '$';
    }
  }
  return result.append(text.data(), text.size());
}

std::string Interpolator::SubstituteBraced(absl::string_view body, int depth) {
  const std::string name = ConsumeName(body);
  if (!name.empty() && body.empty()) return ValueOrWarn(name);
  const bool empty_is_unset = absl::ConsumePrefix(&body, ":");
  if (name.empty() || body.empty() || !absl::StrContains("-+?", body.front())) {
    diagnostics_.Error(position_, kMalformed);
    return "";
  }
  const char operation = body.front();
  const absl::string_view operand = body.substr(1);
  const std::string* value = Lookup(scope_, name);
  const bool is_set = value != nullptr && !(empty_is_unset && value->empty());
  if (operation == '+') return is_set ? Substitute(operand, depth + 1) : "";
  if (is_set) return Insert(*value);
  if (operation == '-') return Substitute(operand, depth + 1);
  // The message is shown as typed, since expanding it could print a secret.
  diagnostics_.Error(position_, "the required variable ", name,
                     value == nullptr ? " is not set" : " is empty", operand.empty() ? "" : ": ",
                     operand);
  return "";
}

std::string Interpolator::ValueOrWarn(const std::string& name) {
  if (const std::string* value = Lookup(scope_, name)) return Insert(*value);
  diagnostics_.Warn(position_, "the variable ", name,
                    " is not set, so it reads as empty; for a plain $, write $$");
  return "";
}

std::string Interpolator::Insert(const std::string& value) {
  if (inserted_bytes_ > kMaxInsertedBytes) return "";
  inserted_bytes_ += value.size();
  if (inserted_bytes_ <= kMaxInsertedBytes) return value;
  diagnostics_.Error(position_, "variables add more than the limit of 16 MiB to this file");
  return "";
}

}  // namespace uc::compose
