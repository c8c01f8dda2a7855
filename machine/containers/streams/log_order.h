#pragma once

#include <deque>
#include <map>

#include "absl/time/time.h"
#include "uc/v1/stream.pb.h"

namespace uc::streams {

// How long a LogOrder waits for its sources.
struct LogTiming {
  // How long a new line waits for earlier lines from other sources.
  absl::Duration reorder_window;
  // How long a source's silence may hold up the others.
  absl::Duration silence_timeout;
};

// Decides when lines from several sources may be sent, in the order of their times. A source that
// is *behind* still has a backlog to deliver, and is waited for; after that it gets only the
// reorder window. A line's time is never compared with a clock, so the machines' clocks need not
// agree. Not thread-safe.
class LogOrder {
 public:
  explicit LogOrder(LogTiming timing) : timing_(timing) {}

  // Adds a source, and returns its id.
  int AddSource(bool behind, absl::Time now);
  // Returns whether the source's queue can take a line. The source must wait while it cannot, which
  // bounds the memory.
  bool HasRoom(int source) const;
  void Push(int source, v1::LogLine line, absl::Time now);
  // Says that the source is no longer behind.
  void MarkCaughtUp(int source);
  void End(int source);

  // Moves up to about 256 KiB of the lines that are due into `batch`, and sets `caught_up` in the
  // first batch after which no backlog is left. Returns when more lines will be due, if nothing
  // happens before then.
  absl::Time Take(v1::LogBatch& batch, absl::Time now);

  // Returns whether every source has ended and all lines have been taken.
  bool done() const { return sources_.empty(); }

 private:
  struct QueuedLine {
    v1::LogLine line;
    absl::Time time;
    absl::Time arrival;
    // Whether the line came while its source was behind.
    bool backlog = false;
  };

  struct Source {
    bool half_full() const;

    std::deque<QueuedLine> lines;
    size_t bytes = 0;
    // The last time that the source gave a line, or could not because its queue was full.
    absl::Time last_active;
    bool behind = false;
    bool ended = false;
  };

  // Returns the source whose next line is the earliest, or null if no line is queued.
  Source* Earliest();
  absl::Time DueAt(const Source& earliest) const;
  // Returns a source whose next line has waited too long, as behind a machine whose clock is slow,
  // or null.
  Source* Overdue(absl::Time now);

  const LogTiming timing_;
  std::map<int, Source> sources_;
  int next_source_ = 0;
  size_t backlog_lines_ = 0;
  // The last time that the earliest lines piled up. The other sources are then waiting for the
  // reader, and are not overdue.
  absl::Time piled_up_at_ = absl::InfinitePast();
  bool caught_up_ = false;
};

}  // namespace uc::streams
