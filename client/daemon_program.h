#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

// The ucd executable that set-up and upgrade copy to hosts. Its properties are read from the file
// without running it, because it may be built for another CPU.
struct DaemonProgram {
  // If `path` is empty, looks beside this program for ucd, ucd-amd64 or ucd-arm64, and then on PATH
  // for ucd.
  static absl::StatusOr<DaemonProgram> Load(std::string path);
  static absl::StatusOr<DaemonProgram> Parse(std::string bytes);

  // Returns this program if it runs on `cpu`, which is named as by `uname -m` or by Docker.
  // Otherwise loads ucd-amd64 or ucd-arm64, from beside this file or from ../lib/uc.
  absl::StatusOr<DaemonProgram> For(const std::string& cpu) const;

  std::string path;
  std::string bytes;
  std::string sha256;
  // The architecture, as `uname -m` prints it.
  std::string architecture;
  // The build id, which is the second word that `ucd version` prints.
  std::string build;
  // The shared libraries that the program needs, such as "libssl.so.3".
  std::vector<std::string> libraries;
  // The oldest glibc on which the program runs, such as "2.36".
  std::string glibc_version;
};

}  // namespace uc
