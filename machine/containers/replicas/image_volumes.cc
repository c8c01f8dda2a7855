#include "machine/containers/replicas/image_volumes.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/containers/images/images.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A replica that is about to start with another image than its service had at the last commit. The
// new and the old mounts are keyed by their cleaned targets, and have only their type and source.
struct ImageChange {
  v1::Replica replica;
  std::map<std::string, v1::Mount> mounts;
  std::string old_image;
  std::map<std::string, v1::Mount> old_mounts;
};

std::map<std::string, v1::Mount> MountsByTarget(const v1::ServiceSpec& spec) {
  std::map<std::string, v1::Mount> mounts;
  for (const v1::Mount& mount : spec.container().mounts()) {
    v1::Mount& brief = mounts[CleanPath(mount.target())];
    brief.set_type(mount.type());
    brief.set_source(mount.source());
  }
  return mounts;
}

// Returns the service's last committed spec, or null if none is kept. After `uc down` that spec
// belongs to an earlier revision.
const v1::ServiceSpec* LastCommittedSpec(const store::ClusterView& view,
                                         const v1::Replica& replica) {
  const v1::ServiceSpec* last = nullptr;
  const auto take = [&](const v1::ProjectRecord& state) {
    const auto found = state.services().find(replica.service());
    if (found == state.services().end()) return;
    last =
        view.specs.Find(store::keys::SpecId(replica.project(), found->second, replica.service()));
  };
  for (const auto& [id, row] : view.rollouts.Under(replica.project() + "/")) {
    if (row.value.outcome().result() == v1::Outcome::RESULT_COMMITTED) take(row.value.target());
  }
  take(view.projects.Get(replica.project()));
  return last;
}

std::vector<ImageChange> ListImageChanges(const store::ClusterView& view,
                                          const std::string& machine_id, const std::string& project,
                                          const std::string& image) {
  std::vector<ImageChange> changes;
  const v1::RolloutRecord* open = view.OpenRollout(project);
  if (open == nullptr || open->undo()) return changes;
  for (const auto& [id, batch] :
       view.steps.Under(store::keys::RevisionId(project, open->revision()) + "/")) {
    for (const v1::Step& step : batch.value.steps()) {
      const v1::Replica& replica = step.replica();
      if ((step.kind() != v1::Step::KIND_START && step.kind() != v1::Step::KIND_RUN_JOB) ||
          step.machine_id() != machine_id || replica.image() != image ||
          replica.pre_start_step() != 0) {
        continue;
      }
      ImageChange change = {replica, MountsByTarget(view.specs.Get(store::keys::SpecId(
                                         project, replica.revision(), replica.service())))};
      if (const v1::ServiceSpec* old = LastCommittedSpec(view, replica)) {
        change.old_image = old->container().image();
        change.old_mounts = MountsByTarget(*old);
      }
      if (change.old_image != image) changes.push_back(std::move(change));
    }
  }
  return changes;
}

absl::StatusOr<std::set<std::string>> DeclaredVolumes(docker::Engine& engine,
                                                      const std::string& image) {
  UC_ASSIGN_OR_RETURN(const images::LocalImage found, images::FindImage(engine, image));
  UC_ASSIGN_OR_RETURN(const std::vector<std::string> paths, engine.VolumesOfImage(found.name));
  std::set<std::string> clean;
  for (const std::string& path : paths) clean.insert(CleanPath(path));
  return clean;
}

bool HasContent(const std::string& folder) {
  std::error_code error;
  return !std::filesystem::is_empty(folder, error) && !error;
}

// Compares the VOLUMEs of one replica's new image with the data on this machine. It refers to its
// constructor's arguments, which must outlive it.
class VolumeCheck {
 public:
  VolumeCheck(const ImageChange& change, const std::set<std::string>& declared,
              const std::vector<docker::Engine::Volume>& volumes)
      : change_(change), declared_(declared), volumes_(volumes) {}

