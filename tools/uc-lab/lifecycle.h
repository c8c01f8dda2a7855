// Makes, describes and removes a whole lab.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

struct UpOptions {
  int machines = 3;
  bool bare = false;
  // The size of each machine's data disk. With 0 they share the real host's free space.
  uint64_t disk_bytes = 0;
  // Leaves a lab that failed to start in place, to look into.
  bool keep_on_failure = false;
};

absl::Status Up(Lab& lab, const UpOptions& options);

// Needs no Load, so it also removes a damaged or half-made lab. It is no error if there is none.
absl::Status Down(const Lab& lab);

std::string StatusTable(const Lab& lab);
std::string StatusJson(const Lab& lab);

}  // namespace uc::lab
