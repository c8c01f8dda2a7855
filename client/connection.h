#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// [USER@]HOST[:PORT]. What is left empty is for the user's ssh config to decide.
struct SshTarget {
  // No part of the result can be taken for an option of ssh, or means anything to a shell.
  static absl::StatusOr<SshTarget> Parse(absl::string_view text);

  std::string user;
  // An IPv6 address has no brackets here.
  std::string host;
  std::string port;
};

// One way to one machine's daemon.
struct Connection {
  // Reads [ssh://][USER@]HOST[:PORT] or unix://PATH.
  static absl::StatusOr<Connection> Parse(absl::string_view text);
  // The daemon of this very host.
  static Connection Local();
  std::string ToString() const;
  bool IsLocal() const { return unix_socket == Local().unix_socket; }
  bool operator==(const Connection&) const = default;

  // One of these two is set.
  std::string ssh;
  std::string unix_socket;

  std::string ssh_key_file;
  std::string machine_id;
};

}  // namespace uc
