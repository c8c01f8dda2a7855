#include "client/compose/load/files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text_file.h"
#include "client/compose/text/dotenv.h"
#include "client/compose/text/scalars.h"

namespace uc::compose {
namespace {

namespace fs = std::filesystem;

// The names are in Docker Compose's order of preference.
using FileNames = std::array<const char*, 4>;
constexpr FileNames kMainNames = {"compose.yaml", "compose.yml", "docker-compose.yml",
                                  "docker-compose.yaml"};
constexpr FileNames kOverrideNames = {"compose.override.yml", "compose.override.yaml",
                                      "docker-compose.override.yml",
                                      "docker-compose.override.yaml"};

// Finds a project's Compose files and reads its .env. The two steps are interleaved, because .env
// may name the Compose files, and the first Compose file decides which .env is read.
class ProjectFinder {
 public:
  ProjectFinder(const ComposeOptions& options, FileReader& reader, Diagnostics& diagnostics)
      : options_(options), reader_(reader), diagnostics_(diagnostics) {}

  ProjectFiles Find() {
    project_.variables = options_.environment;
    const std::string& here = reader_.working_folder();
    const std::vector<std::string> env_files =
        options_.env_files.empty() ? SplitList(Setting("COMPOSE_ENV_FILES")) : options_.env_files;
    ReadEnvFiles(env_files);
    // The working folder's .env is read first, because it may set COMPOSE_FILE.
    if (env_files.empty() && options_.files.empty()) ReadDefaultEnvFile(here);
    const std::vector<std::string> paths = Paths();
    if (paths.empty()) return project_;

    project_.folder = paths[0] == "-" ? here : FolderOf(ResolvePath(here, paths[0]));
    if (env_files.empty() && (!options_.files.empty() || project_.folder != here)) {
      ReadDefaultEnvFile(project_.folder);
    }
    for (const std::string& path : paths) {
      project_.paths.push_back(path == "-" ? path : ResolvePath(here, path));
      const Source* source = path == "-" ? reader_.Decode("<stdin>", options_.standard_input)
                                         : reader_.Read(project_.paths.back());
      if (source != nullptr) project_.sources.push_back(source);
    }
    return project_;
  }

 private:
  std::string Setting(const std::string& name) const { return ValueOf(project_.variables, name); }

  void ReadEnvFiles(const std::vector<std::string>& paths) {
    Variables variables;
    for (const std::string& path : paths) {
      if (const Source* source = reader_.Read(ResolvePath(reader_.working_folder(), path))) {
        ReadDotenv(*source, DotenvFormat::kCompose, {&project_.variables}, variables, diagnostics_);
      }
    }
    project_.variables.merge(variables);
  }

  void ReadDefaultEnvFile(const std::string& folder) {
    if (IsOn(project_.variables, "COMPOSE_DISABLE_ENV_FILE")) return;
    const std::string path = ResolvePath(folder, ".env");
    std::error_code error;
    // A folder of this name is usually a Python environment.
    if (PathExists(path) && !fs::is_directory(path, error)) ReadEnvFiles({path});
  }

  std::vector<std::string> Paths() {
    if (!options_.files.empty()) return options_.files;
    const std::string separator = Setting("COMPOSE_PATH_SEPARATOR");
    std::vector<std::string> paths =
        SplitList(Setting("COMPOSE_FILE"), separator.empty() ? ":" : separator);
    return paths.empty() ? Discover() : paths;
  }

  std::vector<std::string> Discover() {
    for (std::string folder = reader_.working_folder();; folder = FolderOf(folder)) {
      std::vector<std::string> paths;
      if (AddFirst(folder, kMainNames, paths)) {
        AddFirst(folder, kOverrideNames, paths);
        return paths;
      }
      if (folder == FolderOf(folder)) break;
    }
    diagnostics_.Error({}, "no Compose file in ", reader_.working_folder(),
                       " or a folder above it: looked for ", absl::StrJoin(kMainNames, ", "),
                       ". Name one with -f");
    return {};
  }

  // Adds the first of `names` that exists in `folder` to `paths`, and returns whether there was
  // one.
  bool AddFirst(const std::string& folder, const FileNames& names,
                std::vector<std::string>& paths) {
    bool found = false;
    for (const char* name : names) {
      const std::string path = ResolvePath(folder, name);
      if (!PathExists(path)) continue;
      if (found) {
        diagnostics_.Warn({}, reader_.NameOf(path), " is not read, since there is ",
                          reader_.NameOf(paths.back()));
      } else {
        paths.push_back(path);
      }
      found = true;
    }
    return found;
  }

  const ComposeOptions& options_;
  FileReader& reader_;
  Diagnostics& diagnostics_;
  ProjectFiles project_;
};

}  // namespace

FileReader::FileReader(const std::string& working_folder, Diagnostics& diagnostics)
    : diagnostics_(diagnostics) {
  std::error_code error;
  working_folder_ = ResolvePath(fs::current_path(error), working_folder);
}

std::string FileReader::NameOf(const std::string& path) const {
  const std::string relative = fs::path(path).lexically_relative(working_folder_);
  return relative.empty() || absl::StartsWith(relative, "..") ? path : relative;
}

const Source* FileReader::Read(const std::string& path, const Position& named_at) {
  if (const auto known = read_.find(path); known != read_.end()) return known->second;
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxTextFileBytes);
  if (!bytes.ok()) {
    diagnostics_.Error(named_at, "cannot read ", bytes.status().message());
    return nullptr;
  }
  const Source* source = Decode(NameOf(path), *bytes, named_at);
  if (source != nullptr) read_[path] = source;
  return source;
}

const Source* FileReader::Decode(const std::string& name, absl::string_view bytes,
                                 const Position& named_at) {
  if (bytes.size() > kMaxTextFileBytes) {
    diagnostics_.Error(named_at, name, ": larger than the limit of ", kMaxTextFileBytes, " bytes");
    return nullptr;
  }
  absl::StatusOr<std::string> text = DecodeText(bytes);
  if (text.ok()) return &diagnostics_.AddSource(name, *std::move(text));
  diagnostics_.Error(named_at, name, ": ", text.status().message());
  return nullptr;
}

std::string FolderOf(const std::string& path) { return fs::path(path).parent_path(); }

std::string ResolvePath(const std::string& folder, const std::string& path) {
  const fs::path resolved = (fs::path(folder) / path).lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

ProjectFiles FindProjectFiles(const ComposeOptions& options, FileReader& reader,
                              Diagnostics& diagnostics) {
  return ProjectFinder(options, reader, diagnostics).Find();
}

bool IsUsualFileName(const std::string& name) {
  return std::ranges::count(kMainNames, name) + std::ranges::count(kOverrideNames, name) > 0;
}

std::vector<std::string> SplitList(absl::string_view text, absl::string_view separator) {
  std::vector<std::string> parts;
  for (const absl::string_view part : absl::StrSplit(text, separator, absl::SkipWhitespace())) {
    parts.emplace_back(absl::StripAsciiWhitespace(part));
  }
  return parts;
}

std::string ValueOf(const Variables& variables, const std::string& name) {
  return variables.contains(name) ? variables.at(name) : "";
}

bool IsOn(const Variables& variables, const std::string& name) {
  const std::string text = ValueOf(variables, name);
  return text == "1" || ParseBool(text).value_or(false);
}

}  // namespace uc::compose
