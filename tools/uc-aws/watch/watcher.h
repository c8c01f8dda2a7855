// The watcher, which `uc-aws watch` runs to act on the messages in the queue.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/uc-aws/resources/desired.h"
#include "tools/uc-aws/watch/record_controller.h"

namespace uc::aws {

// The queue to read.
struct WatchedQueue {
  std::string url;
  // Whether the user named the queue with --queue-url, and so may have chosen which hooks' events
  // go there.
  bool from_flag = false;
};

// Returns how long a message is hidden from other readers at a time.
absl::Duration VisibilityTimeout(const Timing& timing);

// Stores the notices of the queue's messages in the cluster's records. While a record is worked on,
// the watcher keeps the message hidden and sends heartbeats for its lifecycle action; afterwards it
// deletes the message.
//
// The watcher is not thread-safe, has no thread of its own, and blocks only for single calls.
// Whatever fails is retried at a later Tick, and holds up nothing else.
class Watcher {
 public:
  Watcher(WatcherDependencies deps, Owner owner, WatchedQueue queue)
      : deps_(std::move(deps)), owner_(std::move(owner)), queue_(std::move(queue)) {}

  // Takes a message that was received from the queue. The next Tick acts on it.
  void Accept(const Message& message);

  // Does the work that is due, and returns the delay until the next Tick. Call it earlier if a
  // message arrives or a spawned call ends.
  absl::Duration Tick();

  // Releases this watcher's records and messages, so that another watcher takes over at once.
  void Stop();

 private:
  // A message that the watcher has received and not yet deleted.
  struct InFlightMessage {
    std::string receipt;
    absl::Time received;
    absl::Time hide_again;
    bool broadcast = false;
    // `unrecorded` holds the notices that are still to be recorded or skipped. `awaited` holds the
    // recorded notices whose lifecycle actions must end before the message is deleted.
    std::vector<Notice> unrecorded;
    std::vector<Notice> awaited;
    RetryBackoff backoff;
  };

  // The state of the heartbeats for one lifecycle action.
  struct HeartbeatState {
    absl::Time next = absl::InfinitePast();
    RetryBackoff backoff;
    bool hook_checked = false;
  };

  // Returns whether the notice concerns this cluster, and its hook is one for the watcher to
  // complete.
  absl::StatusOr<bool> IsOurs(const Notice& notice, bool broadcast);
  void RecordNotices(InFlightMessage& in_flight);
  void SendHeartbeats();
  void SendHeartbeatIfDue(const Entry& entry, HeartbeatState& heartbeat);
  // Deletes the message if its work is done, and otherwise keeps it hidden. Returns whether the
  // watcher can forget the message.
  bool DeleteOrKeepHidden(InFlightMessage& in_flight);

  const WatcherDependencies deps_;
  const Owner owner_;
  const WatchedQueue queue_;
  RecordController records_{deps_};
  // The messages in flight, by message id.
  std::map<std::string, InFlightMessage> in_flight_;
  // The heartbeats, by instance id followed by notice id.
  std::map<std::string, HeartbeatState> heartbeats_;
};

// Polls the queue and drives a Watcher, with real threads and real time, until `stopping` is
// cancelled.
void Watch(Aws& aws, Cluster& cluster, const Owner& owner, const WatchedQueue& queue,
           const Timing& timing, const Cancellation& stopping);

}  // namespace uc::aws
