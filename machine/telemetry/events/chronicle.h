// The cluster's own journal, of rollouts and machines. It is kept in the store, and derived from
// the records there, so that a rollout's own writes neither wait for it nor conflict over it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

inline constexpr uint64_t kChronicleKept = 2000;

// The events between the marks of `head` and `view`, or the first few hundred. It moves the marks
// on. `writer_id` is the machine that a rollout is put down to if its leader is not known.
std::vector<v1::Event> ClusterEvents(v1::ChronicleHead& head, const ClusterView& view,
                                     const std::string& writer_id, absl::Time now);

// The guarded writes that bring the journal up to date. None if it is.
Transaction ChronicleWrites(const ClusterView& view, const Codec& codec,
                            const std::string& writer_id, absl::Time now,
                            uint64_t kept = kChronicleKept);

// As EventJournal::Read, with no wait.
v1::JournalPage ReadChronicle(const ClusterView& view, const v1::ReadJournalRequest& request);

// The epoch of Unix if it has not been removed lately.
absl::Time LastRemoval(const ClusterView& view, const std::string& machine_id);

// Keeps the journal up to date. Every machine has one: the first that is live does the work, and
// the others if that is slow to. Thread-safe.
class Chronicler {
 public:
  Chronicler(Mirror& mirror, std::string machine_id);

  // Returns once the mirror has the events of every change before the call.
  absl::Status CatchUp() const;

 private:
  absl::Duration Tend();

  Mirror& mirror_;
  const std::string machine_id_;
  // The worker's own: since when there has been something to write.
  std::optional<absl::Time> due_since_;
  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc
