// Combines a project's files, and the files that they include and extend, into one tree.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/compose/load/canonicalizer.h"
#include "client/compose/load/files.h"

namespace uc::compose {

// Parses Compose files, resolves `include` and `extends`, and merges the results. The assembler
// owns the file contexts that the nodes point to, so it must outlive the tree.
class Assembler {
 public:
  Assembler(const Key& root_key, FileReader& files, Diagnostics& diagnostics)
      : root_key_(root_key),
        files_(files),
        diagnostics_(diagnostics),
        canonicalizer_(diagnostics) {}

  // Returns the YAML documents of the files, not yet interpolated.
  std::vector<Node> Parse(const std::vector<const Source*>& sources);

  // Interpolates the documents and merges them in order.
  Node Assemble(std::vector<Node> documents, FileContext context);

  // Returns false if a file could not be read. Any further error would then be a guess.
  bool is_complete() const { return is_complete_; }

  // Counts a node that is added after assembly toward the project's size limit. Reports an error
  // and returns false once the limit is passed.
  bool Charge(const Node& node) { return canonicalizer_.Charge(node); }

 private:
  void Include(const Field& item, Node& document);
  std::vector<Node> ParseFiles(const Node& paths);

  // Merges the service over the one that it extends. `chain` lists the services, each with its
  // file, whose `extends` led here.
  void Extend(Node& service, const Node& siblings, std::vector<std::string> chain);
  std::optional<Node> FindBase(const Field& extends, const Node*& siblings);

  const Key& root_key_;
  FileReader& files_;
  Diagnostics& diagnostics_;
  Canonicalizer canonicalizer_;
  std::list<FileContext> contexts_;
  // The services of each extended file, not yet interpolated, by the file's path.
  std::map<std::string, Node> extended_;
  // The files whose `include` is being resolved, outermost first.
  std::vector<const Source*> including_;
  int included_ = 0;
  bool is_complete_ = true;
};

}  // namespace uc::compose
