// Finds a project's files, and reads them as text.
#pragma once

#include <string>
#include <vector>

#include "client/compose/compose.h"
#include "client/compose/diagnostics.h"
#include "client/compose/interpolation.h"

namespace uc::compose {

// Reads files, and names them in messages as the user would from the working folder.
class FileReader {
 public:
  FileReader(const std::string& working_folder, Diagnostics& diagnostics);

  // Absolute.
  const std::string& working_folder() const { return working_folder_; }
  std::string NameOf(const std::string& path) const;

  // These return null after reporting an error, at the place that asked for the file if any did.
  const Source* Read(const std::string& path, const Position& asked_at = {});
  const Source* Decode(const std::string& name, absl::string_view bytes,
                       const Position& asked_at = {});

 private:
  std::string working_folder_;
  Diagnostics& diagnostics_;
  std::map<std::string, const Source*> read_;  // By path, so that a file's faults show once.
};

std::string FolderOf(const std::string& path);

// `path` as an absolute one, if it is meant from `folder`.
std::string ResolvePath(const std::string& folder, const std::string& path);

struct ProjectFiles {
  // In the order in which they merge. Each path is absolute, or "-".
  std::vector<std::string> paths;
  std::vector<const Source*> sources;
  // What relative paths in all of them start from: the first file's folder.
  std::string folder;
  // The caller's, over those of .env.
  Variables variables;
};

// Follows the options, then the COMPOSE_* variables, then the usual file names. Check the
// diagnostics before using the result.
ProjectFiles FindProjectFiles(const ComposeOptions& options, FileReader& reader,
                              Diagnostics& diagnostics);

// Whether it is one of the names that are found without being asked for.
bool IsUsualFileName(const std::string& name);

// The trimmed, non-empty parts of a list such as COMPOSE_PROFILES.
std::vector<std::string> SplitList(absl::string_view text, absl::string_view separator = ",");

// Empty if the variable is not set.
std::string ValueOf(const Variables& variables, const std::string& name);

// Whether the variable is 1, or a word such as true.
bool IsOn(const Variables& variables, const std::string& name);

}  // namespace uc::compose
