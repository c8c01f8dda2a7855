#pragma once

#include <list>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/compose/source.h"

namespace uc::compose {

// Collects what is wrong with a project, so that all of it is reported at once. A finding that
// comes again, as through a YAML alias, is kept once.
class Diagnostics {
 public:
  // Keeps a file's text for as long as positions can point into it.
  const Source& AddSource(std::string name, std::string text);

  template <typename... Pieces>
  void Error(const Position& position, const Pieces&... pieces) {
    ++error_count_;
    Add(errors_, position, absl::StrCat(pieces...));
  }

  template <typename... Pieces>
  void Warn(const Position& position, const Pieces&... pieces) {
    Add(warnings_, position, absl::StrCat(pieces...));
  }

  // For a slip that Docker Compose refuses though its meaning is plain. It is a warning, unless
  // RefuseSlips was called.
  void Slip(const Position& position, const std::string& message) {
    Add(refuses_slips_ ? errors_ : warnings_, position, message);
  }
  void RefuseSlips() { refuses_slips_ = true; }

  // Notes that these lines may hold a secret: errors show at most the key that they start with.
  void Conceal(const Position& first, int last_line);

  // Counts repeats too, so that it tells whether a step has failed.
  int error_count() const { return error_count_; }

  // InvalidArgument with every error and its line, in the order of the files; or OK.
  absl::Status Errors() const;
  std::vector<std::string> Warnings() const;

 private:
  struct Finding {
    Position position;  // With no source, the finding is about the project as a whole.
    std::string message;

    std::string Headline() const;
    bool operator<(const Finding& other) const;
  };

  static void Add(std::set<Finding>& findings, const Position& position, std::string message);
  std::string Excerpt(const Position& position) const;

  std::list<Source> sources_;
  std::set<Finding> errors_;
  std::set<Finding> warnings_;
  std::set<std::tuple<const Source*, int, int>> concealed_;  // The first line and the last.
  int error_count_ = 0;
  bool refuses_slips_ = false;
};

}  // namespace uc::compose
