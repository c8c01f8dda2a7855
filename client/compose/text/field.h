#pragma once

#include <string>
#include <vector>

#include "client/compose/text/diagnostics.h"
#include "client/compose/text/node.h"

namespace uc::compose {

// A view of one node, with the name under which its errors are reported. A field is cheap to copy,
// and must not outlive its node.
class Field {
 public:
  Field(const Node& node, std::string name, Diagnostics& diagnostics)
      : node_(&node), name_(std::move(name)), diagnostics_(&diagnostics) {}

  const Node& node() const { return *node_; }
  const Node* operator->() const { return node_; }
  // The name is a path such as healthcheck.interval. The service is left out, so that an error in a
  // YAML anchor that several services use is reported once.
  const std::string& name() const { return name_; }
  Diagnostics& diagnostics() const { return *diagnostics_; }
  bool Is(Node::Kind kind) const { return node_->kind == kind; }

  // Returns the items of a list that have no error.
  std::vector<Field> Items() const;
  // Returns the entry of a mapping, or a null value if there is no such entry.
  Field At(const std::string& key) const;

  template <typename... Pieces>
  void Error(const Pieces&... pieces) const {
    if (!Is(Node::Kind::kInvalid)) diagnostics_->Error(node_->position, Prefix(), pieces...);
  }

  template <typename... Pieces>
  void Warn(const Pieces&... pieces) const {
    diagnostics_->Warn(node_->position, Prefix(), pieces...);
  }

  // See Diagnostics::ErrorIfStrict. `remedy` says what to write instead.
  void ErrorIfStrict(absl::string_view remedy) const {
    diagnostics_->ErrorIfStrict(node_->position,
                                absl::StrCat(Prefix(), "Docker Compose refuses this; ", remedy));
  }

  // Reports "expected WHAT, not a list", or whichever kind of value this is.
  void Expected(absl::string_view what) const;
  // Reports that a mapping was expected, and redacts the value.
  void ExpectedMap() const;

 private:
  std::string Prefix() const { return name_.empty() ? "" : name_ + ": "; }

  const Node* node_;
  std::string name_;
  Diagnostics* diagnostics_;
};

}  // namespace uc::compose
