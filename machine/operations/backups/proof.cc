#include "machine/operations/backups/proof.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/operations/backups/scratch.h"
#include "machine/operations/backups/targets.h"
#include "proto/restic/backup_file.h"
#include "proto/task_names.h"

namespace uc::backups {
namespace {

// How a snapshot's service is run on its data.
struct Recipe {
  // Zero if the service is not deployed.
  uint64_t revision = 0;
  std::string image;
  v1::BackupOptions options;
  bool starts = false;
};

// With `as_recorded`, the recipe has the snapshot's image, and its spec if that is still kept. The
// commands are the committed ones, so that a mended command applies at once.
Recipe RecipeFor(const store::ClusterView& view, const v1::Snapshot& snapshot, bool as_recorded) {
  const v1::ServiceSpec* spec = CommittedSpec(view, snapshot.project(), snapshot.service());
  if (spec == nullptr) return {};
  Recipe recipe = {view.projects.Get(snapshot.project()).services().at(snapshot.service()),
                   spec->container().image(), spec->backup()};
  const v1::ServiceSpec* recorded =
      snapshot.cluster_id() != view.settings.Get("").id()
          ? nullptr
          : view.specs.Find(
                store::keys::SpecId(snapshot.project(), snapshot.revision(), snapshot.service()));
  if (recorded != nullptr && !recipe.options.has_restore())
    *recipe.options.mutable_restore() = recorded->backup().restore();
  if (as_recorded && recorded != nullptr) recipe.revision = snapshot.revision();
  if (as_recorded && !snapshot.image().empty()) recipe.image = snapshot.image();
  // A service that needs others cannot be healthy without a network.
  const bool stands_alone = spec->depends_on().empty() || spec->backup().has_check();
  const bool serves = spec->mode() != v1::ServiceSpec::MODE_JOB && !spec->has_triggers();
  recipe.starts = spec->backup().has_start() ? spec->backup().start() : serves && stands_alone;
  return recipe;
}

// Leaves the data in the scratch volumes, and for a dump the container running.
absl::Status Fill(Scratch& scratch, const v1::Snapshot& snapshot, const Recipe& recipe) {
  if (snapshot.kind() == v1::Snapshot::KIND_FILES) return scratch.FetchFiles();
  if (recipe.options.restore().values().empty()) {
    return absl::FailedPreconditionError(absl::StrCat("the backup is a dump, so first deploy ",
                                                      SubjectName(snapshot),
                                                      " with a `restore` in its x-backup"));
  }
  UC_RETURN_IF_ERROR(scratch.Start(recipe.revision, recipe.image));
  return scratch.LoadDump(recipe.options.restore());
}

absl::Status ProveCluster(const Restic& restic, const v1::Snapshot& snapshot) {
  std::string file;
  UC_RETURN_IF_ERROR(restic.Dump(snapshot, [&](absl::string_view piece) {
    absl::StrAppend(&file, piece);
    return absl::OkStatus();
  }));
  UC_ASSIGN_OR_RETURN(const v1::Backup backup, DecodeBackup(file));
  return store::DecodeCopy(backup.store(), store::Codec(backup.keys().store_key())).status();
}

// Returns what has been shown.
absl::StatusOr<std::string> ProveData(Scratch& scratch, const v1::Snapshot& snapshot,
                                      const Recipe& recipe) {
  UC_RETURN_IF_ERROR(Fill(scratch, snapshot, recipe));
  if (snapshot.kind() == v1::Snapshot::KIND_FILES) {
    if (!recipe.starts) return "restored";
    const absl::Status started = scratch.Start(recipe.revision, recipe.image);
    if (!started.ok()) {
      return absl::Status(started.code(), absl::StrCat(started.message(),
                                                       ". If it cannot run without a network, "
                                                       "write `x-backup: {start: false}`"));
    }
  }
  UC_ASSIGN_OR_RETURN(const auto filled, scratch.FilledVolumes());
  for (const std::string& volume : snapshot.volumes()) {
    if (filled.contains(volume)) continue;
    return absl::DataLossError(absl::StrCat(
        "the volume ", volume, " had data, and `restore` leaves it empty; the dump must cover it"));
  }
  if (!recipe.options.has_check()) return "restored and started";
  UC_RETURN_IF_ERROR(scratch.Check(recipe.options.check()));
  return "restored, started and checked";
}

}  // namespace

absl::StatusOr<std::string> ProveBackup(const Host& host, const v1::TaskName& task,
                                        const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, cancellation));
  UC_ASSIGN_OR_RETURN(const std::vector<v1::Snapshot> snapshots, restic->ListSnapshots());
  const v1::Snapshot* newest = nullptr;
  Recipe recipe;
  bool expected = false;
  host.mirror.Read([&](const store::ClusterView& view) {
    const bool several = FindTargets(view)[{task.project(), task.service()}].volumes.size() > 1;
    for (const v1::Snapshot& one : snapshots) {
      if (one.kind() != v1::Snapshot::KIND_DRAFT &&
          one.cluster_id() == view.settings.Get("").id() && one.project() == task.project() &&
          one.service() == task.service() &&
          (!several || one.machine() == view.MachineName(host.machine_id)))
        newest = &one;
    }
    if (newest != nullptr) recipe = RecipeFor(view, *newest, /*as_recorded=*/true);
    const v1::TaskName backup =
        MakeTaskName(v1::TaskName::KIND_BACKUP, task.project(), task.service());
    expected = !several && view.tasks.Get(TaskId(backup)).has_succeeded_at();
  });
  if (newest == nullptr) {
    return expected ? absl::DataLossError("the repository has lost its backups")
                    : absl::OutOfRangeError("there is no backup yet; run: uc backup now");
  }
  const std::string id = newest->id().substr(0, 8);
  if (newest->kind() == v1::Snapshot::KIND_CLUSTER) {
    UC_RETURN_IF_ERROR(Annotate(ProveCluster(*restic, *newest), id));
    return id + " restored and read";
  }
  Scratch scratch(host, *restic, *newest, "proof", cancellation);
  UC_ASSIGN_OR_RETURN(const std::string shown, Annotate(ProveData(scratch, *newest, recipe), id));
  return absl::StrCat(id, " ", shown);
}

absl::StatusOr<v1::VolumeReport> FetchBackup(const Host& host, const v1::Snapshot& snapshot,
                                             const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(host.mirror.Sync());
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, cancellation));
  const Recipe recipe = host.mirror.Read([&](const store::ClusterView& view) {
    return RecipeFor(view, snapshot, /*as_recorded=*/false);
  });
  Scratch scratch(host, *restic, snapshot, "restore", cancellation);
  UC_RETURN_IF_ERROR(Fill(scratch, snapshot, recipe));
  UC_RETURN_IF_ERROR(scratch.Stop());
  UC_ASSIGN_OR_RETURN(const auto filled, scratch.FilledVolumes());
  v1::VolumeReport report;
  for (const auto& [volume, name] : filled) {
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume made, host.engine.InspectVolume(name));
    UC_RETURN_IF_ERROR(volumes::SyncTree(made.mountpoint()));
    (*report.mutable_scratch())[volume] = name;
  }
  scratch.Release();
  return report;
}

}  // namespace uc::backups
