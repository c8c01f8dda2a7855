// Takes messages from the queue into the cluster's records, keeps them hidden and their lifecycle
// actions alive while those are worked on, and then deletes them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/uc-aws/resources/wanted.h"
#include "tools/uc-aws/watch/cases.h"

namespace uc::aws {

// The queue to read.
struct Source {
  std::string url;
  // The user named it, and so may have chosen which hooks' events go there.
  bool given = false;
};

// For how long a message is hidden at a time.
absl::Duration HideFor(const Timing& timing);

// It has no thread of its own, and waits for nothing but single calls. What fails is tried again at
// a later Tick, and holds up nothing else.
class Watcher {
 public:
  Watcher(Surroundings world, Owner owner, Source queue)
      : world_(std::move(world)), owner_(std::move(owner)), queue_(std::move(queue)) {}

  void Accept(const Message& message);

  // Does what is due. Returns the time to the next Tick, unless a message comes or a spawned call
  // ends before.
  absl::Duration Tick();

  // Hands its records and its messages back.
  void Stop();

 private:
  struct Held {
    std::string receipt;
    absl::Time received;
    absl::Time hide_again;
    bool broadcast = false;
    // Those still to be recorded or skipped, and those whose lifecycle actions it waits for.
    std::vector<Notice> unrecorded;
    std::vector<Notice> awaited;
    Pause pause;
  };

  struct Pulse {
    absl::Time next = absl::InfinitePast();
    Pause pause;
    bool hook_checked = false;
  };

  absl::StatusOr<bool> IsOurs(const Notice& notice, bool broadcast);
  void RecordNotices(Held& held);
  void SendHeartbeats();
  void Beat(const Entry& entry, Pulse& pulse);
  // Returns whether the message is done with.
  bool Tend(Held& held);

  const Surroundings world_;
  const Owner owner_;
  const Source queue_;
  Cases cases_{world_};
  // By the message's id.
  std::map<std::string, Held> held_;
  // By the instance and the notice's id.
  std::map<std::string, Pulse> pulses_;
};

// Polls the queue and drives a Watcher, with real threads and time, until `stopping`.
void Watch(Aws& aws, Cluster& cluster, const Owner& owner, const Source& queue,
           const Timing& timing, const Cancellation& stopping);

}  // namespace uc::aws
