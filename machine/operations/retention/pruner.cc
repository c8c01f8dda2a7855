#include "machine/operations/retention/pruner.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/store/damage.h"
#include "machine/containers/images/disk_space.h"
#include "proto/text.h"

namespace uc::retention {
namespace {

constexpr absl::Duration kSweepInterval = absl::Hours(1);
// The pause between passes grows with the store, so that their share of a core does not.
constexpr size_t kRowsPerPause = 100;
// The engine writes a file to remove an image. On a full disk, deleting the ballast file makes room
// for that.
constexpr char kBallastFile[] = "/ballast";
constexpr int64_t kBallastBytes = 4 << 20;

bool IsAutoPruneOn(const store::ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return !policy.has_auto_prune() || policy.auto_prune();
}

int64_t FreeBytes(const v1::InspectDisksResponse& found) {
  int64_t bytes = 0;
  for (const v1::Disk& disk : found.disks()) bytes += disk.free_bytes();
  return bytes;
}

// Prefers a tag, which tells the user more than the digest by which a push is known.
std::string NameToShow(const v1::LocalImageRecord& record) {
  return record.tags().empty() ? record.name() : *record.tags().rbegin();
}

}  // namespace

Pruner::Pruner(docker::Engine& engine, sqlite::Database& database, store::Mirror& mirror,
               Options options)
    : engine_(engine),
      mirror_(mirror),
      options_(std::move(options)),
      image_records_(database, options_.now),
      sweep_delay_(options_.delay),
      sweep_at_(options_.now() + sweep_delay_),
      worker_([this](const Cancellation& stopping) { return RunPass(stopping); }),
      changes_(mirror,
               {store::keys::kProjects, store::keys::kRollouts, store::keys::kReplicas,
                store::keys::kSettings},
               [this] { worker_.Wake(); }) {
  worker_.Wake();  // The store may have changed between the first pass and the subscription.
}

absl::Status Pruner::RemoveBallast(const std::string& data_folder) {
  return RemoveAll(data_folder + kBallastFile);
}

v1::InspectDisksResponse Pruner::InspectDisks() {
  std::vector<std::string> folders;
  {
    const absl::MutexLock lock(&mutex_);
    folders = image_folders_;
  }
  if (folders.empty())
    folders = images::ImageFolders(engine_.Info().value_or(docker::EngineInfo()));
  folders.push_back(options_.data_folder);
  v1::InspectDisksResponse response;
  for (v1::Disk& disk : uc::images::InspectDisks(folders)) *response.add_disks() = std::move(disk);
  return response;
}

absl::StatusOr<v1::PlanPruneResponse> Pruner::PlanPrune(const v1::PlanPruneRequest& request) {
  v1::PlanPruneResponse plan;
  plan.set_stale(!SyncMirror());
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse list, engine_.ListImages());
  UC_ASSIGN_OR_RETURN(const ImageNeeds needs, ReadNeeds());
  const images::ImageRecords::ById records = image_records_.All();
  for (const EngineImage& image : list.images()) {
    const PruneDecision decision = Classify(image, records, needs, PruneLevel::kAll);
    if (!decision.removable) continue;
    if (!request.all() && !Classify(image, records, needs, PruneLevel::kManual).removable) {
      plan.set_rollback_images(plan.rollback_images() + 1);
      plan.set_rollback_bytes(plan.rollback_bytes() + image.bytes());
      continue;
    }
    v1::SpareImage& spare = *plan.add_images();
    spare.set_id(image.id());
    spare.set_name(NameToShow(records.at(image.id())));
    spare.set_bytes(image.bytes());
    spare.set_reason(decision.reason);
  }
  return plan;
}

absl::StatusOr<v1::PruneResponse> Pruner::Prune(const v1::PruneRequest& request) {
  v1::PruneResponse response;
  const auto own = request.images().find(options_.machine_id);
  if (own == request.images().end()) return response;
  SyncMirror();
  const int64_t free_before = FreeBytes(InspectDisks());
  for (const std::string& id : own->second.values()) {
    const absl::StatusOr<std::string> kept =
        Remove(id, request.all() ? PruneLevel::kAll : PruneLevel::kManual);
    if (!kept.ok()) (*response.mutable_failed())[id] = ValidUtf8(kept.status().message());
    if (kept.ok() && !kept->empty()) (*response.mutable_kept())[id] = *kept;
  }
  KeepBallast();
  response.set_freed_bytes(std::max<int64_t>(FreeBytes(InspectDisks()) - free_before, 0));
  return response;
}

