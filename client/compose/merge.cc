#include "client/compose/merge.h"

#include <set>
#include <string>
#include <utility>

#include "client/compose/field.h"
#include "client/compose/keys.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;
using Tag = Node::Tag;

Shape ShapeOf(const Key* key) { return key == nullptr ? Shape::kPlain : key->shape; }

void WrapInList(Node& node) {
  Node item = node;
  item.tag = Tag::kNone;
  node.kind = Kind::kList;
  node.text.clear();
  node.items.push_back(std::move(item));
}

void ListToMap(Node& node, const Key& key, Diagnostics& diagnostics) {
  const bool has_values = key.shape == Shape::kVariables;
  for (Node& item : std::exchange(node.items, {})) {
    if (item.kind != Kind::kScalar) {
      Field(item, std::string(key.name()), diagnostics)
          .Expected(has_values ? "NAME=value (in quotes, if it holds `: `)" : "a name");
      continue;
    }
    const size_t equals = has_values ? item.text.find('=') : std::string::npos;
    const std::string name = item.text.substr(0, equals);
    item.kind = equals == std::string::npos ? Kind::kNull : Kind::kScalar;
    item.text.erase(0, equals == std::string::npos ? equals : equals + 1);
    item.plain = false;
    node.entries[name] = std::move(item);
  }
  node.kind = Kind::kMap;
}

void ExpandShortForms(Node& node, const Key* key, Diagnostics& diagnostics) {
  const Shape shape = ShapeOf(key);
  if (shape == Shape::kVariables) Conceal(node, diagnostics);
  if (shape == Shape::kList && node.kind == Kind::kScalar) WrapInList(node);
  if ((shape == Shape::kNames || shape == Shape::kVariables) && node.kind == Kind::kList) {
    ListToMap(node, *key, diagnostics);
  }
  for (auto& [name, value] : node.entries) {
    // Extensions and unsupported keys have environments too.
    const Key* service = FindKey(FindKey(&RootKey(), "services"), "*");
    if (name == "environment") Conceal(value, diagnostics);
    const bool of_hook = name == "environment" && key != nullptr && key->name() == "x-pre_deploy";
    ExpandShortForms(value, FindKey(of_hook ? service : key, name), diagnostics);
  }
}

void DropResets(Node& node) {
  std::erase_if(node.items, [](const Node& item) { return item.tag == Tag::kReset; });
  std::erase_if(node.entries, [](const auto& entry) { return entry.second.tag == Tag::kReset; });
  for (Node& item : node.items) DropResets(item);
  for (auto& [name, value] : node.entries) DropResets(value);
}

void Replace(Node& base, Node later) {
  DropResets(later);
  base = std::move(later);
}

void AppendNewItems(Node& base, Node later) {
  DropResets(later);
  std::set<std::string> present;
  for (const Node& item : base.items) present.insert(item.text);
  for (Node& item : later.items) {
    if (item.kind != Kind::kScalar || !present.contains(item.text)) {
      base.items.push_back(std::move(item));
    }
  }
}

void Merge(Node& base, Node later, const Key* key);

void MergeEntries(Node& base, Node later, const Key* key) {
  for (auto& [name, value] : later.entries) {
    if (value.tag == Tag::kReset) {
      base.entries.erase(name);
    } else if (!base.entries.contains(name) || ShapeOf(key) == Shape::kVariables) {
      Replace(base.entries[name], std::move(value));
    } else {
      Merge(base.entries[name], std::move(value), FindKey(key, name));
    }
  }
}

void Merge(Node& base, Node later, const Key* key) {
  const bool replaces = later.tag == Tag::kOverride || ShapeOf(key) == Shape::kWhole;
  if (!replaces && later.kind == Kind::kNull) return;
  if (!replaces && base.kind == Kind::kMap && later.kind == Kind::kMap) {
    MergeEntries(base, std::move(later), key);
  } else if (!replaces && base.kind == Kind::kList && later.kind == Kind::kList) {
    AppendNewItems(base, std::move(later));
  } else {
    Replace(base, std::move(later));
  }
}

}  // namespace

void MergeDocument(Node document, Node& project, Diagnostics& diagnostics) {
  ExpandShortForms(document, &RootKey(), diagnostics);
  Merge(project, std::move(document), &RootKey());
}

}  // namespace uc::compose
