#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/compose/diagnostics.h"
#include "client/compose/node.h"

namespace uc::compose {

// A value of the file, read as the type that its key wants. A reading that fails reports the error
// under the key's name, and returns nothing.
class Field {
 public:
  Field(const Node& node, std::string name, Diagnostics& diagnostics)
      : node_(&node), name_(std::move(name)), diagnostics_(&diagnostics) {}

  const Node& node() const { return *node_; }
  // Such as healthcheck.interval. It leaves the service out, so that a fault in an anchor which
  // several services use is one fault.
  const std::string& name() const { return name_; }
  bool Is(Node::Kind kind) const { return node_->kind == kind; }

  std::optional<std::string> Text() const;
  std::optional<bool> Bool() const;
  std::optional<int64_t> Integer(int64_t least, int64_t most) const;
  std::optional<absl::Duration> Duration() const;
  std::optional<int64_t> Bytes() const;
  std::optional<int64_t> NanoCpus() const;
  std::optional<std::string> OneOf(const std::vector<std::string>& words) const;

  // Of a list.
  std::vector<Field> Items() const;
  std::vector<std::string> Texts() const;

  // Whether this is a map. If not, that is reported.
  bool ExpectMap() const;
  // As ExpectMap, and it reports each key that is neither among `keys` nor an x- extension.
  bool ExpectKeys(const std::vector<std::string>& keys) const;
  void ReportUnknownKey(const std::string& key, const std::vector<std::string>& known) const;
  // Nothing if the key is absent or null.
  std::optional<Field> Find(const std::string& key) const;
  // The key must be there.
  Field Child(const std::string& key) const;

  template <typename... Pieces>
  void Error(const Pieces&... pieces) const {
    if (!Is(Node::Kind::kFaulty)) diagnostics_->Error(node_->position, name_, ": ", pieces...);
  }

  template <typename... Pieces>
  void Warn(const Pieces&... pieces) const {
    diagnostics_->Warn(node_->position, name_, ": ", pieces...);
  }

  // Reports "expected WHAT, not a list", or whichever kind of value this is.
  void Expected(absl::string_view what) const;

 private:
  template <typename Parse>
  auto Parsed(Parse parse, absl::string_view what) const -> decltype(parse(""));

  const Node* node_;
  std::string name_;
  Diagnostics* diagnostics_;
};

// Keeps every line of the value out of error messages.
void Conceal(const Node& node, Diagnostics& diagnostics);

}  // namespace uc::compose
