#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "machine/host/docker/engine.h"

namespace uc::streams {

// Holds a tar on disk on its way into a container. Docker removes a file before it writes the new
// one, so it gets a tar only once that is complete and known to fit. The file on disk has no name,
// and disappears with this object.
class SpooledTar {
 public:
  struct Folders {
    // The folder in which the tar waits. The tar may take half of the free space there.
    std::string spool;
    // The folder in which the engine keeps containers and volumes.
    std::string engine;
  };

  // Reads `source` to its end. Returns InvalidArgument if the tar, which may be compressed, is
  // damaged or cut short, and ResourceExhausted if it would not fit.
  static absl::StatusOr<SpooledTar> Receive(const docker::Engine::ByteSource& source,
                                            const Folders& folders);

  // Returns the next piece of the tar. An empty piece is the end.
  absl::StatusOr<std::string> Next();

 private:
  explicit SpooledTar(Fd file) : file_(std::move(file)) {}

  Fd file_;
  int64_t offset_ = 0;
};

}  // namespace uc::streams
