#include "machine/deploy/rollout/local_paths.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/deploy/rollout/observe.h"
#include "proto/project_files.h"
#include "resolver/traits.h"

namespace uc::rollout {
namespace {

bool IsLocalMount(const v1::Mount& mount) { return !mount.local().volume().empty(); }

// Returns the relative path from the outer mount's local path down to the inner mount's, if the
// inner lies within the outer. A mount that has no `local` gives its path only in its files.
std::optional<std::string> SubpathIn(const v1::Mount& outer, const v1::Mount& inner) {
  for (const v1::LocalPath::Parent& parent : inner.local().parents()) {
    if (parent.volume() == outer.local().volume()) return parent.subpath();
  }
  const std::string& path = IsLocalMount(inner) ? inner.local().path() : inner.files().path();
  std::optional<std::string> below = store::PathBelow(path, outer.local().path());
  if (!below || below->empty() || below->starts_with("..")) return std::nullopt;
  return below;
}

// Returns whether another mount, a config or a secret covers `target` inside the mount `outer`.
bool IsShadowed(const std::string& target, const v1::Mount& outer,
                const v1::ContainerSpec& container) {
  const auto shadows = [&](const v1::Mount& other) {
    const std::string theirs = CleanPath(other.target());
    const bool inside = &other != &outer && IsWithin(theirs, CleanPath(outer.target()));
    return inside && IsWithin(CleanPath(target), theirs);
  };
  return std::ranges::any_of(container.mounts(), shadows) ||
         std::ranges::count(container.files(), CleanPath(target), &v1::File::target) > 0;
}

// Implements ResolveLocalPaths, in two passes. The first chooses each mount's volume, and the
// second adds the nested mounts.
class LocalPathResolver {
 public:
  LocalPathResolver(const store::ClusterView& view, v1::Deployment& deployment)
      : view_(view),
        deployment_(deployment),
        committed_(
            store::SpecsOf(view, deployment.project(), view.projects.Get(deployment.project()))) {}

  void Resolve() {
    for (v1::ServiceSpec& spec : *deployment_.mutable_services()) {
      auto& mounts = *spec.mutable_container()->mutable_mounts();
      const auto nested = [](const v1::Mount& mount) { return mount.local().nested(); };
      mounts.erase(std::remove_if(mounts.begin(), mounts.end(), nested), mounts.end());
      for (const v1::Mount& mount : mounts) {
        if (mount.type() == v1::Mount::TYPE_VOLUME)
          deployed_volumes_.insert(mount.local().volume());
      }
    }
    for (v1::ServiceSpec& spec : *deployment_.mutable_services()) {
      for (v1::Mount& mount : *spec.mutable_container()->mutable_mounts()) {
        if (mount.type() != v1::Mount::TYPE_VOLUME || mount.source().empty()) continue;
        if (IsLocalMount(mount)) ChooseVolume(mount);
        CompareFiles(spec.name(), mount);
      }
      CollectRootMounts(spec, kDeployed);
    }
    for (const auto& [name, spec] : committed_) CollectRootMounts(*spec, kCommitted);
    for (const auto& [id, row] : view_.specs.Under(deployment_.project() + "/"))
      CollectRootMounts(row.value, kEarlier);
    for (v1::ServiceSpec& spec : *deployment_.mutable_services()) {
      v1::ContainerSpec& container = *spec.mutable_container();
      for (int index = 0, count = container.mounts_size(); index < count; ++index) {
        if (IsLocalMount(container.mounts(index)))
          AddNestedMounts(container.mounts(index), container);
      }
    }
  }

 private:
  enum SpecAge { kDeployed, kCommitted, kEarlier };
  // A mount that shows all of a local path's own volume.
  struct RootMount {
    v1::Mount mount;
    // False if only an earlier revision, or a nested mount, has the volume.
    bool in_use = false;
  };

  bool VolumeExists(const std::string& volume) const {
    return !view_.volume_locations.Under(volume + "/").empty();
  }

  void ChooseVolume(v1::Mount& mount) const {
    v1::LocalPath& local = *mount.mutable_local();
    const v1::LocalPath::Parent* owner = nullptr;
    for (const v1::LocalPath::Parent& parent : local.parents()) {
      if (VolumeExists(owner == nullptr ? local.volume() : owner->volume())) break;
      if (VolumeExists(parent.volume()) || deployed_volumes_.contains(parent.volume()))
        owner = &parent;
    }
    mount.set_source(owner == nullptr ? local.volume() : owner->volume());
    local.set_subpath(owner == nullptr ? "" : owner->subpath());
    // A rollback has no --on-conflict flag, and must lose nothing that a container has written.
    local.set_on_conflict(deployment_.has_reversion() ? v1::LocalPath::ON_CONFLICT_KEEP
                                                      : deployment_.on_conflict());
  }

