#include "client/compose/load/merge.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace uc::compose {
namespace {

using Kind = Node::Kind;
using Tag = Node::Tag;

std::string Fingerprint(const Node& node) {
  std::string text = absl::StrCat("(", node.text.size(), ":", node.text);
  for (const Node& item : node.items) text += Fingerprint(item);
  for (const auto& [name, value] : node.entries) {
    absl::StrAppend(&text, name.size(), ":", name, Fingerprint(value));
  }
  return text + ")";
}

// A change of the log driver replaces the section, for one driver's options mean nothing to
// another.
bool ChangesLogDriver(const Node& base, const Node& later, const Key* key) {
  return key != nullptr && key->name == "logging" && base.Has("driver") && later.Has("driver") &&
         base.At("driver").text != later.At("driver").text;
}

std::string TextOr(const Node& node, const std::string& fallback) {
  return node.text.empty() ? fallback : node.text;
}

std::string TargetUnder(const std::string& folder, const Node& grant) {
  const std::string target = TextOr(grant.At("target"), grant.At("source").text);
  return target.starts_with('/') ? target : folder + target;
}

}  // namespace

void Merge(Node& base, Node later, const Key* key) {
  const bool replaces = later.tag != Tag::kNone || (key != nullptr && key->replace_on_merge) ||
                        ChangesLogDriver(base, later, key);
  if (!replaces && later.kind == Kind::kNull && base.position.source != nullptr) return;
  if (replaces || base.kind != later.kind || later.kind == Kind::kScalar ||
      later.kind == Kind::kNull) {
    base = std::move(later);
    return;
  }
  for (auto& [name, value] : later.entries) {
    Merge(base.entries[name], std::move(value), key == nullptr ? nullptr : key->Find(name));
  }
  std::ranges::move(later.items, std::back_inserter(base.items));
  DropRepeats(base, key);
  base.key_position = later.key_position;
}

void ApplyTags(Node& node) {
  node.tag = Tag::kNone;
  std::erase_if(node.items, [](const Node& item) { return item.tag == Tag::kReset; });
  std::erase_if(node.entries, [](const auto& entry) { return entry.second.tag == Tag::kReset; });
  for (Node& item : node.items) ApplyTags(item);
  for (auto& [name, value] : node.entries) ApplyTags(value);
}

void DropRepeats(Node& list, const Key* key) {
  const Key::Identity identity =
      key != nullptr && key->identity != nullptr ? key->identity : Fingerprint;
  std::map<std::string, size_t> places;
  for (Node& item : std::exchange(list.items, {})) {
    const size_t place = item.HasError()
                             ? list.items.size()
                             : places.emplace(identity(item), list.items.size()).first->second;
    if (place == list.items.size()) list.items.emplace_back();
    list.items[place] = std::move(item);
  }
}

std::string PathOfItem(const Node& item) { return item.At("path").text; }

std::string TargetOfItem(const Node& item) { return TextOr(item.At("target"), Fingerprint(item)); }

std::string BindingOfPort(const Node& port) {
  return absl::StrCat(TextOr(port.At("host_ip"), "0.0.0.0"), " ", port.At("published").text, " ",
                      port.At("target").text, " ", TextOr(port.At("protocol"), "tcp"));
}

std::string TargetOfConfig(const Node& grant) { return TargetUnder("/", grant); }

std::string TargetOfSecret(const Node& grant) { return TargetUnder("/run/secrets/", grant); }

}  // namespace uc::compose
