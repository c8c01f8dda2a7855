#include "tools/uc-lab/current_docker.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {
namespace {

// The script that fills the folder $1. It asks the mirror that the host's own apt uses, and keeps
// its lists apart from the host's. If two labs run it at once, the first to finish wins.
constexpr char kFetchScript[] = R"script(
draft=$(mktemp -d "$1.XXXXXX")
trap 'rm -rf "$draft"' EXIT
cd "$draft"
mkdir -p lists/partial cache/archives/partial
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
[ -n "$mirror" ] || { echo "apt knows no Debian mirror; run: apt-get update" >&2; exit 1; }
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
unstable() {
  apt-get -qq -oDir::Etc::SourceList="$draft/sources.list" -oDir::Etc::SourceParts=/dev/null \
    -oDir::State::Lists="$draft/lists" -oDir::Cache="$draft/cache" -oAcquire::Languages=none "$@"
}
unstable update
unstable download docker.io docker-cli docker-buildx containerd
for package in *.deb; do dpkg-deb --extract "$package" root; done
mv -T root "$1" || [ -d "$1" ]
)script";

std::string CurrentDockerFolder() { return absl::StrCat(kCacheFolder, "/current-docker"); }

}  // namespace

absl::Status FetchCurrentDocker() {
  if (PathExists(CurrentDockerFolder())) return absl::OkStatus();
  UC_RETURN_IF_ERROR(MakeFolders(kCacheFolder, 0755));
  return Annotate(RunChecked({"sh", "-es", CurrentDockerFolder()},
                             {.input = kFetchScript, .timeout = absl::Minutes(10)})
                      .status(),
                  "fetching a current Docker");
}

absl::Status InstallCurrentDocker() {
  // Each program with the folder that is searched before the system's own.
  constexpr std::array<std::pair<const char*, const char*>, 7> kLinks = {{
      {"/usr/bin/docker", kProgramLinksFolder},
      {"/usr/bin/docker", "/usr/local/bin"},
      {"/usr/bin/containerd", "/usr/local/bin"},
      {"/usr/bin/containerd-shim-runc-v2", "/usr/local/bin"},
      {"/usr/sbin/dockerd", "/usr/local/sbin"},
      {"/usr/sbin/docker-proxy", "/usr/local/sbin"},
      {"/usr/libexec/docker/cli-plugins/docker-buildx", "/usr/local/lib/docker/cli-plugins"},
  }};
  for (const auto& [program, folder] : kLinks) {
    const std::filesystem::path link = folder / std::filesystem::path(program).filename();
    UC_RETURN_IF_ERROR(MakeFolders(folder, 0755));
    UC_RETURN_IF_ERROR(RemoveAll(link));
    if (symlink((CurrentDockerFolder() + program).c_str(), link.c_str()) != 0)
      return ErrnoError(link.string());
  }
  UC_RETURN_IF_ERROR(MakeFolders("/etc/docker", 0755));
  return WriteFileAtomically("/etc/docker/daemon.json",
                             R"({"features": {"containerd-snapshotter": true}})");
}

}  // namespace uc::lab
