// Gives the values of one file their canonical form, by the table of keys: long syntax, one
// spelling for each number, and absolute paths. A value that does not fit becomes faulty.
#pragma once

#include "client/compose/field.h"
#include "client/compose/keys.h"

namespace uc::compose {

// One serves a whole project, and limits its size.
class Canonicalizer {
 public:
  explicit Canonicalizer(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  // `node` is interpolated already. `context` must outlive it.
  void Rewrite(Node& node, const Key& key, const Context& context, const std::string& name = "");

  // Counts a copy of `node` toward the limit. False, with an error, once that is passed.
  bool Admit(const Node& node);

 private:
  bool Spend(size_t bytes, const Position& position);
  void RewriteList(Node& node, const Key& key, const Field& field);
  void RewriteSection(Node& node, const Key& key, const Field& field);

  Diagnostics& diagnostics_;
  size_t bytes_ = 0;
};

// Runs the table's checks and defaults that need the merged files.
void Complete(Node& node, const Key& key, const Field& field);

}  // namespace uc::compose
