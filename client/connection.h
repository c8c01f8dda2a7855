#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// The parts of [USER@]HOST[:PORT]. The user's ssh config decides any part that is empty.
struct SshTarget {
  // Rejects any part that ssh could take for an option, or that a shell would interpret.
  static absl::StatusOr<SshTarget> Parse(absl::string_view text);

  std::string user;
  // An IPv6 address is stored without brackets.
  std::string host;
  std::string port;
};

// Says how to reach the daemon of one machine: over SSH, or through a unix socket.
struct Connection {
  // Parses [ssh://][USER@]HOST[:PORT] or unix://PATH.
  static absl::StatusOr<Connection> Parse(absl::string_view text);
  // Returns the connection to the daemon on this host.
  static Connection Local();
  std::string ToString() const;
  bool IsLocal() const { return unix_socket == Local().unix_socket; }
  bool operator==(const Connection&) const = default;

  // Exactly one of `ssh` and `unix_socket` is set.
  std::string ssh;
  std::string unix_socket;

  std::string ssh_key_file;
  std::string machine_id;
};

// Says how ssh is run for a connection.
struct DialOptions {
  std::string ssh_program = "ssh";
  // Trusts a host that ssh has not seen before. Otherwise the user's ssh config decides.
  bool accept_new_host_key = false;
  // Fails instead of letting ssh ask for a passphrase, a password or a confirmation.
  bool never_ask = false;
  // The control socket of an open ssh connection to reuse, as ssh's ControlPath.
  std::string control_path;
};

}  // namespace uc
