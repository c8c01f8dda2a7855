// Finds a pinned image in this machine's engine, and fetches the image if it is missing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/images/image_records.h"
#include "machine/host/docker/engine.h"

namespace uc::images {

// The parts of a machine that are needed to fetch and send images. The referenced objects must
// outlive this struct, which is cheap to copy.
struct ImageHost {
  docker::Engine& engine;
  peers::Peers& peers;
  const store::Mirror& mirror;
  ImageRecords& image_records;
  // The machine's platform, such as linux/amd64.
  std::string platform;
  // The folder that holds an image's archive while the image is being sent.
  std::string spool_folder;
  // The machine's name.
  std::string machine;
};

// The reason why an image is wanted, which decides how long the pruner keeps it.
enum class Purpose : uint8_t {
  // The spec that needs the image is already in the store, or only the image's layers are needed.
  kRollout,
  // The image has been pushed, and its deploy is yet to come.
  kPush,
};

struct LocalImage {
  // The name to create a container with: the pinned reference if the engine knows it, and otherwise
  // the image's id.
  std::string name;
  v1::InspectImageResponse details;
};

// Returns the digest of an image reference, or an empty string if the reference has none.
std::string DigestOfPin(const std::string& reference);

// Looks the image up in the engine. A reference with a digest finds the image whether it was
// pulled, built here or copied.
absl::StatusOr<LocalImage> FindImage(docker::Engine& engine, const std::string& reference);

// Makes FindImage succeed for a pinned reference, by a pull or by a copy from a live machine that
// holds the image. None of the user's tags moves. Returns how the image came, such as "pulled" or
// "copied from m2".
absl::StatusOr<std::string> FetchImage(const ImageHost& host,
                                       const v1::MachineCommand::FetchImage& command,
                                       const Cancellation& cancellation,
                                       Purpose purpose = Purpose::kRollout);

// Asks every live machine that holds the image to retain it for a coming deploy. Returns whether
// any machine holds it.
bool RetainInCluster(const ImageHost& host, const std::string& reference);

// Tags the image of a pinned reference with the name and tag in that reference.
absl::Status TagWithReference(const ImageHost& host, const std::string& reference);

// Lists the engine's images, each with its platform.
absl::StatusOr<v1::ListImagesResponse> ListImages(docker::Engine& engine);

}  // namespace uc::images
