// Finds a pinned image in this machine's engine, and brings it there.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/images/ledger.h"
#include "machine/host/docker/engine.h"

namespace uc {

// What moving images takes of a machine.
struct ImageHost {
  Engine& engine;
  Peers& peers;
  const Mirror& mirror;
  ImageLedger& ledger;
  // Such as linux/amd64.
  std::string platform;
  // Where an image lies while it is being sent.
  std::string spool_folder;
  // Its name.
  std::string machine;
};

// Why an image is wanted.
enum class Errand : uint8_t {
  // What needs the image is in the store already, or it is needed only for its layers.
  kRollout,
  // A deploy of it is yet to come.
  kPush,
};

struct LocalImage {
  // What to call it when creating a container: the pinned reference if the engine knows that.
  std::string name;
  v1::InspectImageResponse details;
};

// Empty if the reference has none.
std::string DigestOfPin(const std::string& reference);

// With a digest, the reference finds the image however it came: pulled, built here, or copied.
absl::StatusOr<LocalImage> FindImage(Engine& engine, const std::string& reference);

// Makes FindImage succeed for a pinned reference, by a pull or by a copy from a live machine that
// holds it. No tag of the user's moves. Returns how it came, as "pulled" or "copied from m2".
absl::StatusOr<std::string> FetchImage(const ImageHost& host, const v1::Order::FetchImage& order,
                                       const Cancellation& cancellation,
                                       Errand errand = Errand::kRollout);

// Whether a live machine holds the image. Each that does keeps it for a deploy to come.
bool KeepAnywhere(const ImageHost& host, const std::string& reference);

// Gives the image of a pinned reference that reference's name and tag.
absl::Status NameImage(const ImageHost& host, const std::string& reference);

absl::StatusOr<v1::ListImagesResponse> ListImages(Engine& engine);

}  // namespace uc
