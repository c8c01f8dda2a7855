#pragma once

#include <deque>
#include <map>

#include "absl/time/time.h"
#include "uc/v1/stream.pb.h"

namespace uc {

struct LogTiming {
  // How long a new line waits for earlier ones from elsewhere.
  absl::Duration hold;
  // How long a source's silence may hold up the others.
  absl::Duration patience;
};

// Decides when lines from several sources may go out, in the order of their times. A source that is
// *behind* has old lines still to come, and is waited for; after that it is only given a moment.
// Nothing here compares a line's time with a clock, so machines' clocks need not agree.
class LogOrder {
 public:
  explicit LogOrder(LogTiming timing) : timing_(timing) {}

  int AddSource(bool behind, absl::Time now);
  // The source is to wait while it has none, which bounds the memory.
  bool HasRoom(int source) const;
  void Push(int source, v1::LogLine line, absl::Time now);
  void CatchUp(int source);
  void End(int source);

  // Moves up to about 256 KiB of the lines that are due into `batch`, and sets its `caught_up`
  // once. Returns when more are due, if nothing happens before.
  absl::Time Take(v1::LogBatch& batch, absl::Time now);

  // Every source has ended, and all lines are out.
  bool done() const { return sources_.empty(); }

 private:
  struct Waiting {
    v1::LogLine line;
    absl::Time time;
    absl::Time arrival;
    // It came while its source was behind.
    bool old = false;
  };

  struct Source {
    bool well_filled() const;

    std::deque<Waiting> lines;
    size_t bytes = 0;
    // When it last gave a line, or could not for want of room.
    absl::Time heard;
    bool behind = false;
    bool ended = false;
  };

  // Null if no line waits.
  Source* Earliest();
  absl::Time DueAt(const Source& earliest) const;
  // One whose next line has waited too long, as behind a machine whose clock is slow; or null.
  Source* Overdue(absl::Time now);

  const LogTiming timing_;
  std::map<int, Source> sources_;
  int next_source_ = 0;
  size_t old_lines_ = 0;
  // When the earliest lines last piled up: then it is the reader for whom the others wait.
  absl::Time crowded_at_ = absl::InfinitePast();
  bool caught_up_ = false;
};

}  // namespace uc
