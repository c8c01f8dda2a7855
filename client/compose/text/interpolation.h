#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/compose/text/diagnostics.h"
#include "client/compose/text/node.h"

namespace uc::compose {

// The maps in which a variable is looked up, in order. The maps may change while the scope is in
// use.
using Scope = std::vector<const Variables*>;

// Returns null if the variable is not set.
const std::string* Lookup(const Scope& scope, const std::string& name);

// Expands $NAME, ${NAME}, ${NAME:-default}, ${NAME:+other} and ${NAME:?message}, the last three
// also without the colon, and reads $$ as $. One interpolator serves one file, so that it can limit
// how much the file grows.
class Interpolator {
 public:
  Interpolator(Scope scope, Diagnostics& diagnostics)
      : scope_(std::move(scope)), diagnostics_(diagnostics) {}

  // Returns nothing after reporting an error at `position`.
  std::optional<std::string> Expand(absl::string_view text, const Position& position);

  // Expands every value of a tree, but no key. A value with an error becomes invalid.
  void Expand(Node& node);

 private:
  std::string Substitute(absl::string_view text, int depth);
  std::string SubstituteBraced(absl::string_view body, int depth);
  std::string ValueOrWarn(const std::string& name);
  std::string Insert(const std::string& value);

  const Scope scope_;
  Diagnostics& diagnostics_;
  Position position_;
  size_t inserted_bytes_ = 0;
};

}  // namespace uc::compose
