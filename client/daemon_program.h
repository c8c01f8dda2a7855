#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

// The ucd executable that set-up and upgrade copy to hosts. Its properties are read from the file
// without running it, because it may be built for another CPU.
struct DaemonProgram {
  // If `path` is empty, looks for ucd beside this program, and then on PATH.
  static absl::StatusOr<DaemonProgram> Load(std::string path);
  static absl::StatusOr<DaemonProgram> Parse(std::string bytes);

  std::string path;
  std::string bytes;
  std::string sha256;
  // The architecture, as `uname -m` prints it.
  std::string architecture;
  // The build id, which is the second word that `ucd version` prints.
  std::string build;
  // The shared libraries that the program needs, such as "libssl.so.3".
  std::vector<std::string> libraries;
};

}  // namespace uc
