// Merges the logs of sources that come and go with the mirror: a machine's containers, or a
// cluster's machines.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/cancellation.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/streams/log_order.h"

namespace uc {

using LogSink = std::function<absl::Status(const v1::LogBatch&)>;

// Where one source puts what it reads.
class LogFeed {
 public:
  virtual ~LogFeed() = default;

  // Waits for room. Cancelled once the reading is over.
  virtual absl::Status Push(v1::LogLine line) = 0;
  // These two go out before any line that is pushed later.
  virtual void Place(const std::string& replica, const v1::LogPosition& position) = 0;
  virtual void Warn(const std::string& message) = 0;
  // Nothing is to wait for this source any more.
  virtual void CatchUp() = 0;

  // Whether the mirror still has it.
  virtual bool Wanted() const = 0;
  // Cancelled once it is to follow no longer, as from the start in a reading that does not follow.
  virtual const Cancellation& following() const = 0;
  // Cancelled when the reading is over.
  virtual const Cancellation& reading() const = 0;
};

struct LogSources {
  Mirror& mirror;
  // The sources' keys. It is called as by Mirror::Read.
  std::function<std::set<std::string>(const ClusterView&)> list;
  // Runs on a thread of its own. It returns true if it has ended only because it is not wanted.
  std::function<bool(const std::string& key, LogFeed&)> read;
  // For following. Otherwise every source is waited for.
  LogTiming timing;
};

// `send` gets an empty batch after ten quiet seconds, so that a lost reader is noticed.
absl::Status MergeLogs(const LogSources& sources, const v1::ReadLogsRequest& request,
                       const LogSink& send, const Cancellation& cancellation);

}  // namespace uc
