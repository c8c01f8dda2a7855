// Merges the logs of sources that come and go with the mirror: a machine's containers, or a
// cluster's machines.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/cancellation.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/streams/log_order.h"

namespace uc::streams {

using LogSink = std::function<absl::Status(const v1::LogBatch&)>;

// Receives what one source reads. Each source gets its own feed, which is valid while
// LogSources::read runs.
class LogFeed {
 public:
  virtual ~LogFeed() = default;

  // Adds a line, and waits while the source's queue is full. Returns Cancelled once the reading is
  // over.
  virtual absl::Status Push(v1::LogLine line) = 0;
  // A position or a warning is sent before any line that is pushed after it.
  virtual void SetPosition(const std::string& replica, const v1::LogPosition& position) = 0;
  virtual void Warn(const std::string& message) = 0;
  // Says that the source has no backlog left, so that the other sources need not wait for it.
  virtual void MarkCaughtUp() = 0;

  // Returns whether the mirror still lists this source.
  virtual bool IsWanted() const = 0;
  // Returns a cancellation that fires when the source is to stop following. In a reading that does
  // not follow, it has fired from the start.
  virtual const Cancellation& following() const = 0;
  // Returns a cancellation that fires when the reading is over.
  virtual const Cancellation& reading() const = 0;
};

// Tells MergeLogs which sources there are, and how to read each.
struct LogSources {
  store::Mirror& mirror;
  // Returns the sources' keys. It is called inside Mirror::Read.
  std::function<std::set<std::string>(const store::ClusterView&)> list;
  // Reads one source, on a thread of its own. Returns true if it has ended only because the source
  // is no longer wanted.
  std::function<bool(const std::string& key, LogFeed&)> read;
  // The timing of a reading that follows. Any other reading waits for every source.
  LogTiming timing;
};

// Sends the sources' lines in the order of their times. `send` gets an empty batch after ten quiet
// seconds, so that a lost reader is noticed.
absl::Status MergeLogs(const LogSources& sources, const v1::ReadLogsRequest& request,
                       const LogSink& send, const Cancellation& cancellation);

}  // namespace uc::streams
