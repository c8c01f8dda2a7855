// Docker cannot signal or end a command that it has started in a container. This does so from the
// machine, where each such command leads a session of processes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace uc {

// Only processes in the container's cgroup count, so a reused process id harms no other.
struct ExecSession {
  // To the command's process group, as a terminal would send it.
  void Signal(int signal) const;

  // SIGHUP to the whole session, and SIGKILL to what is left after `grace`.
  void HangUp(absl::Duration grace = absl::Seconds(2)) const;

  pid_t leader = 0;
  std::string container_id;
};

// While it lives, a file in `folder` names the session, for a daemon that follows one that died.
class SessionNote {
 public:
  SessionNote(const std::string& folder, const ExecSession& session);
  SessionNote(const SessionNote&) = delete;
  SessionNote& operator=(const SessionNote&) = delete;
  ~SessionNote();

 private:
  std::string path_;
};

// Removes the notes that are in `folder`, and returns their sessions.
std::vector<ExecSession> TakeNotedSessions(const std::string& folder);

}  // namespace uc
