// The ucd that set-up and upgrade copy to hosts. It is read, not run: it may be for another CPU.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

struct DaemonProgram {
  // An empty `path` looks beside this program, and then on PATH.
  static absl::StatusOr<DaemonProgram> Load(std::string path);
  static absl::StatusOr<DaemonProgram> Parse(std::string bytes);

  std::string path;
  std::string bytes;
  std::string sha256;
  // As `uname -m` prints it.
  std::string architecture;
  // The second word that `ucd version` prints.
  std::string build;
  // Such as "libssl.so.3".
  std::vector<std::string> libraries;
};

}  // namespace uc
