#pragma once

#include <string>
#include <vector>

#include "base/spelling.h"
#include "client/compose/diagnostics.h"
#include "client/compose/node.h"

namespace uc::compose {

// A value of the file, with the name under which its faults are reported.
class Field {
 public:
  Field(const Node& node, std::string name, Diagnostics& diagnostics)
      : node_(&node), name_(std::move(name)), diagnostics_(&diagnostics) {}

  const Node& node() const { return *node_; }
  const Node* operator->() const { return node_; }
  // Such as healthcheck.interval. It leaves the service out, so that a fault in an anchor which
  // several services use is one fault.
  const std::string& name() const { return name_; }
  Diagnostics& diagnostics() const { return *diagnostics_; }
  bool Is(Node::Kind kind) const { return node_->kind == kind; }

  // Those of a list that hold no fault.
  std::vector<Field> Items() const;
  // A null value if there is none.
  Field At(const std::string& key) const;

  template <typename... Pieces>
  void Error(const Pieces&... pieces) const {
    if (!Is(Node::Kind::kFaulty)) diagnostics_->Error(node_->position, Prefix(), pieces...);
  }

  template <typename... Pieces>
  void Warn(const Pieces&... pieces) const {
    diagnostics_->Warn(node_->position, Prefix(), pieces...);
  }

  // See Diagnostics::Slip. `mend` says what to write.
  void Slip(absl::string_view mend) const {
    diagnostics_->Slip(node_->position,
                       absl::StrCat(Prefix(), "Docker Compose refuses this; ", mend));
  }

  // Reports "expected WHAT, not a list", or whichever kind of value this is.
  void Expected(absl::string_view what) const;
  // As Expected, for a mapping.
  void ExpectedMap() const;

 private:
  std::string Prefix() const { return name_.empty() ? "" : name_ + ": "; }

  const Node* node_;
  std::string name_;
  Diagnostics* diagnostics_;
};

// Keeps every line of the value out of error messages.
void Conceal(const Node& node, Diagnostics& diagnostics);

// For a value that the table of keys is not applied to: conceals each part with a private name.
void ConcealPrivateParts(const Node& node, Diagnostics& diagnostics);

using uc::DidYouMean;
// Among the keys of a map.
std::string Suggestion(absl::string_view word, const Node& map);

}  // namespace uc::compose
