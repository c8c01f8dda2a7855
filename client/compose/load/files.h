// Finds a project's files, and reads them as text.
#pragma once

#include <string>
#include <vector>

#include "client/compose/load/options.h"
#include "client/compose/text/diagnostics.h"
#include "client/compose/text/interpolation.h"

namespace uc::compose {

// Reads a project's text files, each once, and registers them with the diagnostics. Messages name a
// file as the user would from the working folder.
class FileReader {
 public:
  FileReader(const std::string& working_folder, Diagnostics& diagnostics);

  // The folder is an absolute path.
  const std::string& working_folder() const { return working_folder_; }
  std::string NameOf(const std::string& path) const;

  // Read and Decode return null after reporting an error at `asked_at`, the place that named the
  // file.
  const Source* Read(const std::string& path, const Position& named_at = {});
  const Source* Decode(const std::string& name, absl::string_view bytes,
                       const Position& named_at = {});

 private:
  std::string working_folder_;
  Diagnostics& diagnostics_;
  // The files by path, so that a file's errors are reported once.
  std::map<std::string, const Source*> read_;
};

std::string FolderOf(const std::string& path);

// Returns the absolute, normal form of `path`, which is relative to `folder`.
std::string ResolvePath(const std::string& folder, const std::string& path);

// The Compose files that a project starts from, and the variables that they are interpolated with.
struct ProjectFiles {
  // The files in the order in which they are merged. Each path is absolute, or "-".
  std::vector<std::string> paths;
  std::vector<const Source*> sources;
  // The first file's folder, where the relative paths of all the files start.
  std::string folder;
  // The caller's variables, and those of .env that the caller has not set.
  Variables variables;
};

// Finds and reads the files named by the options, or else by the COMPOSE_* variables, or else the
// files with the usual names. Check the diagnostics before using the result.
ProjectFiles FindProjectFiles(const ComposeOptions& options, FileReader& reader,
                              Diagnostics& diagnostics);

// Returns whether a file of this name is found without being named, as compose.yaml is.
bool IsUsualFileName(const std::string& name);

// Returns the trimmed, non-empty parts of a list such as COMPOSE_PROFILES.
std::vector<std::string> SplitList(absl::string_view text, absl::string_view separator = ",");

// Returns the variable's value, or an empty string if it is not set.
std::string ValueOf(const Variables& variables, const std::string& name);

// Returns whether the variable is 1, or a word such as true.
bool IsOn(const Variables& variables, const std::string& name);

}  // namespace uc::compose
