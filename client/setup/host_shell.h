// Runs commands on a host that is being set up: over one SSH connection, or here.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/dial.h"

namespace uc {

class HostShell {
 public:
  // `connection` is an SSH one, or Connection::Local(). The cancellation must outlive the shell.
  static absl::StatusOr<std::unique_ptr<HostShell>> Open(const Connection& connection,
                                                         DialOptions dial,
                                                         const Cancellation& cancellation);
  ~HostShell();

  // With these, a Client goes through the same SSH connection.
  const DialOptions& dial() const { return dial_; }

  // From now on commands run through sudo, which only on this host may ask for a password.
  absl::Status UseSudo();

  // Each word stays one word. Gives the output; an error quotes the end of the command's stderr.
  absl::StatusOr<std::string> Run(std::vector<std::string> words,
                                  absl::string_view input = "") const;

  // Runs a script under `sh -eu`, with the system's folders on its PATH.
  absl::StatusOr<std::string> RunScript(absl::string_view script,
                                        const std::vector<std::string>& arguments = {}) const;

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
