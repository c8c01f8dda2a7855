#include "machine/containers/replicas/local_edits.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/status.h"
#include "google/protobuf/wrappers.pb.h"
#include "machine/containers/volumes/file_merge.h"
#include "proto/project_files.h"
#include "proto/text.h"

namespace uc::replicas {
namespace {

using PreviewedEdit = v1::PreviewEditsResponse::Edit;

// The most edits of each kind that a preview lists for one mount.
constexpr int kMaxEditsPreviewed = 20;
constexpr char kDeliveryPrefix[] = "delivered/";

// The versions of the files that have been shipped into a volume. They are copied out of the
// mirror, so that they can be unpacked without its lock. Identical versions share one copy of their
// files.
class VolumeHistory {
 public:
  VolumeHistory(const store::Mirror& mirror, const std::string& project, const std::string& volume,
                uint64_t before_revision) {
    mirror.Read([&](const store::ClusterView& view) {
      versions_ = store::FilesShippedInto(view, project, volume, before_revision);
      for (store::ShippedFiles& version : versions_) {
        v1::Mount& mount = mounts_.emplace_back();
        mount.set_source(volume);
        *mount.mutable_local() = version.mount->local();
        version.mount = &mount;
        version.files =
            &files_.try_emplace({version.files->digest(), version.known()}, *version.files)
                 .first->second;
      }
    });
  }
  VolumeHistory(const VolumeHistory&) = delete;
  VolumeHistory& operator=(const VolumeHistory&) = delete;

  const std::vector<store::ShippedFiles>& versions() const { return versions_; }

