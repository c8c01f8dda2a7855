// What makes a copy of the real host's files a host of the lab: names, users, keys and services.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// One key pair for the users and one for the servers. They open nothing outside their lab.
struct SshKeys {
  std::string user_private;
  std::string user_public;
  std::string server_private;
  std::string server_public;
};

absl::Status GenerateSshKeys(const Lab& lab);
absl::StatusOr<SshKeys> ReadSshKeys(const Lab& lab);

// Rewrites /etc, /root and more, so it refuses to run in any process but a host's init.
absl::Status WriteHostFiles(const Lab& lab, const Host& host, const SshKeys& keys);

}  // namespace uc::lab
