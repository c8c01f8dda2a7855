#include "machine/containers/images/lookup.h"

#include <algorithm>
#include <utility>

#include "base/archive/image_archive.h"
#include "base/status.h"
#include "resolver/image_reference.h"

namespace uc::images {

std::string DigestOfPin(const std::string& reference) {
  const size_t at = reference.find('@');
  return at == std::string::npos ? "" : reference.substr(at + 1);
}

absl::StatusOr<LocalImage> FindImage(docker::Engine& engine, const std::string& reference) {
  UC_ASSIGN_OR_RETURN(const ImageReference parsed, ImageReference::Parse(reference));
  const std::string& digest = parsed.digest;
  absl::StatusOr<v1::InspectImageResponse> image = engine.InspectImage(parsed.ToString());
  if (image.ok()) return LocalImage{.name = parsed.ToString(), .details = *std::move(image)};
  if (digest.empty()) return image.status();
  for (const std::string& other : {digest, CopyName(digest)}) {
    if (absl::IsNotFound(image.status())) image = engine.InspectImage(other);
  }
  if (absl::IsNotFound(image.status())) return absl::NotFoundError("no such image: " + reference);
  UC_RETURN_IF_ERROR(image.status());
  return LocalImage{.name = image->id(), .details = *image};
}

absl::StatusOr<v1::LayerMatch> MatchLayers(docker::Engine& engine, const v1::LayerList& wanted) {
  UC_ASSIGN_OR_RETURN(const v1::ListImagesResponse list, engine.ListImages());
  v1::LayerMatch best;
  for (const auto& entry : list.images()) {
    absl::StatusOr<v1::InspectImageResponse> image = engine.InspectImage(entry.id());
    if (absl::IsNotFound(image.status())) continue;
    UC_RETURN_IF_ERROR(image.status());
    const auto& layers = wanted.layers();
    const auto count =
        std::mismatch(layers.begin(), layers.end(), image->layers().begin(), image->layers().end())
            .first -
        layers.begin();
    if (count <= best.count()) continue;
    best.set_count(count);
    *best.mutable_image() = *std::move(image);
  }
  return best;
}

}  // namespace uc::images
