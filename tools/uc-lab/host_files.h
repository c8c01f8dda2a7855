// Writes the files that turn a copy of the real host's file system into a host of the lab: names,
// users, keys and services.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// The lab's SSH keys: one pair for the users and one for the servers. They give no access outside
// their lab.
struct SshKeys {
  std::string user_private;
  std::string user_public;
  std::string server_private;
  std::string server_public;
};

absl::Status GenerateSshKeys(const Lab& lab);
absl::StatusOr<SshKeys> ReadSshKeys(const Lab& lab);

// Rewrites /etc, /root and more. To protect the real host, it aborts in any process other than a
// lab host's init.
absl::Status WriteHostFiles(const Lab& lab, const Host& host, const SshKeys& keys);

}  // namespace uc::lab