absl::Duration Pruner::RunPass(const Cancellation& stopping) {
  // The pass pauses first, because a rollout changes the store many times a second and each pass
  // reads every spec and replica.
  const size_t rows = mirror_.Read([](const store::ClusterView& view) {
    return view.specs.rows.size() + view.replicas.rows.size();
  });
  if (!stopping.Sleep(options_.delay / 8 * (1 + rows / kRowsPerPause)))
    return absl::InfiniteDuration();
  const absl::StatusOr<ImageNeeds> needs = ReadNeeds();
  if (!needs.ok()) return absl::InfiniteDuration();
  for (const auto& [id, record] : image_records_.All()) {
    if (record.used() && !record.has_pushed_at()) continue;
    image_records_.Edit(id, [&](v1::LocalImageRecord& edited) { RefreshRecord(*needs, edited); });
  }
  const bool wanted = mirror_.Read(IsAutoPruneOn);
  const bool connected =
      mirror_.Read([](const store::ClusterView& view) { return view.connected; });
  std::set<std::string> needed = needs->present;
  for (const auto& [digest, why] : needs->past) needed.insert(digest);
  // This placeholder disappears when automatic pruning is turned on, which triggers a sweep as the
  // end of any need does.
  if (!wanted) needed.insert("all");
  if (!std::ranges::includes(needed, needed_) || (connected && !connected_)) {
    sweep_delay_ = options_.delay;
    sweep_at_ = std::min(sweep_at_, options_.now() + sweep_delay_);
  }
  connected_ = connected;
  needed_ = std::move(needed);
  if (options_.now() < sweep_at_) return sweep_at_ - options_.now();

  absl::StatusOr<bool> waiting = false;
  if (const absl::StatusOr<docker::EngineInfo> info = engine_.Info(); info.ok()) {
    const absl::MutexLock lock(&mutex_);
    image_folders_ = images::ImageFolders(*info);
  }
  if (wanted) waiting = SyncMirror() ? Sweep(stopping) : true;
  LogIfError("pruning images", waiting.status());
  KeepBallast();
  sweep_delay_ =
      waiting.value_or(true) ? std::min(2 * sweep_delay_, kSweepInterval) : kSweepInterval;
  sweep_at_ = options_.now() + sweep_delay_;
  return sweep_at_ - options_.now();
}

absl::StatusOr<bool> Pruner::Sweep(const Cancellation& stopping) {
  UC_ASSIGN_OR_RETURN(v1::ListImagesResponse list, engine_.ListImages());
  UC_ASSIGN_OR_RETURN(const ImageNeeds needs, ReadNeeds());
  const images::ImageRecords::ById records = image_records_.All();
  absl::Status status;
  bool waiting = false;
  for (EngineImage& image : *list.mutable_images()) {
    const auto record = records.find(image.id());
    const bool in_use = image.in_use();
    image.set_in_use(false);
    if (stopping.cancelled() || record == records.end() ||
        !ClassifyImage(image, &record->second, needs, PruneLevel::kAutomatic, options_.now())
             .removable) {
      continue;
    }
    if (in_use) {
      waiting = true;
      continue;
    }
    const absl::StatusOr<std::string> kept = Remove(image.id(), PruneLevel::kAutomatic);
    status.Update(kept.status());
    waiting |= !kept.value_or("").empty();
  }
  status.Update(RemoveStaleRecordsAndTags());
  UC_RETURN_IF_ERROR(status);
  return waiting;
}

