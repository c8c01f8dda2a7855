// How ucd runs as a system service: its commands `install`, `supervise` and `dial-stdio`.
#pragma once

#include <unistd.h>

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/process/folders.h"

namespace uc {

// Its members may use the daemon's socket. `ucd serve` gives the socket this group and mode 0660.
inline constexpr char kServiceGroup[] = "uc";

inline std::string DaemonSocketPath(const Folders& folders = {}) {
  return folders.run + "/uc.sock";
}

// Makes `PROGRAM serve`, for this program's own path, a service that starts at boot: under systemd
// if that runs, else under an init script and Supervise. Restarts a running daemon, but not its
// helpers, only if the program or the service's definition has changed. Returns once the socket
// accepts connections, or fails with the end of the log. Needs root; safe to repeat at any point.
// The package's /usr/bin/ucd installs a copy of itself, as /usr/local/bin/ucd.
absl::Status Install(absl::Duration patience = absl::Seconds(30));

// Keeps `PROGRAM serve` running, from the file now at this program's path, with its output in
// ucd.log. SIGTERM ends the daemon and returns. AlreadyExists if another
// supervisor runs. Call it before any thread is started.
absl::Status Supervise();

// Copies `input` to the daemon's socket, and its replies to `output`, until the daemon closes it.
// An error is one line that says what to do.
absl::Status DialStdio(const std::string& socket_path = DaemonSocketPath(),
                       int input = STDIN_FILENO, int output = STDOUT_FILENO);

}  // namespace uc
