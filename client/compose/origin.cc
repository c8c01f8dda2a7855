#include "client/compose/origin.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/subprocess.h"

namespace uc::compose {
namespace {

// Empty if Git is missing, or has no answer.
std::string AskGit(const std::string& folder, std::vector<std::string> words) {
  words.insert(words.begin(), {"git", "--literal-pathspecs", "-C", folder});
  return RunChecked(words, {.timeout = absl::Seconds(10)}).value_or("");
}

std::string PlaceInRepository(const ProjectFiles& project) {
  if (AskGit(project.folder, {"ls-files", "--", project.paths.front()}).empty()) return "";
  const std::string commit =
      AskGit(project.folder, {"rev-list", "--first-parent", "--max-parents=0", "HEAD"});
  return commit.empty() ? "" : commit + AskGit(project.folder, {"rev-parse", "--show-prefix"});
}

// Inode numbers are reused, so one says nothing without the time of its making.
std::string IdentityOfFolder(const std::string& folder) {
  struct statx facts = {};
  if (statx(AT_FDCWD, folder.c_str(), 0, STATX_INO | STATX_BTIME, &facts) != 0 ||
      (facts.stx_mask & STATX_BTIME) == 0) {
    return "";
  }
  return absl::StrCat(facts.stx_ino, " ", facts.stx_btime.tv_sec, " ", facts.stx_btime.tv_nsec);
}

}  // namespace

std::string OriginOf(const ProjectFiles& project) {
  // One folder may hold several projects, each with files of its own.
  std::string names;
  for (const std::string& path : project.paths) {
    if (path == "-") return "";
    const std::string name = std::filesystem::path(path).lexically_relative(project.folder);
    if (!IsUsualFileName(name)) absl::StrAppend(&names, "\n", name);
  }
  std::string place = PlaceInRepository(project);
  if (place.empty()) place = IdentityOfFolder(project.folder);
  return place.empty() ? "" : Sha256Hex(place + names);
}

}  // namespace uc::compose
