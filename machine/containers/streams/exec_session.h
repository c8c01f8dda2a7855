// Signals and ends commands that run in containers, which Docker cannot do. The daemon does it from
// the machine, where each such command leads a session of processes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace uc::streams {

// The processes of one command that runs in a container. Only processes in the container's cgroup
// are signalled, so a reused process id harms no process elsewhere.
struct ExecSession {
  // Sends the signal to the command's process group, as a terminal would.
  void Signal(int signal) const;

  // Sends SIGHUP to the whole session, and SIGKILL to the processes that are left after `grace`. It
  // blocks meanwhile.
  void HangUp(absl::Duration grace = absl::Seconds(2)) const;

  pid_t leader = 0;
  std::string container_id;
};

// Keeps a file in `folder` that names the session, for as long as this object lives. If the daemon
// dies, the file tells the next daemon which sessions to end.
class SessionFile {
 public:
  SessionFile(const std::string& folder, const ExecSession& session);
  SessionFile(const SessionFile&) = delete;
  SessionFile& operator=(const SessionFile&) = delete;
  ~SessionFile();

 private:
  std::string path_;
};

// Removes the session files in `folder`, and returns their sessions.
std::vector<ExecSession> TakeSessionFiles(const std::string& folder);

}  // namespace uc::streams
