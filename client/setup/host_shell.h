#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/dial.h"

namespace uc {

// Runs commands on a host that is being set up. A remote host gets one SSH connection, which all
// commands share; on the local host the commands run directly.
class HostShell {
 public:
  // `connection` must be an SSH connection or Connection::Local(). The cancellation must outlive
  // the shell.
  static absl::StatusOr<std::unique_ptr<HostShell>> Open(const Connection& connection,
                                                         DialOptions dial,
                                                         const Cancellation& cancellation);
  ~HostShell();

  // Returns the options with which a Client shares this shell's SSH connection.
  const DialOptions& dial() const { return dial_; }

  // Runs all later commands through sudo. Only on the local host may sudo ask for a password.
  absl::Status UseSudo();

  // Runs a command, with each word quoted, and returns its output. An error quotes the end of the
  // command's stderr.
  absl::StatusOr<std::string> Run(std::vector<std::string> words,
                                  absl::string_view input = "") const;

  // Runs a script under `sh -eu`, with the system's folders on its PATH.
  absl::StatusOr<std::string> RunScript(absl::string_view script,
                                        const std::vector<std::string>& arguments = {}) const;

  // Returns RunScript as a function, which must not outlive the shell.
  auto ScriptRunner() const { return std::bind_front(&HostShell::RunScript, this); }

  // Returns the IP address at which ssh has reached the host. It is empty if the connection leads
  // through a proxy or a forwarded port, whose address is not the host's own. Call this before
  // UseSudo.
  std::string DialedAddress() const;

 private:
  HostShell(Connection connection, DialOptions dial, const Cancellation& cancellation)
      : connection_(std::move(connection)), dial_(std::move(dial)), cancellation_(cancellation) {}

  Connection connection_;
  DialOptions dial_;
  const Cancellation& cancellation_;
  std::string folder_;
  DaemonStream master_;
  std::vector<std::string> prefix_;
};

}  // namespace uc
