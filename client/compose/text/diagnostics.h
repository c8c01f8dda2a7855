#pragma once

#include <list>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/compose/text/node.h"
#include "client/compose/text/source.h"

namespace uc::compose {

// Collects a project's errors and warnings, so that all are reported at once, each with its place.
// A message that is repeated at one place, as through a YAML alias, is kept once. An error quotes
// its line unless the line has been redacted.
class Diagnostics {
 public:
  // `sensitive_keys` are the names of the keys whose values may be secrets, such as environment.
  explicit Diagnostics(std::set<std::string> sensitive_keys = {})
      : sensitive_keys_(std::move(sensitive_keys)) {}

  // Stores a file's text, so that positions can point into it for as long as this object lives.
  const Source& AddSource(std::string name, std::string text);

  template <typename... Pieces>
  void Error(const Position& position, const Pieces&... pieces) {
    ++error_count_;
    errors_.insert({position, absl::StrCat(pieces...)});
  }

  template <typename... Pieces>
  void Warn(const Position& position, const Pieces&... pieces) {
    warnings_.insert({position, absl::StrCat(pieces...)});
  }

  // Reports a mistake that Docker Compose refuses although its meaning is plain. The mistake is an
  // error after SetStrict, and otherwise a warning.
  void ErrorIfStrict(const Position& position, const std::string& message) {
    (strict_ ? errors_ : warnings_).insert({position, message});
  }
  void SetStrict() { strict_ = true; }

  // Notes that the lines may hold a secret. Errors show at most the key that such a line starts
  // with.
  void Redact(const Position& first, int last_line);
  // Redacts every line of the node.
  void Redact(const Node& node);
  // Redacts the values of all sensitive keys below `node`, at any depth.
  void RedactSensitiveValues(const Node& node);
  // Redacts a whole file that could not be parsed, if its text mentions a sensitive key.
  void RedactIfSensitive(const Source& source);

  // The count includes repeats, so comparing it before and after a step tells whether the step
  // failed.
  int error_count() const { return error_count_; }

  // Returns InvalidArgument with every error and its line, in the order of the files, or OK.
  absl::Status Errors() const;
  std::vector<std::string> Warnings() const;

 private:
  struct Diagnostic {
    // A position without a source stands for the project as a whole.
    Position position;
    std::string message;

    std::string Headline() const;
    bool operator<(const Diagnostic& other) const;
  };

  std::string Excerpt(const Position& position) const;

  const std::set<std::string> sensitive_keys_;
  std::list<Source> sources_;
  std::set<Diagnostic> errors_;
  std::set<Diagnostic> warnings_;
  // Each range is a file, its first redacted line and its last.
  std::set<std::tuple<const Source*, int, int>> redacted_;
  int error_count_ = 0;
  bool strict_ = false;
};

}  // namespace uc::compose
