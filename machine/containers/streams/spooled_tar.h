#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "machine/host/docker/engine.h"

namespace uc {

// A tar on its way into a container. Docker removes a file before it writes the new one, so it
// gets a tar only once that is whole and known to fit. The copy on the disk has no name, and goes
// with this object.
class SpooledTar {
 public:
  struct Folders {
    // Where the tar waits. It may take half of the free space there.
    std::string spool;
    // Where the engine keeps containers and volumes.
    std::string engine;
  };

  // Reads `source` to its end. InvalidArgument if the tar, which may be compressed, is damaged or
  // cut short; ResourceExhausted if it would not fit.
  static absl::StatusOr<SpooledTar> Receive(const Engine::ByteSource& source,
                                            const Folders& folders);

  // Returns the next piece; an empty one is the end.
  absl::StatusOr<std::string> Next();

 private:
  explicit SpooledTar(Fd file) : file_(std::move(file)) {}

  Fd file_;
  int64_t offset_ = 0;
};

}  // namespace uc
