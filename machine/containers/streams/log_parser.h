#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "machine/containers/streams/frame_splitter.h"
#include "uc/v1/stream.pb.h"

namespace uc::streams {

// Turns the records from EngineStreams::ReadLog into lines. The engine keeps a long line as several
// records with the same time, which the parser joins. Not thread-safe.
class LogParser {
 public:
  // Receives each line, with only `time`, `text`, `error` and `partial` set.
  using OnLine = std::function<absl::Status(v1::LogLine)>;

  LogParser(bool terminal, OnLine on_line);
  LogParser(const LogParser&) = delete;
  LogParser& operator=(const LogParser&) = delete;

  absl::Status Add(absl::string_view piece);

  // Emits the lines that still lack a line break. With `more_to_come`, it drops a line whose rest
  // may be yet to be written, because a later reading gets that line whole.
  absl::Status Finish(bool more_to_come);

  uint64_t records() const { return records_; }
  // Returns the time of the first record.
  absl::Time first_time() const { return first_time_; }

 private:
  struct UnfinishedLine {
    absl::Time time;
    std::string text;
    size_t last_record_bytes = 0;
  };

  absl::Status AddUnframed(absl::string_view piece);
  absl::Status AddRecord(bool error, absl::string_view record);
  absl::Status EmitLine(bool error, bool partial);

  const bool terminal_;
  const OnLine on_line_;
  FrameSplitter frames_;
  std::string unframed_;
  // The unfinished lines of stdout and of stderr, indexed by `error`.
  std::array<UnfinishedLine, 2> lines_;
  uint64_t records_ = 0;
  absl::Time first_time_ = absl::InfiniteFuture();
};

}  // namespace uc::streams