  // Checks against the VOLUMEs that the old image declared.
  absl::Status Against(const std::set<std::string>& declared_before) const {
    for (const std::string& path : declared_before) {
      const std::string data = declared_.contains(path) ? "" : DataAt(path);
      if (data.empty()) continue;
      if (const std::string fresh = FreshPath(declared_before); !fresh.empty())
        return MovedError(" from " + path, fresh, data);
      if (data != SlotVolume(path) || change_.mounts.contains(path) ||
          HasSuccessor(declared_before))
        continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "it has no VOLUME ", path, " any more, so ", ReplicaLabel(),
          " would start without the data in ", data, "\nTo keep that data, add `- ", path,
          "` to the service's volumes", "\nTo go on without it, add `tmpfs: ", path,
          "` to the service, for one deploy"));
    }
    return absl::OkStatus();
  }

  // Checks without the old image, which is gone. The only sign of a moved VOLUME is then a volume
  // of the slot that nothing would mount.
  absl::Status AgainstUnknown() const {
    const std::string fresh = FreshPath({});
    if (fresh.empty()) return absl::OkStatus();
    std::set<std::string> accounted;
    for (const std::string& path : declared_) accounted.insert(SlotVolume(path));
    for (const auto& [target, mount] : change_.mounts) accounted.insert(SlotVolume(target));
    const v1::Replica& replica = change_.replica;
    const std::string prefix =
        SlotVolumePrefix(replica.project(), replica.service(), replica.slot());
    for (const docker::Engine::Volume& volume : volumes_) {
      if (volume.name().starts_with(prefix) && !accounted.contains(volume.name()) &&
          volume.name().find('.', prefix.size()) == std::string::npos &&
          HasContent(volume.mountpoint())) {
        return MovedError("", fresh, volume.name());
      }
    }
    return absl::OkStatus();
  }

 private:
  std::string ReplicaLabel() const {
    return absl::StrCat(change_.replica.service(), "/", change_.replica.slot());
  }

  std::string SlotVolume(const std::string& path) const {
    const v1::Replica& replica = change_.replica;
    return SlotVolumeName(replica.project(), replica.service(), replica.slot(), path);
  }

  bool IsFilled(const std::string& name) const {
    const auto found = std::ranges::find(volumes_, name, &docker::Engine::Volume::name);
    return found != volumes_.end() &&
           (!found->options().empty() || HasContent(found->mountpoint()));
  }

  // Returns the volume or host path that the old containers mounted at `path`, or an empty string
  // if that holds no data.
  std::string DataAt(const std::string& path) const {
    const auto mount = change_.old_mounts.find(path);
    const bool listed = mount != change_.old_mounts.end();
    if (listed && mount->second.type() == v1::Mount::TYPE_BIND)
      return HasContent(mount->second.source()) ? mount->second.source() : "";
    if (listed && mount->second.type() != v1::Mount::TYPE_VOLUME) return "";
    const std::string name =
        listed && !mount->second.source().empty() ? mount->second.source() : SlotVolume(path);
    return IsFilled(name) ? name : "";
  }

  // Returns whether a new VOLUME takes the old one's place, because it has data or this deploy
  // mounts something there. A mount that the service had before says nothing about the move.
  bool HasSuccessor(const std::set<std::string>& declared_before) const {
    return std::ranges::any_of(declared_, [&](const std::string& path) {
      return !declared_before.contains(path) && !change_.old_mounts.contains(path);
    });
  }

  // Returns a new VOLUME that the service does not mount and that would start empty, or an empty
  // string if there is none.
  std::string FreshPath(const std::set<std::string>& declared_before) const {
    for (const std::string& path : declared_) {
      if (!declared_before.contains(path) && !change_.mounts.contains(path) &&
          !IsFilled(SlotVolume(path)))
        return path;
    }
    return "";
  }

  absl::Status MovedError(const std::string& from, const std::string& to,
                          const std::string& data) const {
    const bool anonymous = data.starts_with(change_.replica.project() + ".");
    return absl::FailedPreconditionError(absl::StrCat(
        "its VOLUME has moved", from, " to ", to, ", so ", ReplicaLabel(),
        " would start without the data in ", data, "\nIf the new image can read that data, ",
        anonymous ? absl::StrCat("add `- old:", to, "` to the service's volumes, and `old: {name: ",
                                 data, ", external: true}` to the file's")
                  : absl::StrCat("mount it at ", to),
        "\nTo start with an empty one, add `- ", to, "` to the service's volumes"));
  }

  const ImageChange& change_;
  const std::set<std::string>& declared_;
  const std::vector<docker::Engine::Volume>& volumes_;
};

}  // namespace

absl::Status CheckImageVolumes(docker::Engine& engine, const store::Mirror& mirror,
                               const std::string& machine_id, const std::string& project,
                               const std::string& image) {
  const std::vector<ImageChange> changes = mirror.Read([&](const store::ClusterView& view) {
    return ListImageChanges(view, machine_id, project, image);
  });
  if (changes.empty()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const std::set<std::string> declared, DeclaredVolumes(engine, image));
  std::map<std::string, absl::StatusOr<std::set<std::string>>> before = {
      {"", absl::NotFoundError("")}};
  std::optional<std::vector<docker::Engine::Volume>> volumes;
  for (const ImageChange& change : changes) {
    if (!before.contains(change.old_image))
      before[change.old_image] = DeclaredVolumes(engine, change.old_image);
    const auto& old = before[change.old_image];
    if (!absl::IsNotFound(old.status())) UC_RETURN_IF_ERROR(old.status());
    if (old.value_or(std::set<std::string>()) == declared) continue;
    if (!volumes) {
      UC_ASSIGN_OR_RETURN(volumes, engine.ListVolumes());
    }
    const VolumeCheck check(change, declared, *volumes);
    UC_RETURN_IF_ERROR(old.ok() ? check.Against(*old) : check.AgainstUnknown());
  }
  return absl::OkStatus();
}

}  // namespace uc::replicas
