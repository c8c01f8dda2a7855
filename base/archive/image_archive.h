#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/archive/tar.h"

namespace uc {

// A copy loses its registry digest on the way, and may get another id, so it is tagged with the
// digest of its pin in this repository.
inline constexpr char kCopiesRepository[] = "uc.internal/copies";
std::string CopyTag(const std::string& digest);
std::string CopyName(const std::string& digest);

// One image as `docker save` has written it, with either of Docker's image stores. It gives that
// image again without the layers that its receiver holds.
class ImageArchive {
 public:
  static absl::StatusOr<ImageArchive> Read(Fd tar);

  // Of its config.
  const std::string& digest() const { return digest_; }
  // Such as linux/amd64.
  const std::string& platform() const { return platform_; }
  // The digests of its uncompressed layers, lowest first.
  const std::vector<std::string>& layers() const { return layers_; }

  // A tar for `docker load`, which tags the image as `name`. It lacks the `held` lowest layers. Its
  // manifest comes last, so that none that is cut short can be loaded.
  TarStream Without(size_t held, const std::string& name) const;

  // The start of a tar: what Without(count) of any image with the same lowest layers lacks.
  TarStream Lowest(size_t count) const;

 private:
  ImageArchive() = default;

  std::shared_ptr<const Fd> file_;
  std::string config_;
  std::string digest_;
  std::string platform_;
  std::vector<std::string> layers_;
  // One for each layer.
  std::vector<Extent> extents_;
};

}  // namespace uc
