#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"
#include "uc/v1/stream.pb.h"

namespace uc::cli {

// Prints containers' log lines, each on the stream that it was written to. A line gets a prefix
// with its time and its replica, and each replica has its own colour.
class LogView {
 public:
  struct Options {
    Style out;
    Style err;
    // Whether to print one JSON object for each line, all on standard output.
    bool json = false;
    bool utc = false;
    bool with_project = false;
  };

  LogView(const Console& console, Options options) : console_(console), options_(options) {}

  // Gives a replica its colour, and makes room for its label, before it has a line.
  void Expect(const v1::LogLine& origin);

  void Print(const v1::LogLine& line);

  // Ends a line that has been printed only in part.
  void EndLine();

 private:
  std::string Label(const v1::LogLine& line) const;
  std::string Prefix(const v1::LogLine& line, const Style& style);

  const Console& console_;
  const Options options_;
  const absl::TimeZone zone_ = options_.utc ? absl::UTCTimeZone() : absl::LocalTimeZone();
  std::map<std::string, Color> colors_;
  size_t label_width_ = 0;
  // The labels at that width, by replica.
  std::map<std::string, std::string> padded_labels_;
  // The second of the last line's time, and its text.
  std::optional<int64_t> second_;
  std::string second_text_;
  // The replica whose last line is incomplete, if any, and whether the last line went to stderr.
  std::string unfinished_;
  bool error_ = false;
};

}  // namespace uc::cli