  // Compares the mount's files with the version that its volume last got, and sets `withheld` and
  // `edited_digest`. Files that cannot be delivered are replaced in the spec by that last version,
  // so that a later deploy counts its edits from there.
  void CompareFiles(const std::string& service, v1::Mount& mount) const {
    const std::vector<store::ShippedFiles> history =
        store::FilesShippedInto(view_, deployment_.project(), mount.source());
    const store::ShippedFiles wanted = {
        .mount = &mount, .files = &mount.files(), .service = service};
    const store::ShippedFiles* base = store::MergeBaseOf(wanted, history);
    const bool alike = base != nullptr && base->scope() == wanted.scope() && base->part.empty();
    bool withheld = false;
    if (alike && VolumeExists(mount.source())) {
      const v1::ProjectFiles& had = *base->files;
      const bool deliverable = IsLocalMount(mount) && HasArchive(mount.files()) &&
                               (mount.files().single_file() == had.single_file() ||
                                (!wanted.scope().empty() && had.digest().empty()));
      withheld = mount.has_files() && mount.files().digest() != had.digest() &&
                 !(deliverable && base->known());
      if (!deliverable && base->mount->has_files()) *mount.mutable_files() = had;
      if (!deliverable && !base->mount->has_files()) mount.clear_files();
    }
    if (withheld && !IsLocalMount(mount)) mount.mutable_local()->set_path(mount.files().path());
    if (withheld || mount.has_local()) mount.mutable_local()->set_withheld(withheld);
    if (!IsLocalMount(mount)) return;
    const bool own = alike && base->current && base->service == service;
    std::string edited = own ? base->mount->local().edited_digest() : "";
    if (own && !withheld && mount.files().digest() != base->files->digest())
      edited = mount.files().digest();
    mount.mutable_local()->set_edited_digest(edited);
  }

  void CollectRootMounts(const v1::ServiceSpec& spec, SpecAge age) {
    for (const v1::Mount& mount : spec.container().mounts()) {
      if (mount.type() != v1::Mount::TYPE_VOLUME || !mount.local().subpath().empty() ||
          !(IsLocalMount(mount) || mount.has_files()) || root_mounts_.contains(mount.source()) ||
          !(VolumeExists(mount.source()) || age == kDeployed)) {
        continue;
      }
      RootMount& root =
          root_mounts_[mount.source()] = {mount, age != kEarlier && !mount.local().nested()};
      if (root.mount.has_files()) ClearArchive(*root.mount.mutable_files());
    }
  }

  // Adds a nested mount to the container for each volume whose local path lies within `outer`.
  void AddNestedMounts(const v1::Mount& outer, v1::ContainerSpec& container) const {
    std::map<std::string, const v1::Mount*, std::greater<>> inside;
    for (const auto& [volume, root] : root_mounts_) {
      // In a mount of shipped files, a path that no service writes any more appears as it is on the
      // user's computer.
      if (volume == outer.source() || (outer.type() == v1::Mount::TYPE_FILES && !root.in_use))
        continue;
      if (const auto subpath = SubpathIn(outer, root.mount)) inside[*subpath] = &root.mount;
    }
    // The deepest mounts go first. Otherwise a nested mount would seem to shadow the mounts inside
    // it.
    for (const auto& [subpath, inner] : inside) {
      const std::string target = store::JoinRelativePaths(outer.target(), subpath);
      if (IsShadowed(target, outer, container)) continue;
      v1::Mount& nested = *container.add_mounts();
      nested.set_type(v1::Mount::TYPE_VOLUME);
      nested.set_source(inner->source());
      nested.set_target(target);
      nested.set_read_only(outer.read_only());
      nested.mutable_volume()->set_no_copy(true);
      if (inner->files().single_file()) *nested.mutable_files() = inner->files();
      v1::LocalPath& local = *nested.mutable_local();
      local.set_path(store::JoinRelativePaths(outer.local().path(), subpath));
      local.set_volume(inner->source());
      local.set_nested(true);
      local.set_on_conflict(outer.local().on_conflict());
      local.add_parents()->set_volume(outer.local().volume());
      local.mutable_parents(0)->set_subpath(subpath);
    }
  }

  const store::ClusterView& view_;
  v1::Deployment& deployment_;
  const std::map<std::string, const v1::ServiceSpec*> committed_;
  // The own volumes of the deployment's local paths, whether or not each volume ends up being used.
  std::set<std::string> deployed_volumes_;
  // The root mount of each volume, by the volume's name.
  std::map<std::string, RootMount> root_mounts_;
};

}  // namespace

void ResolveLocalPaths(const store::ClusterView& view, v1::Deployment& deployment) {
  LocalPathResolver(view, deployment).Resolve();
}

}  // namespace uc::rollout
