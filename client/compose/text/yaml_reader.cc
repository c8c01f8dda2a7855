#include "client/compose/text/yaml_reader.h"

#include <yaml.h>

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/utf8.h"
#include "resolver/quote.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;

// The memory that a tree may take, with each use of an alias counted: about 300,000 values.
constexpr size_t kMaxTreeBytes = 64 << 20;

std::string TextOf(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

bool IsNullWord(absl::string_view text) {
  return text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL";
}

struct TreeSize {
  size_t bytes = 0;
  int depth = 0;
};

TreeSize Measure(const Node& node) {
  TreeSize size = {.bytes = sizeof(Node) + node.text.size()};
  const auto add = [&size](const Node& child, size_t key_bytes) {
    const TreeSize inner = Measure(child);
    size = {size.bytes + key_bytes + inner.bytes, std::max(size.depth, inner.depth + 1)};
  };
  for (const Node& item : node.items) add(item, 0);
  for (const auto& [key, value] : node.entries) add(value, key.size());
  return size;
}

// Builds the tree from libyaml's events. Each Read method starts at its value's first event, and
// returns with the value's last event current.
class YamlReader {
 public:
  YamlReader(const Source& source, Diagnostics& diagnostics)
      : source_(source), diagnostics_(diagnostics) {
    UC_CHECK(yaml_parser_initialize(&parser_) == 1);
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(source.text.data()),
                                 source.text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  std::vector<Node> ReadDocuments() {
    std::vector<Node> documents;
    while (AdvanceUnless(YAML_STREAM_END_EVENT)) {
      if (event_.type == YAML_DOCUMENT_START_EVENT && Advance()) documents.push_back(ReadValue(0));
    }
    if (stopped_) return {{.kind = Kind::kInvalid}};
    return documents;
  }

 private:
  Position At(const yaml_mark_t& mark) const {
    return {&source_, static_cast<int>(mark.line) + 1, static_cast<int>(mark.column) + 1};
  }

  bool Advance() {
    yaml_event_delete(&event_);
    if (stopped_ || yaml_parser_parse(&parser_, &event_) == 1) return !stopped_;
    if (parser_.error == YAML_READER_ERROR) {
      ReportBadCharacter();
    } else {
      ReportSyntaxError();
    }
    return false;
  }

  bool AdvanceUnless(yaml_event_type_t end) { return Advance() && event_.type != end; }

  void Stop(const Position& position, absl::string_view message) {
    if (stopped_) return;
    stopped_ = true;
    // Without a tree, any line may be part of a sensitive value.
    diagnostics_.RedactIfSensitive(source_);
    diagnostics_.Error(position, message);
  }

  void ReportBadCharacter() {
    const absl::string_view text = source_.text;
    if (const absl::string_view valid = ValidUtf8Prefix(text); valid.size() < text.size()) {
      Stop(Position{&source_}.After(valid), "this is not UTF-8 text; save the file as UTF-8");
    } else {
      Stop(Position{&source_}.After(text.substr(0, parser_.problem_offset)),
           "invalid YAML: a control character is not allowed here");
    }
  }

  void ReportSyntaxError() {
    UC_CHECK(parser_.problem != nullptr);
    const absl::string_view problem = parser_.problem;
    std::string message = absl::StrCat("invalid YAML: ", problem);
    Position position = At(parser_.problem_mark);
    if (problem == "found unexpected end of stream") {
      message = "invalid YAML: this quote is never closed";
      position = At(parser_.context_mark);
    } else if (problem == "could not find expected ':'") {
      message = "invalid YAML: expected `key: value`, with a space after the colon";
      position = At(parser_.context_mark);
    } else if (absl::StrContains(problem, "tab") || IsTabAt(parser_.problem_mark)) {
      message = "invalid YAML: indent with spaces, not tabs";
    } else if (absl::StartsWith(problem, "mapping values are not allowed")) {
      absl::StrAppend(&message, "; check the indentation, and quote a value that holds `: `");
    } else if (absl::StrContains(problem, "cannot start any token")) {
      message = "invalid YAML: quote a value that starts with @, % or `, and remove any ``` lines";
    } else if (parser_.context != nullptr) {
      absl::StrAppend(&message, " ", parser_.context, " that starts on line ",
                      At(parser_.context_mark).line);
    }
    if (const size_t at = source_.text.find(kNoBreakSpace); at != std::string::npos) {
      absl::StrAppend(&message, ". Line ", Position().After(source_.text.substr(0, at)).line,
                      " holds a no-break space, as text pasted from the web may");
    }
    Stop(position, message);
  }

  bool IsTabAt(const yaml_mark_t& mark) const {
    absl::string_view rest = source_.text;
    for (size_t i = 0; i < mark.index && !rest.empty(); ++i) ConsumeCodePoint(rest);
    return absl::StartsWith(rest, "\t");
  }

  // Counts a value that is about to be stored at `depth` toward the limits, and returns whether it
  // fits.
  bool Charge(const TreeSize& size, int depth, const Position& position) {
    tree_bytes_ += size.bytes;
    if (depth + size.depth > kMaxYamlDepth) {
      Stop(position, absl::StrCat("nested deeper than the limit of ", kMaxYamlDepth, " levels"));
    } else if (tree_bytes_ > kMaxTreeBytes) {
      Stop(position, "with its aliases expanded, the file is larger than the limit of 64 MiB");
    }
    return !stopped_;
  }

  Node ReadValue(int depth) {
    const Position start = At(event_.start_mark);
    Node node = {.position = start, .last_line = start.line, .key_position = start};
    if (!Charge({.bytes = sizeof(Node)}, depth, start)) return node;
    if (event_.type == YAML_ALIAS_EVENT) return ReadAlias(std::move(node), depth);

    std::string anchor;
    std::string tag;
    const auto note = [&](const auto& data) {
      anchor = TextOf(data.anchor);
      tag = TextOf(data.tag);
    };
    if (event_.type == YAML_SCALAR_EVENT) {
      note(event_.data.scalar);
      ReadScalar(node);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      note(event_.data.sequence_start);
      ReadList(node, depth);
    } else {
      note(event_.data.mapping_start);
      ReadMap(node, depth);
    }
    ApplyTag(tag, node);
    if (!anchor.empty() && Charge(Measure(node), depth, start)) anchors_[anchor] = node;
    return node;
  }

  Node ReadAlias(Node placeholder, int depth) {
    const auto found = anchors_.find(TextOf(event_.data.alias.anchor));
    if (found == anchors_.end()) {
      // The name is left out: it may be a password that starts with a star.
      diagnostics_.Error(placeholder.position,
                         "no anchor of this name ends before here; quote text that starts with *");
    } else if (Charge(Measure(found->second), depth, placeholder.position)) {
      return found->second;
    }
    placeholder.kind = Kind::kInvalid;
    return placeholder;
  }

  void ReadScalar(Node& node) const {
    const auto& scalar = event_.data.scalar;
    node.kind = Kind::kScalar;
    node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    node.plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    // A block scalar ends at the start of the line after it.
    const Position end = At(event_.end_mark);
    node.last_line = std::max(node.position.line, end.column == 1 ? end.line - 1 : end.line);
  }

  void ReadList(Node& node, int depth) {
    node.kind = Kind::kList;
    while (AdvanceUnless(YAML_SEQUENCE_END_EVENT)) node.items.push_back(ReadValue(depth + 1));
  }

  void ReadMap(Node& node, int depth) {
    node.kind = Kind::kMap;
    std::vector<Node> inherited;
    while (AdvanceUnless(YAML_MAPPING_END_EVENT)) {
      const Node key = ReadValue(depth + 1);
      if (!Advance()) return;
      Node value = ReadValue(depth + 1);
      value.key_position = key.position;
      if (key.plain && key.text == "<<") {
        inherited.push_back(std::move(value));
      } else {
        AddEntry(node, key, std::move(value));
      }
    }
    if (inherited.size() > 1) {
      diagnostics_.Error(inherited[1].key_position, "`<<` is given twice; write `<<: [*a, *b]`");
    }
    for (Node& source : inherited) Inherit(node, source, source.key_position);
  }

  void AddEntry(Node& map, const Node& key, Node value) {
    const Node* earlier = map.Find(key.text);
    if (key.kind == Kind::kScalar && earlier == nullptr) {
      map.entries.emplace(key.text, std::move(value));
      return;
    }
    // The value is dropped here, so no later step can tell whether it was a secret.
    diagnostics_.Redact(value);
    if (earlier != nullptr) {
      // The key may be NAME=VALUE with a colon by mistake, so only the name is shown.
      diagnostics_.Error(key.position, "the key ",
                         QuoteInput(key.text.substr(0, key.text.find('='))),
                         " is given twice, first on line ", earlier->key_position.line);
    } else if (key.kind != Kind::kInvalid) {
      diagnostics_.Error(key.position, "a key must be text; quote a value that starts with { or [");
    }
  }

  // Applies a `<<` merge key. The map's own keys take precedence, followed by the earlier source's.
  void Inherit(Node& map, Node& source, const Position& merge_key) {
    if (source.kind == Kind::kMap) {
      map.entries.merge(source.entries);
    } else if (source.kind == Kind::kList) {
      for (Node& item : source.items) Inherit(map, item, merge_key);
    } else if (source.kind != Kind::kInvalid) {
      diagnostics_.Error(merge_key, "`<<` takes a mapping, or a list of mappings");
    }
  }

  void ApplyTag(absl::string_view tag, Node& node) {
    const bool standard = absl::ConsumePrefix(&tag, "tag:yaml.org,2002:");
    if (tag == "!reset") {
      node.tag = Node::Tag::kReset;
    } else if (tag == "!override") {
      node.tag = Node::Tag::kOverride;
    } else if (standard && tag == "str") {
      node.plain = false;
    } else if (standard ? tag == "binary" : !tag.empty()) {
      diagnostics_.Error(node.position,
                         "the only tags are !reset and !override; quote text that starts with !");
      node.kind = Kind::kInvalid;
    }
    if (node.kind == Kind::kScalar && node.plain && IsNullWord(node.text)) {
      node.kind = Kind::kNull;
      node.text.clear();
    }
  }

  const Source& source_;
  Diagnostics& diagnostics_;
  yaml_parser_t parser_ = {};
  yaml_event_t event_ = {};
  std::map<std::string, Node> anchors_;
  size_t tree_bytes_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::vector<Node> ReadYaml(const Source& source, Diagnostics& diagnostics) {
  return YamlReader(source, diagnostics).ReadDocuments();
}

}  // namespace uc::compose
