// Pieces of text for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "google/protobuf/timestamp.pb.h"
#include "uc/v1/plan.pb.h"

namespace uc::cli {

// Makes text from elsewhere harmless to a terminal: colour codes go, and other control characters
// are spelt out. The result is one line.
std::string Printable(absl::string_view text);

// As Printable for each line, with `indent` before it and a newline after.
std::string PrintableLines(absl::string_view text, absl::string_view indent = "");

// The columns that printable text takes, and the text cut to fit with an ellipsis.
size_t Width(absl::string_view text);
std::string Truncate(absl::string_view text, size_t columns);
std::string PadRight(absl::string_view text, size_t columns);

// Lines of up to `columns`, broken at spaces. A longer word has a line of its own.
std::vector<std::string> WrapWords(absl::string_view text, size_t columns);

enum class Color : uint8_t { kNone = 0, kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

// How text looks on one stream.
struct Style {
  std::string Paint(Color with, absl::string_view text) const;
  // Printable, with any digest shortened if `short_digests`.
  std::string Show(absl::string_view text) const;

  bool color = false;
  bool short_digests = false;
  // Of the terminal. Zero for a stream that is none.
  size_t columns = 0;
};

// Aligns the rows, of which the first is the header. The cells go through Style::Show. To fit a
// terminal, long cells are cut, and then columns are left out and named below the table: those in
// `expendable` first, in that order, and then from the right.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows, const Style& style,
                        const std::vector<std::string>& expendable = {});

// With its newline.
std::string FormatNotice(const v1::Notice& notice, const Style& style);

// Such as "1 replica" or "2 replicas".
std::string Count(size_t count, absl::string_view noun);

// Such as "0.4s", "12s" or "3h".
std::string FormatElapsed(absl::Duration duration);

// Such as "12s ago".
std::string FormatAge(const google::protobuf::Timestamp& time, absl::Time now);
// Such as "2026-03-01T12:00:00Z".
std::string FormatUtc(const google::protobuf::Timestamp& time);

// The word in an enum value's name: STATE_RUNNING gives "running", RESULT_ROLLED_BACK
// "rolled_back", and a value that this version does not know "unknown".
std::string EnumWord(absl::string_view name);

// Such as "disk=ssd, zone=a".
std::string FormatLabels(const google::protobuf::Map<std::string, std::string>& labels);

// Such as "web/2", or "web/hook".
std::string ReplicaLabel(const v1::Replica& replica);

// Empty unless the port is HTTP(S).
std::string UrlOf(const v1::PortSpec& port);

}  // namespace uc::cli
