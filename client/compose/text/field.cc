#include "client/compose/text/field.h"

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

std::vector<Field> Field::Items() const {
  std::vector<Field> items;
  for (const Node& item : node_->items) {
    if (!item.HasError()) items.emplace_back(item, name_, *diagnostics_);
  }
  return items;
}

Field Field::At(const std::string& key) const {
  // The text after a `=` in a key was meant as a value, which may be a secret.
  return {node_->At(key),
          absl::StrCat(name_, name_.empty() ? "" : ".", key.substr(0, key.find('='))),
          *diagnostics_};
}

void Field::Expected(absl::string_view what) const {
  Error("expected ", what, ", not ", Describe(node_->kind));
}

void Field::ExpectedMap() const {
  // The value may have been meant for a sensitive key.
  diagnostics_->Redact(*node_);
  Expected("a mapping of `key: value` lines");
}

}  // namespace uc::compose
