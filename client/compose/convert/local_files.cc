#include "client/compose/convert/local_files.h"

#include <map>

#include "proto/project_files.h"

namespace uc {

std::vector<v1::ProjectFiles*> FilesPackedFrom(const LocalFiles& local,
                                               v1::Deployment& deployment) {
  std::vector<v1::ProjectFiles*> found;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    if (!spec.has_container()) continue;
    for (v1::Mount& mount : *spec.mutable_container()->mutable_mounts()) {
      if (mount.files().path() == local.as_blobs.path() &&
          mount.files().digest() == local.as_blobs.digest())
        found.push_back(mount.mutable_files());
    }
  }
  return found;
}

void ChooseInlineOrBlobs(const std::vector<LocalFiles>& paths, const InlineLimits& limits,
                         v1::Deployment& deployment) {
  std::multimap<size_t, const LocalFiles*> by_cost;
  for (const LocalFiles& local : paths) {
    const std::vector<v1::ProjectFiles*> copies = FilesPackedFrom(local, deployment);
    for (v1::ProjectFiles* files : copies) *files = local.as_blobs;
    const size_t bytes = local.inline_archive.size();
    if (bytes > 0 && bytes <= limits.archive_bytes) by_cost.emplace(bytes * copies.size(), &local);
  }
  size_t total = deployment.ByteSizeLong();
  for (const auto& [cost, local] : by_cost) {
    total += cost;
    if (total > limits.deployment_bytes) return;
    for (v1::ProjectFiles* files : FilesPackedFrom(*local, deployment)) {
      ClearArchive(*files);
      files->set_archive(local->inline_archive);
    }
  }
}

}  // namespace uc
