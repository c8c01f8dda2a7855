#include "machine/containers/images/acquire.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/archive/image_archive.h"
#include "base/log.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc::images {
namespace {

// Returns the least disk space that the image will take. It may share all the layers of an image
// that the engine already holds. containerd keeps each layer both packed and unpacked.
absl::StatusOr<int64_t> BytesToAdd(const ImageHost& host, const DiskSpace& space,
                                   const v1::InspectImageResponse& image) {
  UC_ASSIGN_OR_RETURN(const docker::EngineInfo engine, host.engine.Info());
  const int64_t copies = engine.containerd_store ? 2 : 1;
  if (image.bytes() == 0 || space.Require(copies * image.bytes()).ok())
    return copies * image.bytes();
  v1::LayerList layers;
  *layers.mutable_layers() = image.layers();
  const v1::LayerMatch held = MatchLayers(host.engine, layers).value_or(v1::LayerMatch());
  return copies * std::max<int64_t>(image.bytes() - held.image().bytes(), 0);
}

// Tags the image and updates its record. An image that was pulled by its digest, or whose tag has
// moved on, has no tag. `docker image prune` would remove it as soon as its last container goes,
// although a rollback may need it.
void TagAndRecord(const ImageHost& host, const std::string& id, const std::string& reference,
                  Purpose purpose) {
  LogIfError("tagging the image " + reference,
             host.engine.TagImage(id, kCopiesRepository, CopyTag(DigestOfPin(reference))));
  v1::LocalImageRecord now;
  host.mirror.Read([&](const store::ClusterView& view) {
    now.set_epoch_id(view.settings.Get("").epoch().id());
    now.set_store_revision(view.revision);
  });
  host.image_records.Edit(id, [&](v1::LocalImageRecord& record) {
    if (record.name().empty() || !reference.starts_with(kCopiesRepository))
      record.set_name(reference);
    if (purpose == Purpose::kRollout) record.set_used(true);
    if (purpose == Purpose::kPush) *record.mutable_pushed_at() = ToProto(absl::Now());
    record.MergeFrom(now);
  });
}

}  // namespace

absl::StatusOr<DiskSpace> SpaceForImages(const ImageHost& host) {
  UC_ASSIGN_OR_RETURN(const docker::EngineInfo engine, host.engine.Info());
  return DiskSpace{host.machine,
                   [folders = ImageFolders(engine)] { return InspectDisks(folders); }};
}

DiskSpace SpaceForSpool(const ImageHost& host) {
  return {host.machine, [folder = host.spool_folder] { return InspectDisks({folder}); }};
}

absl::StatusOr<LocalImage> RetainImage(const ImageHost& host, const std::string& reference,
                                       Purpose purpose) {
  const absl::ReaderMutexLock lock(&host.image_records.removal_mutex());
  UC_ASSIGN_OR_RETURN(LocalImage image, FindImage(host.engine, reference));
  const std::string& id = image.details.id();
  if (DigestOfPin(reference).empty()) return image;
  ImageRecords::ById records = host.image_records.All();
  const auto record = records.find(id);
  // The daemon's tag is gone, so someone has removed the image that this daemon brought and has
  // fetched it again. The image is now theirs.
  if (record != records.end() && !record->second.name().empty() &&
      absl::IsNotFound(
          host.engine.InspectImage(CopyName(DigestOfPin(record->second.name()))).status())) {
    host.image_records.Forget(id);
    records.erase(record);
  }
  // The pruner takes the daemon's tag off an image that has no record, unless the image is
  // protected.
  if (purpose == Purpose::kPush && !records.contains(id)) host.image_records.Protect(id);
  TagAndRecord(host, id, reference, purpose);
  return image;
}

absl::Status AcquireImage(const ImageHost& host, const std::string& reference, Purpose purpose,
                          const v1::InspectImageResponse& known,
                          const std::function<absl::Status(const Cancellation&)>& transfer,
                          const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const DiskSpace space, SpaceForImages(host));
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse before, host.engine.ListImages());
  UC_ASSIGN_OR_RETURN(const int64_t bytes, BytesToAdd(host, space, known));
  UC_RETURN_IF_ERROR(space.RunTransfer(bytes, transfer, cancellation));
  const absl::ReaderMutexLock lock(&host.image_records.removal_mutex());
  UC_ASSIGN_OR_RETURN(const LocalImage image, FindImage(host.engine, reference));
  const std::string& id = image.details.id();
  // The engine may have held the image all along, under another name.
  if (std::ranges::count(before.images(), id, &v1::ListImagesResponse::Entry::id) == 0)
    host.image_records.Add(id);
  TagAndRecord(host, id, reference, purpose);
  return absl::OkStatus();
}

absl::StatusOr<v1::LayerMatch> MatchAndProtectLayers(const ImageHost& host,
                                                     const v1::LayerList& wanted) {
  const absl::ReaderMutexLock lock(&host.image_records.removal_mutex());
  UC_ASSIGN_OR_RETURN(v1::LayerMatch held, MatchLayers(host.engine, wanted));
  if (held.count() > 0) host.image_records.Protect(held.image().id());
  return held;
}

}  // namespace uc::images
