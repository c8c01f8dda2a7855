// Opens a byte stream to a daemon, either on its socket or through an ssh process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "base/fd.h"
#include "base/subprocess.h"
#include "base/threads.h"
#include "client/connection.h"

namespace uc {

// The ssh process that carries a stream. Destroying the object ends the process.
class SshProcess {
 public:
  // `errors` is the reading end of the process's stderr.
  SshProcess(Child child, Fd errors);
  ~SshProcess();

  // Returns the last lines that ssh or the remote program wrote to stderr, joined into one line.
  // This method is thread-safe.
  std::string Errors() const;

  // Waits briefly for the process to end, and returns the reason why it ended.
  std::string ExplainExit();

 private:
  // Moves what has arrived on stderr into `tail_`. Returns false at the end of the stream.
  bool ReadErrors() const;

  Child child_;
  const Fd errors_;
  mutable absl::Mutex mutex_;
  mutable std::string tail_ ABSL_GUARDED_BY(mutex_);
  // This thread empties the pipe, so that ssh never blocks on it.
  TaskGroup reader_;
};

struct DaemonStream {
  Fd socket;
  // This is null for a connection to a unix socket.
  std::unique_ptr<SshProcess> ssh;
};

// Returns once the daemon has sent its first bytes, which stay unread. Any error is Unavailable or
// Cancelled.
absl::StatusOr<DaemonStream> Dial(const Connection& connection, const DialOptions& options,
                                  const Cancellation& cancellation);

// Returns the ssh command line that runs `command` in the remote user's shell.
absl::StatusOr<std::vector<std::string>> SshCommand(const Connection& connection,
                                                    const DialOptions& options,
                                                    const std::string& command);

// Opens a shared ssh connection at `options.control_path`. The connection lasts as long as the
// returned stream, so it never outlives this process. The errors are those of Dial.
absl::StatusOr<DaemonStream> DialControlMaster(const Connection& connection,
                                               const DialOptions& options,
                                               const Cancellation& cancellation);

}  // namespace uc
