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

std::string CurrentDockerFolder() { return absl::StrCat(kCacheFolder, "/current-docker"); }

}  // namespace

absl::Status FetchCurrentDocker() {
  if (PathExists(CurrentDockerFolder())) return absl::OkStatus();
  UC_RETURN_IF_ERROR(MakeFolders(kCacheFolder, 0755));
  return Annotate(RunChecked({UC_FETCH_DEBIAN, "sid", UC_ARCHITECTURE, CurrentDockerFolder(),
                              "docker.io", "docker-cli", "docker-buildx", "containerd"},
                             {.timeout = absl::Minutes(10)})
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
