#include "resolver/traits.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace uc {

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

bool UsesHostNetwork(const v1::ContainerSpec& container) {
  return container.network_mode() == "host";
}

absl::Duration StopGracePeriod(const v1::ContainerSpec& container) {
  return container.has_stop_grace_period() ? FromProto(container.stop_grace_period())
                                           : kDefaultStopGracePeriod;
}

}  // namespace uc
