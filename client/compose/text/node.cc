#include "client/compose/text/node.h"

#include <algorithm>

#include "client/compose/text/scalars.h"

namespace uc::compose {

const Node* Node::Find(const std::string& key) const {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

Node* Node::Find(const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

const Node& Node::At(const std::string& key) const {
  static const Node* const kNothing = new Node;
  const Node* found = Find(key);
  return found == nullptr ? *kNothing : *found;
}

int64_t Node::Integer() const { return ParseInteger(text).value_or(0); }

std::vector<std::string> Node::Keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : entries) keys.push_back(key);
  return keys;
}

std::vector<std::string> Node::Texts() const {
  std::vector<std::string> texts;
  for (const Node& item : items) {
    if (item.kind == Kind::kScalar) texts.push_back(item.text);
  }
  return texts;
}

std::map<std::string, std::string> Node::Pairs() const {
  std::map<std::string, std::string> pairs;
  for (const auto& [name, value] : entries) pairs[name] = value.text;
  return pairs;
}

bool Node::HasError() const {
  return kind == Kind::kInvalid || std::ranges::any_of(items, &Node::HasError) ||
         std::ranges::any_of(entries, [](const auto& entry) { return entry.second.HasError(); });
}

Node Node::Derive(Kind new_kind, std::string new_text) const {
  return {.kind = new_kind,
          .position = position,
          .last_line = last_line,
          .key_position = position,
          .context = context,
          .text = std::move(new_text)};
}

Node& Node::Set(const std::string& key, std::string value) {
  kind = Kind::kMap;
  text.clear();
  return entries[key] = Derive(Kind::kScalar, std::move(value));
}

Node& Node::Default(const std::string& key, Kind new_kind, std::string value) {
  if (Has(key)) return entries[key];
  Node& entry = Set(key, std::move(value));
  entry.kind = new_kind;
  entry.implied = true;
  return entry;
}

}  // namespace uc::compose