// Forgets the images that others have removed, and takes the daemon's unneeded tags off the images
// that others brought.
absl::Status Pruner::RemoveStaleRecordsAndTags() {
  const absl::MutexLock lock(&image_records_.removal_mutex());
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse list, engine_.ListImages());
  UC_ASSIGN_OR_RETURN(const ImageNeeds needs, ReadNeeds());
  images::ImageRecords::ById gone = image_records_.All();
  for (const EngineImage& image : list.images()) {
    if (gone.erase(image.id()) > 0 || image_records_.IsProtected(image.id())) continue;
    for (const std::string& tag : IdleCopyTags(image, needs))
      UC_RETURN_IF_ERROR(engine_.RemoveImage(tag));
  }
  for (const auto& [id, record] : gone) image_records_.Forget(id);
  return absl::OkStatus();
}

bool Pruner::SyncMirror() const {
  return mirror_.Read([](const store::ClusterView& view) { return view.connected; }) &&
         mirror_.Sync().ok();
}

absl::StatusOr<ImageNeeds> Pruner::ReadNeeds() const {
  return mirror_.Read([&](const store::ClusterView& view) -> absl::StatusOr<ImageNeeds> {
    for (const std::string& table :
         std::vector<std::string>{store::keys::kProjects, store::keys::kRollouts,
                                  store::keys::kSpecs, store::keys::kReplicas}) {
      if (!store::LacksRowUnder(view, table)) continue;
      return absl::FailedPreconditionError(
          "a value of the store cannot be read, so it cannot tell which images are needed; run: uc "
          "cluster repair");
    }
    if (view.settings.Get("").epoch().id() == options_.epoch_id &&
        view.machines.rows.contains(options_.machine_id)) {
      return NeedsOf(view);
    }
    return absl::FailedPreconditionError(
        "it has no copy of the cluster's state, and so cannot tell which images are needed");
  });
}

PruneDecision Pruner::Classify(const EngineImage& image, const images::ImageRecords::ById& records,
                               const ImageNeeds& needs, PruneLevel level) const {
  if (image_records_.IsProtected(image.id()))
    return {.reason = "an image on its way here builds on it"};
  const auto record = records.find(image.id());
  return ClassifyImage(image, record == records.end() ? nullptr : &record->second, needs, level,
                       options_.now());
}

absl::StatusOr<std::string> Pruner::Remove(const std::string& id, PruneLevel level) {
  const absl::MutexLock lock(&image_records_.removal_mutex());
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse list, engine_.ListImages());
  const auto image = std::ranges::find(list.images(), id, &EngineImage::id);
  if (image == list.images().end()) return "";
  UC_ASSIGN_OR_RETURN(const ImageNeeds needs, ReadNeeds());
  const images::ImageRecords::ById records = image_records_.All();
  const PruneDecision decision = Classify(*image, records, needs, level);
  if (!decision.removable) return decision.reason;

  const v1::InspectDisksResponse found = InspectDisks();
  const auto is_full = [](const v1::Disk& disk) { return disk.free_bytes() < kBallastBytes; };
  if (std::ranges::any_of(found.disks(), is_full))
    LogIfError("making room", RemoveBallast(options_.data_folder));
  // An engine that cannot save its list of names drops the name all the same, so only the result of
  // the last removal counts.
  absl::Status removed;
  for (const std::string& name : NamesToRemove(*image)) {
    removed = engine_.RemoveImage(name);
    if (absl::IsFailedPrecondition(removed) || IsTransient(removed)) break;
  }
  if (!removed.ok() && !absl::IsNotFound(removed)) return removed;
  LogInfo("removed the image ", NameToShow(records.at(id)), " (", FormatBytes(image->bytes()),
          "), ", decision.reason);
  image_records_.Forget(id);
  return "";
}

void Pruner::KeepBallast() {
  const std::string path = options_.data_folder + kBallastFile;
  const std::vector<v1::Disk> disks = uc::images::InspectDisks({options_.data_folder});
  if (disks.empty() || disks[0].free_bytes() < 2 * kBallastBytes) return;
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  // If the file system cannot allocate space, a file of zeros would likely take no room either, so
  // there is no fallback.
  if (file.valid()) static_cast<void>(fallocate(file.get(), 0, 0, kBallastBytes));
}

}  // namespace uc::retention
