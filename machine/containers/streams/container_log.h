#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "machine/containers/streams/log_archive.h"
#include "machine/containers/streams/log_parser.h"
#include "machine/host/docker/engine_streams.h"

namespace uc::streams {

// Reads one container's log in any number of passes. It keeps its position between them, so that no
// line is repeated or left out. Not thread-safe.
class ContainerLog {
 public:
  // Continues from the request's cursor. The engine and the request must outlive this object.
  ContainerLog(docker::EngineStreams& engine, const v1::ReadLogsRequest& request, std::string name);

  const v1::LogPosition& position() const { return position_; }

  // Reads the archive's copy from now on, in place of the engine's log.
  void SwitchTo(const LogArchive& archive) { archive_ = &archive; }
  // Makes the request's `tail` apply, unless the cursor has a position for the container.
  void StartAtTail();

  // Resolves a pending position, by finding where the request's `tail` begins.
  absl::Status FindStart(bool terminal, const Cancellation& cancellation);
  // Resolves a pending position for a container that has written nothing.
  void StartAtBeginning();

  // Passes the lines after the position to `on_line`, and advances the position. With `follow`, it
  // continues until the container's run ends.
  absl::Status Read(bool terminal, bool follow, const LogParser::OnLine& on_line,
                    const Cancellation& cancellation);

 private:
  void StartAt(absl::Time time);
  absl::Status ReadRecords(const docker::LogQuery& query, LogParser& parser,
                           const Cancellation& cancellation) const;
  // Reads the log once. Returns OutOfRange, and passes on no line, unless the first record is from
  // before `overlap`.
  absl::Status ReadOnce(bool terminal, const docker::LogQuery& query, absl::Time overlap,
                        const LogParser::OnLine& on_line, const Cancellation& cancellation);

  docker::EngineStreams& engine_;
  const v1::ReadLogsRequest& request_;
  const std::string name_;
  const LogArchive* archive_ = nullptr;
  // Returns whether the request's `grep` finds the line.
  std::function<bool(const v1::LogLine&)> matches_ = [](const v1::LogLine&) { return true; };
  const absl::Time since_;
  absl::Time until_;
  v1::LogPosition position_;
  // The approximate number of records between the position and the end of the log.
  uint64_t records_from_end_ = 0;
};

}  // namespace uc::streams
