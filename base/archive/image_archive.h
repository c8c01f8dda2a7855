// Reads the tar that `docker save` writes, so that an image can be copied without a registry.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/archive/tar.h"

namespace uc {

// A copied image loses its registry digest, and may get another id. So each copy is tagged in this
// repository, with the digest of its pin as the tag.
inline constexpr char kCopiesRepository[] = "uc.internal/copies";
// Returns the tag for the copy of the image with `digest`: the digest without its algorithm.
std::string CopyTag(const std::string& digest);
// Returns the full name of that copy, as REPOSITORY:TAG.
std::string CopyName(const std::string& digest);

// One image as `docker save` has written it, with either of Docker's image stores. The archive can
// write the image out again without the layers that the receiver already has. The returned streams
// share the open file, so they may outlive the archive.
class ImageArchive {
 public:
  // Indexes the archive in the file `tar`. Returns DataLoss if the archive is damaged.
  static absl::StatusOr<ImageArchive> Read(Fd tar);

  // The digest of the image's config.
  const std::string& digest() const { return digest_; }
  // The image's platform, such as linux/amd64.
  const std::string& platform() const { return platform_; }
  // The digests of the image's uncompressed layers, lowest first.
  const std::vector<std::string>& layers() const { return layers_; }

  // Returns a tar for `docker load` that tags the image as `name` and leaves out the `held` lowest
  // layers. The manifest comes last, so that a truncated tar cannot be loaded.
  TarStream TarWithoutLowestLayers(size_t held, const std::string& name) const;

  // Returns the `count` lowest layers as the start of a tar. Those layers complete the result of
  // TarWithoutLowestLayers(count) for any image that has the same lowest layers.
  TarStream TarOfLowestLayers(size_t count) const;

 private:
  ImageArchive() = default;
  void AddLayer(size_t index, TarStream& stream) const;

  std::shared_ptr<const Fd> file_;
  std::string config_;
  std::string digest_;
  std::string platform_;
  std::vector<std::string> layers_;
  // Where each layer lies in the file, in the order of `layers_`.
  std::vector<Extent> extents_;
};

}  // namespace uc
