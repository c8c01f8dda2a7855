#include "client/compose/load/origin.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/crypto.h"
#include "base/subprocess.h"
#include "re2/re2.h"

namespace uc::compose {
namespace {

constexpr size_t kMaxRemotes = 8;

// Returns Git's output, or an empty string if Git is missing or fails.
std::string RunGit(const std::string& folder, std::vector<std::string> words) {
  words.insert(words.begin(), {"git", "--literal-pathspecs", "-C", folder});
  return RunChecked(words, {.timeout = absl::Seconds(10)}).value_or("");
}

// Identifies a folder by its inode and its creation time, because inode numbers alone are reused.
// POSIX has no creation time, so Linux and macOS each need their own call.
std::string IdentityOfFolder(const std::string& folder) {
#ifdef STATX_BTIME
  struct statx info = {};
  if (statx(AT_FDCWD, folder.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0 ||
      (info.stx_mask & STATX_BTIME) == 0) {
    return "";
  }
  return absl::StrCat(info.stx_ino, " ", info.stx_btime.tv_sec, " ", info.stx_btime.tv_nsec);
#else
  struct stat info = {};
  if (stat(folder.c_str(), &info) != 0) return "";
  return absl::StrCat(info.st_ino, " ", info.st_birthtimespec.tv_sec, " ",
                      info.st_birthtimespec.tv_nsec);
#endif
}

// Returns HOST/PATH, which is the same over SSH and HTTPS, with any user, token or port.
std::string RepositoryName(absl::string_view url) {
  static const RE2 pattern(
      R"((?:\w+://(?:[^/]*@)?([^/:]*)(?::\d*)?|(?:[^/]*@)?([^/:]*):)?/*(.*?)(?:/?\.git)?/*)");
  std::string host;
  std::string short_host;
  std::string path;
  RE2::FullMatch(std::string(url), pattern, &host, &short_host, &path);
  return absl::AsciiStrToLower(absl::StrCat(host, short_host, "/", path));
}

std::vector<std::string> RemotesOf(const std::string& folder) {
  std::vector<std::string> urls;
  const std::string lines = RunGit(folder, {"config", "--get-regexp", R"(^remote\..*\.url$)"});
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    if (urls.size() < kMaxRemotes) urls.emplace_back(line.substr(line.find(' ') + 1));
  }
  return urls;
}

// Returns the repository's URL from a CI job's variables, for a job that has the files but no
// clone.
std::vector<std::string> RepositoryOfCiJob(const Variables& variables) {
  if (const std::string name = ValueOf(variables, "GITHUB_REPOSITORY"); !name.empty())
    return {absl::StrCat(ValueOf(variables, "GITHUB_SERVER_URL"), "/", name)};
  for (const char* variable : {"CI_PROJECT_URL", "CI_REPO_URL", "CIRCLE_REPOSITORY_URL",
                               "BITBUCKET_GIT_HTTP_ORIGIN", "BUILDKITE_REPO", "GIT_URL"}) {
    if (std::string url = ValueOf(variables, variable); !url.empty()) return {std::move(url)};
  }
  return {};
}

}  // namespace

Origin::Origin(const ProjectFiles& project)
    : project_(project), on_disk_(std::ranges::count(project.paths, "-") == 0) {
  const std::string& folder = project.folder;
  if (!on_disk_ || RunGit(folder, {"ls-files", "--", project.paths.front()}).empty()) return;
  first_commit_ = RunGit(folder, {"rev-list", "--first-parent", "--max-parents=0", "HEAD"});
  const std::string place = RunGit(folder, {"rev-parse", "--show-toplevel", "--show-prefix"});
  std::tie(top_folder_, prefix_) =
      std::pair<std::string, std::string>(absl::StrSplit(place, absl::MaxSplits('\n', 1)));
}

std::string Origin::Id() const {
  if (!on_disk_) return "";
  // One folder may hold several projects, each with files of its own.
  std::string names;
  for (const std::string& path : project_.paths) {
    const std::string name = std::filesystem::path(path).lexically_relative(project_.folder);
    if (!IsUsualFileName(name)) absl::StrAppend(&names, "\n", name);
  }
  const std::string place =
      first_commit_.empty() ? IdentityOfFolder(project_.folder) : first_commit_ + prefix_;
  return place.empty() ? "" : Sha256Hex(place + names);
}

v1::Checkout Origin::Checkout() const {
  v1::Checkout checkout;
  if (!on_disk_) return checkout;
  const auto id = [](const std::string& text) { return Sha256Hex(text).substr(0, 32); };
  checkout.add_folder_ids(id(project_.folder));
  if (const std::string identity = IdentityOfFolder(project_.folder); !identity.empty())
    checkout.add_folder_ids(id(identity));

  const bool tracked = !first_commit_.empty();
  std::vector<std::string> urls =
      tracked ? RemotesOf(project_.folder) : RepositoryOfCiJob(project_.variables);
  // A shallow clone lacks the first commit. Its remote is the path of the repository that it came
  // from, so a repository without remotes is identified by its own path.
  if (tracked && urls.empty()) urls.push_back(top_folder_);
  const std::string prefix(absl::StripAsciiWhitespace(prefix_));
  if (tracked) checkout.add_repository_ids(id(first_commit_ + prefix));
  for (const std::string& url : urls)
    checkout.add_repository_ids(id(absl::StrCat(RepositoryName(url), "\n", prefix)));
  return checkout;
}

}  // namespace uc::compose
