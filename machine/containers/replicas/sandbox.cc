#include "machine/containers/replicas/sandbox.h"

#include <algorithm>

#include "base/crypto.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A socket can be used through a read-only mount.
bool MayActOnHost(const v1::Mount& mount) {
  if (mount.type() != v1::Mount::TYPE_BIND) return false;
  const std::string source = CleanPath(mount.source());
  return !mount.read_only() || source.ends_with(".sock") || IsWithin("/var/run", source) ||
         IsWithin(source, "/var/run") || IsWithin(source, "/run");
}

}  // namespace

std::string ScratchVolumeName(const std::string& prefix, const std::string& volume) {
  return prefix + Sha256Hex(volume).substr(0, 12);
}

void Confine(const v1::Sandbox& sandbox, v1::ContainerSpec& spec) {
  spec.set_network_mode("none");
  spec.clear_mac_address();
  spec.clear_pid();
  spec.clear_ipc();
  spec.clear_uts();
  spec.clear_cgroup();
  spec.clear_privileged();
  spec.clear_devices();
  spec.clear_device_cgroup_rules();
  spec.clear_pre_start();
  spec.mutable_logging()->Clear();
  spec.mutable_logging()->set_driver("local");
  auto& mounts = *spec.mutable_mounts();
  mounts.erase(std::remove_if(mounts.begin(), mounts.end(), MayActOnHost), mounts.end());
  for (v1::Mount& mount : mounts) {
    if (mount.type() != v1::Mount::TYPE_VOLUME ||
        (mount.read_only() && std::ranges::count(sandbox.volumes(), mount.source()) == 0))
      continue;
    mount.set_source(ScratchVolumeName(sandbox.scratch_prefix(), mount.source()));
    v1::VolumeOptions& options = *mount.mutable_volume();
    options.clear_driver();
    options.clear_driver_opts();
    options.clear_external();
  }
}

}  // namespace uc::replicas
