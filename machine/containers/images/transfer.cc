#include "machine/containers/images/transfer.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/archive/image_archive.h"
#include "base/status.h"
#include "machine/containers/images/acquire.h"
#include "machine/host/docker/errors.h"

namespace uc::images {
namespace {

constexpr absl::Duration kCopyTimeout = absl::Hours(1);
constexpr uint64_t kArchivePieceBytes = 256 << 10;
constexpr int64_t kFreeBytesToKeepArchive = 8 * RecentArchives::kMaxBytes;

// Saves the image to a temporary file. The archive cannot be filtered as a stream, because only its
// end says which file is which layer.
absl::StatusOr<ImageArchive> SpoolImage(const ImageHost& host, const std::string& id) {
  UC_ASSIGN_OR_RETURN(const v1::InspectImageResponse image, host.engine.InspectImage(id));
  UC_RETURN_IF_ERROR(SpaceForSpool(host).Require(image.bytes()));
  UC_ASSIGN_OR_RETURN(Fd file, OpenUnnamedFile(host.spool_folder));
  UC_RETURN_IF_ERROR(host.engine.SaveImage(id, [&](absl::string_view piece) {
    const absl::Status written = Annotate(WriteAll(file.get(), piece), host.spool_folder);
    return absl::IsResourceExhausted(written) ? docker::MarkDiskFull(written) : written;
  }));
  return ImageArchive::Read(std::move(file));
}

// Docker's classic store does not look for the file of a layer that it has. The containerd store
// wants every layer, so the missing ones are exported from the image that has them and are sent
// first.
absl::Status LoadWithHeldLayers(const ImageHost& host, const v1::LayerMatch& held,
                                const docker::Engine::ByteSource& source) {
  UC_ASSIGN_OR_RETURN(const docker::EngineInfo engine, host.engine.Info());
  if (held.count() == 0 || !engine.containerd_store) return host.engine.LoadImage(source);
  UC_ASSIGN_OR_RETURN(const ImageArchive donor, SpoolImage(host, held.image().id()));
  TarStream lowest = donor.TarOfLowestLayers(held.count());
  return host.engine.LoadImage([&]() -> absl::StatusOr<std::string> {
    UC_ASSIGN_OR_RETURN(std::string piece, lowest.Next());
    return piece.empty() ? source() : std::move(piece);
  });
}

absl::Status SendArchive(const RecentArchives::Archive& archive,
                         const docker::Engine::ByteSink& sink) {
  for (uint64_t offset = 0; offset < archive.bytes; offset += kArchivePieceBytes) {
    const Extent extent = {offset, std::min(kArchivePieceBytes, archive.bytes - offset)};
    UC_ASSIGN_OR_RETURN(const std::string piece, ReadExtent(*archive.file, extent));
    UC_RETURN_IF_ERROR(sink(piece));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExportImage(const ImageHost& host, const v1::ExportImageRequest& request,
                         const docker::Engine::ByteSink& sink) {
  if (const std::optional<RecentArchives::Archive> recent =
          host.image_records.recent_archives().Find(request.digest(), request.held_layers()))
    return SendArchive(*recent, sink);
  UC_ASSIGN_OR_RETURN(const ImageArchive archive, SpoolImage(host, request.image_id()));
  TarStream stream =
      archive.TarWithoutLowestLayers(request.held_layers(), CopyName(request.digest()));
  while (true) {
    UC_ASSIGN_OR_RETURN(const std::string piece, stream.Next());
    if (piece.empty()) return absl::OkStatus();
    UC_RETURN_IF_ERROR(sink(piece));
  }
}

absl::Status LoadImage(const ImageHost& host, const std::string& digest, const v1::LayerMatch& held,
                       const docker::Engine::ByteSource& source) {
  // The copy only saves time, so it is given up at any obstacle.
  Fd copy;
  if (SpaceForSpool(host).Require(kFreeBytesToKeepArchive).ok())
    copy = OpenUnnamedFile(host.spool_folder).value_or(Fd());
  uint64_t bytes = 0;
  bool whole = false;
  UC_RETURN_IF_ERROR(LoadWithHeldLayers(host, held, [&]() -> absl::StatusOr<std::string> {
    UC_ASSIGN_OR_RETURN(std::string piece, source());
    bytes += piece.size();
    whole = piece.empty();
    if (copy.valid() && (bytes > RecentArchives::kMaxBytes || !WriteAll(copy.get(), piece).ok()))
      copy.Reset();
    return piece;
  }));
  if (copy.valid() && whole) {
    host.image_records.recent_archives().Keep(
        {digest, held.count(), std::make_shared<Fd>(std::move(copy)), bytes}, absl::Now());
  }
  return absl::OkStatus();
}

absl::Status CopyImage(const ImageHost& host, const std::string& machine_id,
                       const v1::InspectImageResponse& image, const std::string& digest,
                       const Cancellation& cancellation) {
  v1::LayerList layers;
  *layers.mutable_layers() = image.layers();
  UC_ASSIGN_OR_RETURN(const v1::LayerMatch held, MatchAndProtectLayers(host, layers));
  const absl::Cleanup unprotect = [&] { host.image_records.Unprotect(held.image().id()); };
  v1::ExportImageRequest request;
  request.set_image_id(image.id());
  request.set_held_layers(held.count());
  request.set_digest(digest);
  return host.peers.ReadImage({machine_id, kCopyTimeout, &cancellation}, request,
                              [&](const peers::Peers::ByteSource& source) {
                                return LoadImage(host, digest, held, source);
                              });
}

}  // namespace uc::images
