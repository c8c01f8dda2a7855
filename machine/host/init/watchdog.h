// Lets systemd or `ucd supervise` notice a hung daemon. The daemon sends heartbeats, which are the
// datagrams of sd_notify(3), and is killed when they stop.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "base/threads.h"

namespace uc::init {

// The environment variable that names the socket for heartbeats.
inline constexpr char kNotifySocketVariable[] = "NOTIFY_SOCKET";

// Returns that variable, or an empty string, and removes it so that no helper program inherits it.
// Call this before any thread is started.
std::string TakeNotifySocket();

// Sends a heartbeat at each interval, unless one of its checks is stuck. Thread-safe.
class Heartbeat {
 public:
  // With an empty `socket`, nothing is sent. A leading @ stands for the abstract namespace.
  explicit Heartbeat(std::string socket, absl::Duration interval = absl::Seconds(1));

  // Runs `check` on a thread of its own, after every second interval. The check is stuck once it
  // has been running or failing for longer than `timeout`.
  void AddCheck(std::string name, absl::Duration timeout, std::function<bool()> check);

 private:
  struct Check {
    std::string name;
    absl::Time stuck_at = absl::InfiniteFuture();
  };

  absl::Status Send();

  const std::string socket_;
  const absl::Duration interval_;
  absl::Mutex mutex_;
  std::list<Check> checks_ ABSL_GUARDED_BY(mutex_);
  TaskGroup threads_;
};

// The supervisor's end of the heartbeats.
class HeartbeatListener {
 public:
  // Replaces any socket at `path` with one that only root can write to.
  static absl::StatusOr<HeartbeatListener> Open(const std::string& path);

  // Fails unless a heartbeat has arrived since the last call. Never waits.
  absl::Status Probe() const;

 private:
  explicit HeartbeatListener(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
};

}  // namespace uc::init
