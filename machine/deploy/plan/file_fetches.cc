#include "machine/deploy/plan/file_fetches.h"

#include <algorithm>

namespace uc::plan {
namespace {

bool IsEditedSince(const v1::ServiceSpec* previous, const v1::Mount& mount) {
  return previous != nullptr &&
         std::ranges::any_of(previous->container().mounts(), [&](const v1::Mount& before) {
           return before.target() == mount.target() &&
                  before.local().edited_digest() != mount.local().edited_digest();
         });
}

}  // namespace

std::vector<const v1::ProjectFiles*> FilesToFetch(const DesiredService& service,
                                                  const std::string& machine_id,
                                                  const ClusterState& observed) {
  std::vector<const v1::ProjectFiles*> files;
  for (const v1::Mount& mount : service.spec->container().mounts()) {
    if (!mount.files().has_archive_blob()) continue;
    const auto holders = observed.volumes.find(mount.source());
    const bool has_volume = mount.type() == v1::Mount::TYPE_VOLUME &&
                            holders != observed.volumes.end() &&
                            holders->second.contains(machine_id);
    if (!has_volume || IsEditedSince(service.previous, mount)) files.push_back(&mount.files());
  }
  return files;
}

std::string FetchKeyOf(const v1::ProjectFiles& files) {
  return files.archive_blob().digest() + files.listing_blob().digest();
}

}  // namespace uc::plan
