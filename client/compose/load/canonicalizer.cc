#include "client/compose/load/canonicalizer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/spelling.h"
#include "base/utf8.h"
#include "client/compose/load/merge.h"
#include "client/compose/load/short_syntax.h"
#include "client/compose/text/scalars.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;
using MaybeText = std::optional<std::string>;

constexpr size_t kMaxProjectBytes = 128 << 20;

std::string DescribeType(const Key& key) {
  switch (key.type) {
    case Type::kBool:
      return "true or false";
    case Type::kInteger:
    case Type::kLimit:
      return key.most < INT32_MAX
                 ? absl::StrCat("a whole number from ", key.least, " to ", key.most)
             : key.least < -1 ? "a whole number"
                              : absl::StrCat("a whole number, ", key.least, " or more");
    case Type::kNumber:
      return "a number such as 0.5";
    case Type::kBytes:
      return "a size such as 512m or 2g";
    case Type::kDuration:
      return "a duration with its unit, such as 30s or 1m30s";
    case Type::kFileMode:
      return "a mode such as 0440";
    default:
      return key.words.empty() ? "text" : absl::StrJoin(key.words, " or ");
  }
}

// Returns the text that Docker Compose gets from its YAML parser for this scalar.
std::string AsYamlReadsIt(const Field& field) {
  return field->plain ? ParsePlainScalar(field->text).text : field->text;
}

MaybeText CanonicalInteger(const Field& field, const Key& key) {
  const std::optional<int64_t> value = ParseInteger(AsYamlReadsIt(field));
  if (!value || *value < key.least || *value > key.most) return std::nullopt;
  if (ParseInteger(field->text).value_or(*value) != *value) {
    field.Warn("YAML takes a leading 0 to mean octal, so this is ", *value);
  }
  return absl::StrCat(*value);
}

MaybeText CanonicalFileMode(const Field& field) {
  const std::optional<int64_t> mode = ParseFileMode(field->text, field->plain);
  if (!mode) return std::nullopt;
  if (field->plain && !field->text.starts_with('0')) field.Warn(kDecimalMode);
  return absl::StrFormat("0%o", *mode);
}

std::string CanonicalValue(const Field& field) {
  std::string text = AsYamlReadsIt(field);
  // The value is not shown, as it may be a secret.
  if (text != field->text) {
    field.Warn("YAML reads this as a number, a date or a boolean and respells it, as it makes 1.1 ",
               "of 1.10 and 18 of 022; quote it to keep it as typed");
  }
  return text;
}

template <typename T, typename Format>
MaybeText FormatIfParsed(const std::optional<T>& value, Format format) {
  return value ? MaybeText(format(*value)) : std::nullopt;
}

MaybeText CanonicalScalar(const Field& field, const Key& key) {
  const std::string& text = field->text;
  switch (key.type) {
    case Type::kValue:
      return CanonicalValue(field);
    case Type::kBool:
      return FormatIfParsed(ParseBool(text), [](bool value) { return value ? "true" : "false"; });
    case Type::kInteger:
    case Type::kLimit:
      return CanonicalInteger(field, key);
    case Type::kNumber:
      return FormatIfParsed(ParseNumber(AsYamlReadsIt(field)), FormatNumber);
    case Type::kBytes:
      if (text == "-1") return text;
      return FormatIfParsed(ParseBytes(AsYamlReadsIt(field)),
                            [](int64_t n) { return absl::StrCat(n); });
    case Type::kDuration:
      return FormatIfParsed(ParseDuration(text), FormatGoDuration);
    case Type::kFileMode:
      return CanonicalFileMode(field);
    default:
      if (!key.words.empty() && std::ranges::count(key.words, text) == 0) return std::nullopt;
      return text;
  }
}

// Returns whether the value fits its key.
bool RewriteScalar(Node& node, const Key& key, const Field& field) {
  if (node.kind != Kind::kScalar) {
    field.Expected(DescribeType(key));
  } else if (!IsValidUtf8(node.text)) {
    field.Error("a variable in it is not UTF-8 text");
  } else if (MaybeText text = CanonicalScalar(field, key)) {
    if (key.type == Type::kText && node.plain &&
        (ParsePlainScalar(node.text).is_json || ParsePlainScalar(node.text).text != node.text)) {
      field.ErrorIfStrict("it is text, so quote it");
    }
    node.text = *std::move(text);
    node.plain = false;
    if (key.type == Type::kPath) MakeAbsolute(node, *node.context);
    return true;
  } else {
    field.Error("expected ", DescribeType(key), ", not ", QuoteInput(node.text));
  }
  return false;
}

void ReportUnknownKey(const std::string& name, Node& value, const Key& section,
                      Diagnostics& diagnostics) {
  std::vector<std::string> known;
  for (const Key& key : section.keys) known.push_back(key.name);
  const std::string meant = ClosestMatch(name, known);
  diagnostics.RedactSensitiveValues(value);
  if (name.starts_with("x-")) {
    if (!meant.starts_with("x-")) return;
    diagnostics.Warn(value.key_position, QuoteInput(name), " means nothing to uc",
                     DidYouMean(name, known));
    return;
  }
  // The unknown key may be a variable that was meant for an `environment`, even with its value in
  // the key, as in `A=b: c`.
  if (meant.empty() || section.Find(meant)->sensitive) diagnostics.Redact(value);
  std::string hint = DidYouMean(name, known);
  if (absl::StrContains(name, kNoBreakSpace)) {
    hint = "; it holds a no-break space, as text pasted from the web may";
  } else if (section.Find("services") != nullptr && (value.Has("image") || value.Has("build"))) {
    hint = "; a service goes under `services:`";
  }
  diagnostics.Error(value.key_position, "unknown key ", QuoteInput(name.substr(0, name.find('='))),
                    hint);
  value.kind = Kind::kInvalid;
}

