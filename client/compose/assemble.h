// Makes one tree of a project's files, with all that they include and extend.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/compose/canonical.h"
#include "client/compose/files.h"

namespace uc::compose {

// It holds the contexts that the tree points to.
class Assembler {
 public:
  Assembler(FileReader& files, Diagnostics& diagnostics)
      : files_(files), diagnostics_(diagnostics), canonicalizer_(diagnostics) {}

  // The mappings that these files hold, as they are typed.
  std::vector<Node> Parse(const std::vector<const Source*>& sources);

  // Interpolates and merges them, in order.
  Node Assemble(std::vector<Node> documents, Context context);

  // False if a file could not be read, so that further errors would be guesses.
  bool is_complete() const { return is_complete_; }

  // Counts a node that is added later towards the project's size. False, with an error, past it.
  bool Admit(const Node& node) { return canonicalizer_.Admit(node); }

 private:
  void Include(const Field& item, Node& document);
  std::vector<Node> ParseFiles(const Node& paths);

  // `chain` is the services that led here, each with its file.
  void Extend(Node& service, const Node& siblings, std::vector<std::string> chain);
  std::optional<Node> FindBase(const Field& extends, const Node*& siblings);

  FileReader& files_;
  Diagnostics& diagnostics_;
  Canonicalizer canonicalizer_;
  std::list<Context> contexts_;
  // The services of each extended file, as they are typed.
  std::map<std::string, Node> extended_;
  std::vector<const Source*> including_;
  int included_ = 0;
  bool is_complete_ = true;
};

}  // namespace uc::compose
