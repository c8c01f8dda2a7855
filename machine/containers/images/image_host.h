#pragma once

#include <string>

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

}  // namespace uc::images
