#include "resolver/traits.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "proto/convert.h"

namespace uc {
namespace {

// Every machine has these folders, and everything below them belongs to the operating system.
constexpr const char* kSystemTrees[] = {"/bin",
                                        "/boot",
                                        "/dev/disk",
                                        "/etc/ca-certificates",
                                        "/etc/pki/ca-trust",
                                        "/etc/ssl/certs",
                                        "/lib",
                                        "/lib64",
                                        "/proc",
                                        "/run/containerd",
                                        "/run/dbus",
                                        "/run/docker",
                                        "/run/log",
                                        "/run/systemd",
                                        "/run/uc",
                                        "/run/udev",
                                        "/sbin",
                                        "/sys",
                                        "/usr/bin",
                                        "/usr/lib",
                                        "/usr/libexec",
                                        "/usr/sbin",
                                        "/usr/share/ca-certificates",
                                        "/usr/share/zoneinfo",
                                        "/var/lib/dbus",
                                        "/var/lib/docker/containers",
                                        "/var/log/journal"};

// Every machine has these paths, but what lies below them may be a service's own data.
constexpr const char* kSystemPaths[] = {"/",
                                        "/dev",
                                        "/dev/fuse",
                                        "/dev/kmsg",
                                        "/dev/log",
                                        "/dev/net/tun",
                                        "/dev/null",
                                        "/dev/random",
                                        "/dev/shm",
                                        "/dev/urandom",
                                        "/dev/zero",
                                        "/etc",
                                        "/etc/group",
                                        "/etc/hostname",
                                        "/etc/hosts",
                                        "/etc/localtime",
                                        "/etc/machine-id",
                                        "/etc/os-release",
                                        "/etc/passwd",
                                        "/etc/resolv.conf",
                                        "/etc/timezone",
                                        "/etc/TZ",
                                        "/run",
                                        "/usr",
                                        "/var/lib/docker",
                                        "/var/lib/docker/volumes"};

bool IsSystemPath(std::string path, bool read_only) {
  if (IsWithin(path, "/var/run")) path.erase(0, 4);
  if (IsWithin(path, "/run") && path.ends_with(".sock")) return true;
  if (read_only && (path == "/var/log" || path == "/tmp")) return true;
  return std::ranges::count(kSystemPaths, path) > 0 ||
         std::ranges::any_of(kSystemTrees, [&](const char* tree) { return IsWithin(path, tree); });
}

}  // namespace

bool HoldsData(const v1::Mount& mount) {
  if (mount.read_only()) return false;
  return mount.type() == v1::Mount::TYPE_VOLUME || mount.type() == v1::Mount::TYPE_BIND;
}

std::vector<std::string> NamedVolumes(const v1::ContainerSpec& container) {
  std::set<std::string> names;
  for (const v1::Mount& mount : container.mounts()) {
    if (mount.type() == v1::Mount::TYPE_VOLUME && !mount.source().empty()) {
      names.insert(mount.source());
    }
  }
  return {names.begin(), names.end()};
}

std::string SlotVolumePrefix(const std::string& project, const std::string& service,
                             uint32_t slot) {
  return absl::StrCat(project, ".", service, ".", slot, ".");
}

// The hash distinguishes targets whose readable part is the same, such as /a/b and /a-b.
std::string SlotVolumeName(const std::string& project, const std::string& service, uint32_t slot,
                           const std::string& target) {
  const std::string clean = CleanPath(target);
  std::string readable = clean.substr(1, 60);
  std::replace_if(
      readable.begin(), readable.end(), [](char c) { return !absl::ascii_isalnum(c); }, '-');
  const std::string hash = Sha256Hex(absl::StrCat(project, "/", service, clean));
  return absl::StrCat(SlotVolumePrefix(project, service, slot), readable, "-", hash.substr(0, 8));
}

std::string CleanPath(const std::string& path) {
  std::string clean = std::filesystem::path("/" + path + "/").lexically_normal();
  while (clean.size() > 1 && clean.back() == '/') clean.pop_back();
  return clean;
}

bool IsWithin(const std::string& path, const std::string& folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

bool CreatesMachineAffinity(const v1::Mount& mount) {
  return mount.type() == v1::Mount::TYPE_BIND && !mount.bind().everywhere() &&
         !IsSystemPath(CleanPath(mount.source()), mount.read_only());
}

std::map<std::string, bool> MachinePaths(const v1::ContainerSpec& container) {
  std::map<std::string, bool> paths;
  for (const v1::Mount& mount : container.mounts()) {
    if (CreatesMachineAffinity(mount)) paths[CleanPath(mount.source())] |= !mount.read_only();
  }
  return paths;
}

bool UsesHostNetwork(const v1::ContainerSpec& container) {
  return container.network_mode() == "host";
}

absl::Duration StopGracePeriod(const v1::ContainerSpec& container) {
  return container.has_stop_grace_period() ? FromProto(container.stop_grace_period())
                                           : kDefaultStopGracePeriod;
}

v1::PullPolicy FetchPolicy(const v1::ServiceSpec& spec) {
  return spec.local_image() ? v1::PULL_POLICY_NEVER : spec.pull_policy();
}

}  // namespace uc
