#pragma once

#include <map>
#include <string>

#include "absl/time/time.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"
#include "uc/v1/stream.pb.h"

namespace uc::cli {

// Prints containers' lines, each on the stream that it was written to.
class LogView {
 public:
  struct Options {
    Style out;
    Style err;
    // An object a line, all on standard output.
    bool json = false;
    bool utc = false;
    bool with_project = false;
  };

  LogView(const Console& console, Options options) : console_(console), options_(options) {}

  // Gives a replica its colour, and makes room for its label, before it has a line.
  void Expect(const v1::LogLine& origin);

  void Print(const v1::LogLine& line);

  // Ends a line that is printed only in part.
  void EndLine();

 private:
  std::string Label(const v1::LogLine& line) const;
  std::string Prefix(const v1::LogLine& line, const Style& style);

  const Console& console_;
  const Options options_;
  const absl::TimeZone zone_ = options_.utc ? absl::UTCTimeZone() : absl::LocalTimeZone();
  std::map<std::string, Color> colors_;
  size_t label_width_ = 0;
  // The replica whose last line is to go on, if any; and the stream of the last line.
  std::string unfinished_;
  bool error_ = false;
};

}  // namespace uc::cli
