// Small functions that format text for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "uc/v1/plan.pb.h"

namespace uc::cli {

using Words = std::vector<std::string>;

// Makes untrusted text harmless to a terminal: it drops colour codes, and escapes other control
// characters. The result is one line.
std::string Printable(absl::string_view text);

// Applies Printable to each line, with `indent` before the line and a newline after it.
std::string PrintableLines(absl::string_view text, absl::string_view indent = "");

// Measure printable text in terminal columns, cut it to fit with an ellipsis, and pad it.
size_t Width(absl::string_view text);
std::string Truncate(absl::string_view text, size_t columns);
std::string PadRight(absl::string_view text, size_t columns);

// Breaks text at spaces into lines of up to `columns`. A longer word gets a line of its own.
std::vector<std::string> WrapWords(absl::string_view text, size_t columns);

enum class Color : uint8_t { kNone = 0, kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

// How text looks on one stream. A terminal gets colours and short digests, and a pipe gets neither.
struct Style {
  std::string Paint(Color with, absl::string_view text) const;
  // Applies Printable, and shortens any digest if `short_digests` is set.
  std::string Show(absl::string_view text) const;

  bool color = false;
  bool short_digests = false;
  // The terminal's width, or zero if the stream is no terminal.
  size_t columns = 0;
};

// Returns the notice as one line, with its newline.
std::string FormatNotice(const v1::Notice& notice, const Style& style);

// Returns text such as "1 replica" or "2 replicas".
std::string Count(size_t count, absl::string_view noun);

// Returns text such as "0.4s", "12s" or "3h".
std::string FormatElapsed(absl::Duration duration);

// Returns text such as "12s ago".
std::string FormatAge(const google::protobuf::Timestamp& time, absl::Time now);
// Returns text such as "2026-03-01T12:00:00Z".
std::string FormatUtc(const google::protobuf::Timestamp& time);

// Returns the word in an enum value's name: STATE_RUNNING gives "running", RESULT_ROLLED_BACK gives
// "rolled_back", and a value that this version does not know gives "unknown".
std::string EnumWord(const google::protobuf::EnumValueDescriptor* value);
template <typename Enum>
std::string EnumWord(Enum value) {
  return EnumWord(google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(value));
}

// Returns text such as "disk=ssd, zone=a".
std::string FormatLabels(const google::protobuf::Map<std::string, std::string>& labels);

// Returns text such as "0 3 * * * Europe/Berlin", or "by hand" if there is no schedule.
std::string DescribeSchedules(const google::protobuf::RepeatedPtrField<v1::Schedule>& schedules);

// Returns text such as "web/2" or "web/hook".
std::string ReplicaLabel(const v1::Replica& replica);

// Returns an empty string unless the port is HTTP or HTTPS.
std::string UrlOf(const v1::PortSpec& port);

}  // namespace uc::cli
