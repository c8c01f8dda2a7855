// Opens a byte stream to a daemon: its socket, or an ssh process that leads there.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "base/fd.h"
#include "base/subprocess.h"
#include "client/connection.h"

namespace uc {

struct DialOptions {
  std::string ssh_program = "ssh";
  // Trusts a host that ssh has not seen before. Otherwise the user's ssh config decides.
  bool accept_new_host_key = false;
  // Fails where ssh would ask for a passphrase, a password or a yes.
  bool never_ask = false;
  // The socket of an ssh connection to go through. See HostShell.
  std::string control_path;
};

// The ssh process behind a stream. Destroying it ends the process.
class SshProcess {
 public:
  SshProcess(Child child, Fd errors) : child_(std::move(child)), errors_(std::move(errors)) {}
  ~SshProcess();

  // The last lines that ssh or the remote program wrote to stderr, on one line. Thread-safe.
  std::string Errors() const;

  // Waits briefly for the process to end, and says why it did.
  std::string ExplainExit();

 private:
  Child child_;
  Fd errors_;
};

struct DaemonStream {
  Fd socket;
  // Not set for a unix connection.
  std::unique_ptr<SshProcess> ssh;
};

// Returns once the daemon has spoken, with its bytes unread. The error is Unavailable or Cancelled.
absl::StatusOr<DaemonStream> Dial(const Connection& connection, const DialOptions& options,
                                  const Cancellation& cancellation);

// The arguments that have ssh run `command`, which is for the remote user's shell.
absl::StatusOr<std::vector<std::string>> SshCommand(const Connection& connection,
                                                    const DialOptions& options,
                                                    const std::string& command);

// Opens the connection at `options.control_path`. It lasts as long as the stream, and so never
// outlives this process. The errors are Dial's.
absl::StatusOr<DaemonStream> DialControlMaster(const Connection& connection,
                                               const DialOptions& options,
                                               const Cancellation& cancellation);

}  // namespace uc