 private:
  std::vector<store::ShippedFiles> versions_;
  std::deque<v1::Mount> mounts_;
  std::map<std::pair<std::string, bool>, v1::ProjectFiles> files_;
};

// A merge into one volume, with the changes that it requires.
struct VolumeMerge {
  std::string folder;
  volumes::FileMerge merge;
  std::vector<volumes::FileChange> changes;
};

auto IdentityOf(const store::ShippedFiles& version) {
  return std::tuple(version.files->digest(), version.scope(), version.part);
}

// Reads a version to compare with. Returns nothing if its listing is lost.
absl::StatusOr<std::optional<volumes::FileVersion>> ReadIfHeld(
    const store::ShippedFiles& version, const volumes::OpenBlob& open_blob,
    const std::set<std::string>* only = nullptr) {
  absl::StatusOr<volumes::FileVersion> read =
      volumes::ReadVersion(version, open_blob, {.only = only});
  if (absl::IsNotFound(read.status())) return std::nullopt;
  UC_RETURN_IF_ERROR(read.status());
  return std::optional(*std::move(read));
}

// Adds each distinct version of `history` to the merge's list for its kind. With `only`, the
// versions have just those paths.
absl::Status AddOtherVersions(const std::vector<store::ShippedFiles>& history,
                              const volumes::OpenBlob& open_blob, volumes::FileMerge& merge,
                              const std::set<std::string>* only = nullptr) {
  std::set<std::tuple<decltype(IdentityOf({})), bool, bool>> seen;
  for (const store::ShippedFiles& version : history) {
    if (!version.known() ||
        !seen.emplace(IdentityOf(version), version.current, version.pending).second)
      continue;
    auto& list = version.current ? merge.current : version.pending ? merge.pending : merge.past;
    UC_ASSIGN_OR_RETURN(auto read, ReadIfHeld(version, open_blob, only));
    if (read) list.push_back(*std::move(read));
  }
  return absl::OkStatus();
}

// Plans a merge that has its wanted and base versions. A version may have very many entries, so the
// committed versions are read only for the paths that they can decide.
absl::Status PlanWithHistory(std::vector<store::ShippedFiles> history,
                             const volumes::OpenBlob& open_blob, VolumeMerge& plan) {
  const auto committed = std::stable_partition(history.begin(), history.end(),
                                               std::mem_fn(&store::ShippedFiles::pending));
  UC_RETURN_IF_ERROR(AddOtherVersions({history.begin(), committed}, open_blob, plan.merge));
  UC_ASSIGN_OR_RETURN(plan.changes, volumes::PlanMerge(plan.folder, plan.merge));
  const std::set<std::string> in_doubt = volumes::PathsInDoubt(plan.merge, plan.changes);
  if (in_doubt.empty()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(
      AddOtherVersions({committed, history.end()}, open_blob, plan.merge, &in_doubt));
  UC_ASSIGN_OR_RETURN(plan.changes, volumes::PlanMerge(plan.folder, plan.merge));
  return absl::OkStatus();
}

// Returns the folder with the volume's data. Returns an empty string if the volume is not plain, or
// if the machine lacks it; a new volume is filled when it is created.
absl::StatusOr<std::string> FolderOfVolume(volumes::VolumeManager& volume_manager,
                                           const std::string& name) {
  const absl::StatusOr<docker::Engine::Volume> volume = volume_manager.Find(name);
  if (absl::IsNotFound(volume.status())) return "";
  UC_RETURN_IF_ERROR(volume.status());
  return volumes::IsPlain(*volume) ? volume->mountpoint() : "";
}

// Returns the base version as BaseOf does, but none later than the revision that the volume got
// last, provided that such a version is still kept.
const store::ShippedFiles* BaseOnThisMachine(const store::ShippedFiles& mount_files,
                                             const VolumeHistory& history, uint64_t delivered) {
  const store::ShippedFiles* base = store::MergeBaseOf(mount_files, history.versions());
  for (const store::ShippedFiles& version : history.versions()) {
    if (base == nullptr || delivered == 0 || base->revision <= delivered) break;
    if (version.revision < base->revision && !version.pending &&
        store::PathBelow(mount_files.scope(), version.scope())) {
      base = &version;
    }
  }
  return base;
}

// Plans the edits from the base version to `mount_files`. With `undo`, it plans the edits from the
// pending versions back to the base. Returns NotFound if no machine holds the listing of the
// version that is to be applied.
absl::StatusOr<VolumeMerge> PlanEdits(volumes::VolumeManager& volume_manager,
                                      const volumes::OpenBlob& open_blob,
                                      const store::ShippedFiles& mount_files,
                                      const VolumeHistory& history, uint64_t delivered, bool undo) {
  VolumeMerge plan;
  const store::ShippedFiles* base = BaseOnThisMachine(mount_files, history, undo ? 0 : delivered);
  if (base == nullptr || (undo && (base->pending || !base->known()))) return plan;
  // If the base was too large to send, only a path that is new inside it is merged, and any file
  // there that differs is a conflict.
  if (!base->known() && base->scope() == mount_files.scope()) return plan;
  const store::ShippedFiles& wanted = undo ? *base : mount_files;
  const auto differs = [&](const store::ShippedFiles& version) {
    return (&version == base || version.pending) && IdentityOf(version) != IdentityOf(wanted);
  };
  if ((!undo && !HasArchive(*mount_files.files)) ||
      std::ranges::none_of(history.versions(), differs))
    return plan;
  UC_ASSIGN_OR_RETURN(plan.folder, FolderOfVolume(volume_manager, mount_files.volume()));
  if (plan.folder.empty()) return plan;
  UC_ASSIGN_OR_RETURN(plan.merge.wanted,
                      volumes::ReadVersion(wanted, open_blob, {.with_content = true}));
  plan.merge.wanted.scope = mount_files.scope();
  // Without its base, every file that differs in the volume is a conflict.
  UC_ASSIGN_OR_RETURN(auto from, ReadIfHeld(*base, open_blob));
  plan.merge.base = std::move(from).value_or(volumes::FileVersion{.scope = base->scope()});
  UC_RETURN_IF_ERROR(PlanWithHistory(history.versions(), open_blob, plan));
  return plan;
}

// A new nested mount covers a part of the volume around it. This function plans to carry what
// containers have written there over into the nested volume. A conflict with an empty path stands
// for that whole part.
absl::StatusOr<VolumeMerge> PlanCarryOver(const store::Mirror& mirror,
                                          volumes::VolumeManager& volume_manager,
                                          const volumes::OpenBlob& open_blob,
                                          const std::string& project, const v1::ServiceSpec& spec,
                                          const store::ShippedFiles& mount_files,
                                          const VolumeHistory& history) {
  VolumeMerge plan;
  const v1::Mount* around = store::EnclosingMount(*mount_files.mount, spec.container());
  const auto covered_before = [&](const store::ShippedFiles& version) {
    return version.mount->local().nested() && !version.pending &&
           version.mount->local().parents(0).volume() == around->local().volume();
  };
  if (around == nullptr || std::ranges::any_of(history.versions(), covered_before)) return plan;
  UC_ASSIGN_OR_RETURN(const std::string outer, FolderOfVolume(volume_manager, around->source()));
  UC_ASSIGN_OR_RETURN(plan.folder, FolderOfVolume(volume_manager, mount_files.volume()));
  if (outer.empty() || plan.folder.empty()) return plan;

  const std::string subpath = store::JoinRelativePaths(around->local().subpath(), mount_files.part);
  const VolumeHistory outer_history(mirror, project, around->source(), UINT64_MAX);
  std::vector<store::ShippedFiles> carved = {mount_files};
  for (const store::ShippedFiles& version : outer_history.versions()) {
    if (const auto part = store::PathBelow(subpath, version.scope()))
      carved.push_back(
          {mount_files.mount, version.files, store::JoinRelativePaths(version.part, *part)});
  }
  volumes::FileMerge shipped;
  UC_RETURN_IF_ERROR(AddOtherVersions(carved, open_blob, shipped));
  auto written =
      volumes::ReadFolderVersion(outer, subpath, [&](const auto& path, const auto& hash) {
        return std::ranges::none_of(shipped.past, [&](const volumes::FileVersion& one) {
          return one.HashOf(path) == hash;
        });
      });
  if (absl::IsResourceExhausted(written.status())) {
    plan.changes = {{volumes::FileChange::kConflict, ""}};
    return plan;
  }
  UC_ASSIGN_OR_RETURN(plan.merge.wanted, std::move(written));
  plan.merge.past = std::move(shipped.past);
  std::vector<store::ShippedFiles> inner = history.versions();
  for (store::ShippedFiles& version : inner) version.current = version.pending = false;
  UC_RETURN_IF_ERROR(AddOtherVersions(inner, open_blob, plan.merge));
  UC_ASSIGN_OR_RETURN(plan.changes, volumes::PlanMerge(plan.folder, plan.merge));
  return plan;
}

bool IsContested(const volumes::FileChange& change) {
  return change.kind == volumes::FileChange::kConflict ||
         change.kind == volumes::FileChange::kEmptied;
}

// The files of one mount may belong together, as a database's do. So if the container's version of
// one file is kept, no other file is changed.
void KeepWholeOnConflict(std::vector<volumes::FileChange>& changes) {
  const auto conflicts = [](const volumes::FileChange& one) {
    return one.kind == volumes::FileChange::kConflict;
  };
  if (std::ranges::any_of(changes, conflicts)) std::erase_if(changes, std::not_fn(conflicts));
}

std::string DeliveryKey(const store::ShippedFiles& mount_files) {
  return absl::StrCat(kDeliveryPrefix,
                      store::JoinRelativePaths(mount_files.volume(), mount_files.scope()),
                      mount_files.part.empty() ? "" : "/");
}

// What the start of a replica does to its volumes.
struct Delivery {
  // The spec whose files are delivered. It has no local volumes if there is nothing to do.
  v1::ServiceSpec spec;
  // The revision whose edits the volumes have afterwards.
  uint64_t revision = 0;
  enum Kind { kDeploy, kRollback, kUndo, kCatchUp } kind = kCatchUp;
};

PreviewedEdit DescribeChange(const store::ShippedFiles& mount_files,
                             const volumes::FileChange& change) {
  const v1::Mount& mount = *mount_files.mount;
  const std::string below = mount.files().single_file()
                                ? ""
                                : store::PathBelow(change.path, mount_files.scope()).value_or("");
  PreviewedEdit edit;
  edit.set_kind(change.kind == volumes::FileChange::kWrite      ? PreviewedEdit::KIND_WRITE
                : change.kind == volumes::FileChange::kRemove   ? PreviewedEdit::KIND_REMOVE
                : change.kind == volumes::FileChange::kConflict ? PreviewedEdit::KIND_CONFLICT
                                                                : PreviewedEdit::KIND_EMPTIED);
  edit.set_path(ValidUtf8(store::JoinRelativePaths(mount.local().path(), below)));
  edit.set_target(ValidUtf8(store::JoinRelativePaths(mount.target(), below)));
  edit.set_volume(mount.source());
  return edit;
}

absl::Status ApplyPlanned(const store::ShippedFiles& mount_files, VolumeMerge plan,
                          v1::LocalPath::OnConflict on_conflict) {
  const auto contested = std::ranges::find_if(plan.changes, [](const volumes::FileChange& change) {
    return change.kind == volumes::FileChange::kConflict || (IsContested(change) && !change.folder);
  });
  if (contested != plan.changes.end() && on_conflict == v1::LocalPath::ON_CONFLICT_STOP) {
    return absl::FailedPreconditionError(
        absl::StrCat(DescribeChange(mount_files, *contested).path(),
                     " has been edited, and a container has changed it since the plan was made; "
                     "say which counts with --on-conflict overwrite, or keep"));
  }
  if (on_conflict == v1::LocalPath::ON_CONFLICT_KEEP) std::erase_if(plan.changes, IsContested);
  return Annotate(volumes::ApplyMerge(plan.folder, plan.merge.wanted, plan.changes),
                  "updating " + mount_files.mount->local().path());
}

std::vector<store::ShippedFiles> LocalVolumesOf(const v1::ServiceSpec& spec) {
  std::vector<store::ShippedFiles> all = store::FilesShippedBy(spec);
  std::erase_if(all,
                [](const store::ShippedFiles& one) { return one.mount->local().volume().empty(); });
  return all;
}

Delivery DeliveryFor(const store::ClusterView& view, const v1::Replica& replica) {
  const std::string& project = replica.project();
  Delivery delivery = {.revision = replica.revision()};
  uint64_t spec_revision = replica.revision();
  // A one-off belongs to no rollout. It catches up, because a service with no replicas has nothing
  // else that delivers its edits.
  const v1::RolloutRecord* open =
      replica.role() == v1::Replica::ROLE_ONE_OFF ? nullptr : view.OpenRollout(project);
  if (open != nullptr && open->undo()) {
    // The spec that is being undone tells which volumes it has edited.
    spec_revision = open->revision();
    delivery.kind = Delivery::kUndo;
    delivery.revision = view.projects.Get(project).revision();
  } else if (open != nullptr && open->revision() == replica.revision() && !open->has_outcome()) {
    delivery.kind = open->reverts_to() == 0 ? Delivery::kDeploy : Delivery::kRollback;
  }
  const v1::ServiceSpec& spec =
      view.specs.Get(store::keys::SpecId(project, spec_revision, replica.service()));
  if (!LocalVolumesOf(spec).empty()) delivery.spec = spec;
  return delivery;
}

}  // namespace

absl::StatusOr<v1::PreviewEditsResponse> LocalEdits::Preview(
    const v1::PreviewEditsRequest& request) {
  UC_RETURN_IF_ERROR(mirror_.AwaitRevision(request.store_revision()));
  const v1::ServiceSpec& spec = request.service();
  v1::PreviewEditsResponse response;
  for (const store::ShippedFiles& mount_files : LocalVolumesOf(spec)) {
    const KeyedMutex::Lock lock(busy_, mount_files.volume());
    const VolumeHistory history(mirror_, request.project(), mount_files.volume(), UINT64_MAX);
    std::map<PreviewedEdit::Kind, int> counts;
    const auto add = [&](const PreviewedEdit& edit) {
      if (++counts[edit.kind()] <= kMaxEditsPreviewed) *response.add_edits() = edit;
    };
    UC_ASSIGN_OR_RETURN(const uint64_t delivered, DeliveredRevision(mount_files));
    absl::StatusOr<VolumeMerge> planned =
        PlanEdits(volumes_, open_blob_, mount_files, history, delivered, /*undo=*/false);
    if (absl::IsNotFound(planned.status()) && mount_files.files->has_listing_blob()) {
      response.add_missing_listings(mount_files.files->listing_blob().digest());
      continue;
    }
    UC_ASSIGN_OR_RETURN(VolumeMerge edits, std::move(planned));
    if (mount_files.mount->local().on_conflict() == v1::LocalPath::ON_CONFLICT_KEEP)
      KeepWholeOnConflict(edits.changes);
    for (const volumes::FileChange& change : edits.changes) {
      if (!change.folder || change.kind == volumes::FileChange::kConflict)
        add(DescribeChange(mount_files, change));
    }
    UC_ASSIGN_OR_RETURN(const VolumeMerge carried,
                        PlanCarryOver(mirror_, volumes_, open_blob_, request.project(), spec,
                                      mount_files, history));
    for (const volumes::FileChange& change : carried.changes) {
      if (!IsContested(change)) continue;
      PreviewedEdit edit = DescribeChange(mount_files, change);
      edit.set_kind(PreviewedEdit::KIND_COVERED);
      edit.set_volume(store::EnclosingMount(*mount_files.mount, spec.container())->source());
      add(edit);
    }
  }
  return response;
}

absl::Status LocalEdits::Deliver(const v1::Replica& replica) {
  const std::string& project = replica.project();
  const Delivery delivery =
      mirror_.Read([&](const store::ClusterView& view) { return DeliveryFor(view, replica); });
  const bool undo = delivery.kind == Delivery::kUndo;
  const bool catches_up = delivery.kind == Delivery::kCatchUp;
  const bool hook =
      replica.role() == v1::Replica::ROLE_HOOK || replica.role() == v1::Replica::ROLE_ONE_OFF;
  for (const store::ShippedFiles& mount_files : LocalVolumesOf(delivery.spec)) {
    const KeyedMutex::Lock lock(busy_, mount_files.volume());
    UC_ASSIGN_OR_RETURN(const uint64_t delivered, DeliveredRevision(mount_files));
    if (catches_up ? delivered >= replica.revision() : !undo && delivered == replica.revision())
      continue;
    if (catches_up && delivered == 0) {
      UC_RETURN_IF_ERROR(SaveDeliveredRevision(mount_files, delivery.revision));
      continue;
    }
    const VolumeHistory history(mirror_, project, mount_files.volume(),
                                undo ? UINT64_MAX : replica.revision());
    // Nobody is there to decide a conflict in a repair.
    const v1::LocalPath::OnConflict on_conflict =
        catches_up ? v1::LocalPath::ON_CONFLICT_KEEP : mount_files.mount->local().on_conflict();
    absl::StatusOr<VolumeMerge> planned =
        PlanEdits(volumes_, open_blob_, mount_files, history, delivered, undo);
    // The old replica must run again even if its version of the files is lost, as after a restore.
    if (undo && absl::IsNotFound(planned.status())) {
      LogIfError("reverting the edits to " + mount_files.volume(), planned.status());
      continue;
    }
    UC_ASSIGN_OR_RETURN(VolumeMerge edits, std::move(planned));
    if (on_conflict == v1::LocalPath::ON_CONFLICT_KEEP) KeepWholeOnConflict(edits.changes);
    // A rollback's files come from a kept revision, not from a checkout that may lack ignored
    // files, so an emptied folder is really meant.
    for (volumes::FileChange& change : edits.changes) {
      if (delivery.kind == Delivery::kRollback && change.kind == volumes::FileChange::kEmptied)
        change.kind = volumes::FileChange::kRemove;
    }
    UC_RETURN_IF_ERROR(ApplyPlanned(mount_files, std::move(edits), on_conflict));
    // A hook runs beside the old containers, which are still writing to the covered part.
    if (!undo && !hook) {
      UC_ASSIGN_OR_RETURN(VolumeMerge carried, PlanCarryOver(mirror_, volumes_, open_blob_, project,
                                                             delivery.spec, mount_files, history));
      const bool stops = on_conflict == v1::LocalPath::ON_CONFLICT_STOP;
      UC_RETURN_IF_ERROR(ApplyPlanned(mount_files, std::move(carried),
                                      stops ? on_conflict : v1::LocalPath::ON_CONFLICT_KEEP));
    }
    // An undo does not advance the revision of a volume that the rollout never edited.
    if (undo ? delivered > delivery.revision : mount_files.part.empty() || !hook)
      UC_RETURN_IF_ERROR(SaveDeliveredRevision(mount_files, delivery.revision));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> LocalEdits::DeliveredRevision(
    const store::ShippedFiles& mount_files) const {
  UC_ASSIGN_OR_RETURN(const auto saved,
                      database_.Load<google::protobuf::UInt64Value>(DeliveryKey(mount_files)));
  return saved ? saved->value() : 0;
}

absl::Status LocalEdits::SaveDeliveredRevision(const store::ShippedFiles& mount_files,
                                               uint64_t revision) {
  google::protobuf::UInt64Value saved;
  saved.set_value(revision);
  return database_.Save(DeliveryKey(mount_files), saved);
}

absl::Status LocalEdits::RevertIfUndoing(const v1::Replica& replica) {
  const bool undo = mirror_.Read([&](const store::ClusterView& view) {
    const v1::RolloutRecord* open = view.OpenRollout(replica.project());
    return open != nullptr && open->undo();
  });
  return undo ? Deliver(replica) : absl::OkStatus();
}

absl::StatusOr<std::string> LocalEdits::EnsureSubpath(const v1::Mount& mount,
                                                      const std::string& folder) {
  const std::string& subpath = mount.local().subpath();
  const KeyedMutex::Lock lock(busy_, mount.source());
  if (auto found = volumes::PathInside(folder, subpath); !absl::IsNotFound(found.status()))
    return found;
  volumes::FileMerge merge;
  UC_ASSIGN_OR_RETURN(merge.wanted, volumes::ReadVersion({&mount, &mount.files()}, open_blob_,
                                                         {.with_content = true}));
  UC_ASSIGN_OR_RETURN(const std::vector<volumes::FileChange> changes,
                      volumes::PlanMerge(folder, merge));
  UC_RETURN_IF_ERROR(volumes::ApplyMerge(folder, merge.wanted, changes));
  UC_RETURN_IF_ERROR(volumes::MakeInside(folder, subpath, mount.files().single_file()));
  return volumes::PathInside(folder, subpath);
}

}  // namespace uc::replicas
