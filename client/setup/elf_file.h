// Reads what a Linux program needs from its file, on any system.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

struct ElfFile {
  // Accepts 64-bit programs for x86, ARM and RISC-V that have a build id.
  static absl::StatusOr<ElfFile> Parse(absl::string_view bytes);

  // The architecture, as `uname -m` prints it.
  std::string architecture;
  std::string build_id;
  std::vector<std::string> libraries;
  // The newest version of glibc whose symbols the program uses, such as "2.36", or empty.
  std::string glibc_version;
};

}  // namespace uc
