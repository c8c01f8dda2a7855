// Notices that a pull has stalled although Docker answers. The header is private to this folder.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "base/threads.h"

namespace uc::docker {

inline constexpr absl::Duration kPullStallTime = absl::Seconds(100);

// Follows the lines of progress of one pull. Does no I/O, and is not thread-safe.
class PullProgress {
 public:
  explicit PullProgress(absl::Time began) : progress_at_(began) {}

  void Record(const std::string& line, absl::Time now);

  // Returns since when the registry has owed the pull data, or InfiniteFuture if the pull may be
  // silent: while it extracts a layer, or waits for the downloads of other pulls.
  absl::Time WaitingSince() const;

 private:
  struct Layer {
    std::string status;
    std::string line;
  };

  absl::Time progress_at_;
  // The last report on each layer, by its id.
  std::map<std::string, Layer> layers_;
};

// Cancels one pull once it has waited for the registry for `limit`. Thread-safe.
class PullWatch {
 public:
  explicit PullWatch(const Cancellation& caller, absl::Duration limit = kPullStallTime);

  // Is cancelled by the caller, or when the pull stalls.
  const Cancellation& cancellation() const { return cancellation_; }
  void Record(const std::string& line);
  // Returns the pull's `result`, or a StalledError if it has stalled.
  absl::Status Explain(absl::Status result) const;

 private:
  absl::Duration Check();

  const absl::Duration limit_;
  Cancellation cancellation_;
  const Cancellation::Hook hook_;
  mutable absl::Mutex mutex_;
  PullProgress progress_ ABSL_GUARDED_BY(mutex_);
  bool stalled_ ABSL_GUARDED_BY(mutex_) = false;
  Worker worker_;
};

}  // namespace uc::docker
