#include "machine/deploy/admission/ownership.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/revisions/kept_revisions.h"

namespace uc::admission {
namespace {

using Ids = google::protobuf::RepeatedPtrField<std::string>;

// How many repository ids, and how many folder ids, a project remembers. Every fresh checkout in CI
// brings a new folder id.
constexpr int kCheckoutIdsKept = 16;

bool Overlap(const Ids& a, const Ids& b) { return absl::c_find_first_of(a, b) != a.end(); }

// Repository ids decide where both checkouts have them, because different repositories may be
// checked out at one path over time.
bool AreRelated(const v1::Checkout& a, const v1::Checkout& b) {
  return a.repository_ids().empty() || b.repository_ids().empty()
             ? Overlap(a.folder_ids(), b.folder_ids())
             : Overlap(a.repository_ids(), b.repository_ids());
}

void PutFirst(const Ids& fresh, Ids& known) {
  Ids merged = fresh;
  for (const std::string& id : known) {
    if (merged.size() < kCheckoutIdsKept && !absl::c_linear_search(fresh, id)) *merged.Add() = id;
  }
  known.Swap(&merged);
}

bool HasServicesOrData(const store::ClusterView& view, const std::string& project) {
  const auto is_owned = [&](const auto& row) { return row.second.value.project() == project; };
  return !view.projects.Get(project).services().empty() ||
         std::ranges::any_of(view.volume_locations.rows, is_owned) ||
         std::ranges::any_of(view.path_locations.rows, is_owned);
}

// Returns the volumes and paths that the project's kept specs mount.
std::set<std::string> SourcesInUse(const store::ClusterView& view, const std::string& project) {
  std::set<std::string> sources;
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    for (const v1::Mount& mount : row.value.container().mounts()) sources.insert(mount.source());
  }
  return sources;
}

// Returns the project that owns the volume. Empty if `project` owns a copy, or no project does.
std::string OtherOwner(const store::ClusterView& view, const std::string& project,
                       const std::string& volume) {
  std::string owner;
  for (const auto& [id, row] : view.volume_locations.Under(volume + "/")) {
    if (row.value.project() == project) return "";
    if (owner.empty()) owner = row.value.project();
  }
  return owner;
}

// Returns another project that comes from the same files, and whose service of this name writes to
// `source` in a kept spec. Empty if there is none.
std::string OtherProjectFromSameFiles(const store::ClusterView& view,
                                      const v1::Deployment& deployment, const std::string& service,
                                      const std::string& source) {
  for (const auto& [project, row] : view.projects.rows) {
    if (project == deployment.project() ||
        !AreRelated(row.value.checkouts(), deployment.checkout())) {
      continue;
    }
    for (const auto& [id, other_spec] : view.specs.Under(project + "/")) {
      if (other_spec.value.name() == service &&
          plan::WritableDataOf(other_spec.value.container()).contains(source))
        return project;
    }
  }
  return "";
}

absl::Status CheckMount(const store::ClusterView& view, const v1::Deployment& deployment,
                        const std::string& service, const v1::Mount& mount) {
  const std::string& source = mount.source();
  const bool volume = mount.type() == v1::Mount::TYPE_VOLUME;
  const std::string owner = volume && !mount.volume().external()
                                ? OtherOwner(view, deployment.project(), source)
                                : OtherProjectFromSameFiles(view, deployment, service, source);
  if (owner.empty()) return absl::OkStatus();
  // The advice uses a variable, because the owner may deploy from the same file and must keep
  // getting its own data.
  return absl::FailedPreconditionError(absl::StrCat(
      volume ? "the volume " : "the host path ", source, " holds the data of the project ", owner,
      "\nTo give ", deployment.project(), " its own, write ${DATA:-", source,
      "} in its place, and ", "deploy with DATA=", source, "-", deployment.project(),
      "\nTo use the same data in both, add once: --share-volume ", ShellQuote(source)));
}

}  // namespace

absl::Status CheckCheckout(const store::ClusterView& view, const v1::Deployment& deployment) {
  const std::string& project = deployment.project();
  const v1::Checkout& known = view.projects.Get(project).checkouts();
  if (!deployment.checkout().names_project() || known.folder_ids().empty() ||
      AreRelated(known, deployment.checkout()) || !HasServicesOrData(view, project)) {
    return absl::OkStatus();
  }
  const std::string& user = revisions::KeptRevisions(view, project).back().rollout->author().user();
  return absl::FailedPreconditionError(absl::StrCat(
      "the project ", project, " was deployed from another folder of the same name",
      user.empty() ? "" : ", last by " + user,
      "\nIf these files are a different project, write a `name:` of its own at the top of the "
      "Compose file",
      "\nIf they are the same one, write `name: ", project, "` there, or add --project-name ",
      project));
}

void RememberCheckout(const v1::Deployment& deployment, v1::ProjectRecord& project) {
  if (!deployment.has_checkout()) return;
  v1::Checkout& known = *project.mutable_checkouts();
  PutFirst(deployment.checkout().repository_ids(), *known.mutable_repository_ids());
  PutFirst(deployment.checkout().folder_ids(), *known.mutable_folder_ids());
}

absl::Status CheckDataOwners(const store::ClusterView& view, const v1::Deployment& deployment) {
  std::set<std::string> allowed = SourcesInUse(view, deployment.project());
  allowed.insert(deployment.shared_volumes().begin(), deployment.shared_volumes().end());
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::Mount& mount : spec.container().mounts()) {
      if (mount.source().empty() || allowed.contains(mount.source())) continue;
      UC_RETURN_IF_ERROR(
          Annotate(CheckMount(view, deployment, spec.name(), mount), "service " + spec.name()));
    }
  }
  return absl::OkStatus();
}

}  // namespace uc::admission
