// How ucd runs as a system service: its commands `install`, `supervise` and `dial-stdio`.
#pragma once

#include <unistd.h>

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/process/folders.h"

namespace uc::init {

// The members of this group may use the daemon's socket. `ucd serve` gives the socket this group
// and mode 0660.
inline constexpr char kServiceGroup[] = "uc";

inline std::string DaemonSocketPath(const process::Folders& folders = {}) {
  return folders.run + "/uc.sock";
}

// Installs `PROGRAM serve`, where PROGRAM is this program's path, as a service that starts at boot.
// The service runs under systemd if systemd is running, and otherwise under an init script and
// Supervise. The package's /usr/bin/ucd installs a copy of itself, as /usr/local/bin/ucd.
//
// A running daemon is restarted only if the program or the service's definition has changed, and
// its helper programs keep running. Returns once the socket accepts connections, or fails after
// `timeout` with the end of the log. Needs root, and is safe to repeat after an interruption.
absl::Status Install(absl::Duration timeout = absl::Seconds(30));

// Keeps `PROGRAM serve` running, with its output in ucd.log, and kills it if its heartbeats stop.
// Each start runs the file that is then at this program's path. On SIGTERM, ends the daemon and
// returns. Returns AlreadyExists if another supervisor runs. Call this before any thread is
// started.
absl::Status Supervise();

// Copies `input` to the daemon's socket and the replies to `output`, until the daemon closes the
// connection. An error is one line that tells the user what to do.
absl::Status DialStdio(const std::string& socket_path = DaemonSocketPath(),
                       int input = STDIN_FILENO, int output = STDOUT_FILENO);

}  // namespace uc::init
