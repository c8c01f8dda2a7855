// Makes, describes and removes a whole lab.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

struct UpOptions {
  int machines = 3;
  // Whether to start only Docker and sshd on the machines, and form no cluster.
  bool bare = false;
  DockerKind docker = DockerKind::kSystem;
  // The size of each machine's data disk. With 0, the machines share the real host's free space.
  uint64_t disk_bytes = 0;
  // Whether to keep a lab that failed to start, so that it can be examined.
  bool keep_on_failure = false;
};

// Creates the lab, starts its hosts, fills the registry and, unless `options.bare`, forms the
// cluster.
absl::Status Up(Lab& lab, const UpOptions& options);

// Removes the lab. It needs no Lab::Load, so it also removes a damaged or half-made lab. A lab that
// does not exist is not an error.
absl::Status Down(const Lab& lab);

std::string StatusTable(const Lab& lab);
std::string StatusJson(const Lab& lab);

}  // namespace uc::lab
