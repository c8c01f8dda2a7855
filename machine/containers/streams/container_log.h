#pragma once

#include <cstdint>
#include <string>

#include "machine/containers/streams/log_parser.h"
#include "machine/host/docker/engine_streams.h"

namespace uc {

// Reads one container's log, again and again, and gives no line twice and leaves none out.
class ContainerLog {
 public:
  // It goes on from the request's cursor. The request must outlive it.
  ContainerLog(EngineStreams& engine, const v1::ReadLogsRequest& request, std::string name);

  const v1::LogPosition& position() const { return position_; }

  // For a position that is pending: finds where the request's `tail` begins.
  absl::Status FindStart(bool terminal, const Cancellation& cancellation);
  // The same for a container that has written nothing.
  void StartAtBeginning();

  // Gives the lines after the position, and moves it. With `follow`, until the run ends.
  absl::Status Read(bool terminal, bool follow, const LogParser::OnLine& on_line,
                    const Cancellation& cancellation);

 private:
  void StartAt(absl::Time time);
  // OutOfRange, and no line given, unless its first record is from before `overlap`.
  absl::Status ReadOnce(bool terminal, const LogQuery& query, absl::Time overlap,
                        const LogParser::OnLine& on_line, const Cancellation& cancellation);

  EngineStreams& engine_;
  const v1::ReadLogsRequest& request_;
  const std::string name_;
  const absl::Time since_;
  absl::Time until_;
  v1::LogPosition position_;
  // About how many records from the end the position is.
  uint64_t distance_ = 0;
};

}  // namespace uc
