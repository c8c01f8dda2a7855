// Gives the values of one file their canonical form, as the key table describes: long syntax, one
// spelling for each number, and absolute paths.
#pragma once

#include "client/compose/load/key.h"
#include "client/compose/text/field.h"

namespace uc::compose {

// Rewrites parsed values into their canonical form, and marks a value that does not fit its key as
// invalid. One canonicalizer serves a whole project, so that it can limit the project's size.
class Canonicalizer {
 public:
  explicit Canonicalizer(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  // Rewrites `node`, which must be interpolated already. `context` must outlive the node. Errors
  // refer to the node as `name`.
  void Rewrite(Node& node, const Key& key, const FileContext& context,
               const std::string& name = "");

  // Counts a copy of `node` toward the size limit. Reports an error and returns false once the
  // limit is passed.
  bool Charge(const Node& node);

 private:
  bool ChargeBytes(size_t bytes, const Position& position);
  void RewriteList(Node& node, const Key& key, const Field& field);
  void RewriteSection(Node& node, const Key& key, const Field& field);

  Diagnostics& diagnostics_;
  size_t bytes_ = 0;
};

// Applies the key table's defaults and checks that need the merged files, to `node` and all below.
void Complete(Node& node, const Key& key, const Field& field);

}  // namespace uc::compose