size_t BytesOf(const Node& node) {
  size_t bytes = sizeof(Node) + node.text.size();
  for (const Node& item : node.items) bytes += BytesOf(item);
  for (const auto& [name, value] : node.entries) bytes += BytesOf(value);
  return bytes;
}

void Invalidate(Node& node) {
  node.kind = Kind::kInvalid;
  node.items.clear();
  node.entries.clear();
}

// Returns the name under which errors about a key are reported. The name starts below the service.
std::string NameOf(const Field& parent, const std::string& name, const Key& key) {
  return key.is_service ? "" : parent.At(name).name();
}

}  // namespace

void Canonicalizer::Rewrite(Node& node, const Key& key, const FileContext& context,
                            const std::string& name) {
  node.context = &context;
  if (key.sensitive) diagnostics_.Redact(node);
  if (node.tag == Node::Tag::kReset || node.kind == Kind::kNull || node.kind == Kind::kInvalid) {
    return;
  }
  if (!ChargeBytes(sizeof(Node) + node.text.size(), node.position)) return Invalidate(node);
  const Field field(node, name, diagnostics_);
  const int errors_before = diagnostics_.error_count();
  if (key.expand != nullptr) key.expand(node, field);
  if (diagnostics_.error_count() > errors_before) {
    Invalidate(node);
  } else if (key.type == Type::kList) {
    RewriteList(node, key, field);
  } else if (key.type == Type::kSection || (key.type == Type::kLimit && node.kind == Kind::kMap)) {
    RewriteSection(node, key, field);
  } else if (!RewriteScalar(node, key, field)) {
    Invalidate(node);
  }
}

void Canonicalizer::RewriteList(Node& node, const Key& key, const Field& field) {
  if (node.kind != Kind::kList) {
    field.Expected("a list");
    return Invalidate(node);
  }
  for (Node& item : std::exchange(node.items, {})) {
    if (item.tag == Node::Tag::kReset) continue;
    if (item.kind == Kind::kNull || item.kind == Kind::kList) {
      Field(item, field.name(), diagnostics_).Expected("an item");
      Invalidate(item);
    }
    Rewrite(item, key.item(), *node.context, field.name());
    if (item.kind == Kind::kList) {
      std::ranges::move(item.items, std::back_inserter(node.items));
    } else {
      node.items.push_back(std::move(item));
    }
  }
  if (key.identity != nullptr || (!key.replace_on_merge && key.item().type != Type::kSection)) {
    DropRepeats(node, &key);
  }
}

void Canonicalizer::RewriteSection(Node& node, const Key& key, const Field& field) {
  // The value is a list item whose short form, such as a port range, has expanded into several.
  if (node.kind == Kind::kList && key.name.empty()) {
    for (Node& item : node.items) Rewrite(item, key, *node.context, field.name());
    return;
  }
  if (node.kind != Kind::kMap) {
    field.ExpectedMap();
    return Invalidate(node);
  }
  for (auto& [name, value] : node.entries) {
    if (const Key* inner = key.Find(name)) {
      Rewrite(value, *inner, *node.context, NameOf(field, name, *inner));
    } else {
      ReportUnknownKey(name, value, key, diagnostics_);
    }
  }
}

bool Canonicalizer::Charge(const Node& node) {
  return bytes_ <= kMaxProjectBytes && ChargeBytes(BytesOf(node), node.position);
}

bool Canonicalizer::ChargeBytes(size_t bytes, const Position& position) {
  if (bytes_ > kMaxProjectBytes) return false;
  bytes_ += bytes;
  if (bytes_ <= kMaxProjectBytes) return true;
  diagnostics_.Error(position, "with its ranges, `extends`, `include` and `env_file` expanded, ",
                     "the project is larger than the limit of 128 MiB");
  return false;
}

void Complete(Node& node, const Key& key, const Field& field) {
  if (node.kind == Kind::kInvalid) return;
  if (node.kind == Kind::kNull && key.name != "*") {
    if (!key.nullable && node.context != nullptr)
      field.ErrorIfStrict("give it a value, or leave the key out");
    return;
  }
  Diagnostics& diagnostics = field.diagnostics();
  for (Node& item : node.items) Complete(item, key.item(), Field(item, field.name(), diagnostics));
  for (auto& [name, value] : node.entries) {
    if (const Key* inner = key.Find(name)) {
      Complete(value, *inner, Field(value, NameOf(field, name, *inner), diagnostics));
    }
  }
  // A missing or misplaced key may be the result of an error that is already reported.
  if (!key.is_service && node.HasError()) return;
  const int errors_before = diagnostics.error_count();
  for (const Key& inner : key.keys) {
    if (inner.required && node.kind == Kind::kMap && !node.Has(inner.name)) {
      field.Error("`", inner.name, "` is missing");
    }
  }
  if (diagnostics.error_count() == errors_before && key.complete != nullptr) {
    key.complete(node, field);
  }
  if (diagnostics.error_count() > errors_before && !key.is_service) Invalidate(node);
}

}  // namespace uc::compose
