#include "machine/deploy/admission/missing_paths.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace uc::admission {
namespace {

// Returns the mount of `before` that has files which the empty folder `mount` would take away.
const v1::Mount* EmptiedMount(const v1::ServiceSpec& before, const v1::Mount& mount) {
  for (const v1::Mount& old : before.container().mounts()) {
    if (old.files().path() == mount.files().path() &&
        old.files().digest() != mount.files().digest())
      return &old;
  }
  return nullptr;
}

}  // namespace

absl::Status CheckMissingPaths(const store::ClusterView& view, const v1::Deployment& deployment) {
  if (deployment.missing_paths().empty()) return absl::OkStatus();
  const std::string& project = deployment.project();
  const auto committed = store::SpecsOf(view, project, view.projects.Get(project));
  for (const v1::ServiceSpec& spec : deployment.services()) {
    const auto before = committed.find(spec.name());
    if (before == committed.end() || absl::c_linear_search(deployment.if_missing(), spec.name()))
      continue;
    for (const v1::Mount& mount : spec.container().mounts()) {
      const std::string& path = mount.files().path();
      if (!absl::c_linear_search(deployment.missing_paths(), path)) continue;
      const v1::Mount* old = EmptiedMount(*before->second, mount);
      if (old == nullptr) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "service ", spec.name(), ": ", path, " does not exist here, but ",
          old->files().single_file() ? "was a file" : "had files",
          " at the last deploy. Does Git ignore it?\nTo keep what the service has: put ", path,
          " back, or deploy only other services\nTo give it an empty folder: create the folder ",
          path));
    }
  }
  return absl::OkStatus();
}

}  // namespace uc::admission
