#include "machine/containers/streams/log_parser.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"

namespace uc::streams {
namespace {

constexpr auto kNpos = absl::string_view::npos;
// The size at which the engine cuts a line into records.
constexpr size_t kRecordBytes = 16 << 10;
// The length of a timestamp such as "2026-03-01T12:00:00.000000000Z ".
constexpr size_t kStampBytes = 31;

// Reads a timestamp in the one form that the engine writes, many times faster than absl::ParseTime.
std::optional<absl::Time> ReadUsualStamp(absl::string_view text) {
  constexpr absl::string_view kForm = "0000-00-00T00:00:00.000000000Z ";
  if (text.size() < kForm.size()) return std::nullopt;
  std::array<int, 7> fields = {};
  for (size_t at = 0, field = 0; at < kForm.size(); ++at) {
    if (kForm[at] == '0' && absl::ascii_isdigit(text[at])) {
      fields[field] = fields[field] * 10 + (text[at] - '0');
    } else if (text[at] == kForm[at]) {
      ++field;
    } else {
      return std::nullopt;
    }
  }
  const auto [year, month, day, hour, minute, second, nanos] = fields;
  const absl::CivilSecond civil(year, month, day, hour, minute, second);
  // A field that is out of range has spilled into the next.
  if (civil.month() != month || civil.day() != day || minute > 59 || second > 59)
    return std::nullopt;
  return absl::FromUnixSeconds(civil - absl::CivilSecond(1970)) + absl::Nanoseconds(nanos);
}

std::optional<absl::Time> ReadStamp(absl::string_view text) {
  if (const std::optional<absl::Time> usual = ReadUsualStamp(text)) return usual;
  const size_t space = text.substr(0, 2 * kStampBytes).find(' ');
  absl::Time time;
  if (space == kNpos || !absl::ascii_isdigit(text[0]) ||
      !absl::ParseTime(absl::RFC3339_full, text.substr(0, space), &time, nullptr)) {
    return std::nullopt;
  }
  return time;
}

// Returns where the first record of a terminal's log ends. Such a log has no frames, so only a
// timestamp shows where a record follows one without a line break. A time that the program itself
// wrote is recognised by lying before the record's time or in the future.
size_t EndOfUnframed(absl::string_view text) {
  const size_t line_break = text.find('\n');
  const absl::string_view line = text.substr(0, line_break);
  for (size_t at = 2 * kStampBytes - 2; (at = line.find("Z ", at)) != kNpos; ++at) {
    const size_t begin = at + 2 - kStampBytes;
    const std::optional<absl::Time> time = ReadStamp(line.substr(begin, kStampBytes));
    if (time && time >= ReadStamp(line) && time <= absl::Now()) return begin;
  }
  return line_break == kNpos ? kNpos : line_break + 1;
}

}  // namespace

LogParser::LogParser(bool terminal, OnLine on_line)
    : terminal_(terminal),
      on_line_(std::move(on_line)),
      frames_([this](bool error, absl::string_view record) { return AddRecord(error, record); }) {}

absl::Status LogParser::Add(absl::string_view piece) {
  return terminal_ ? AddUnframed(piece) : frames_.Add(piece);
}

absl::Status LogParser::Finish(bool more_to_come) {
  if (!unframed_.empty()) UC_RETURN_IF_ERROR(AddRecord(false, std::exchange(unframed_, "")));
  for (const bool error : {false, true}) {
    const UnfinishedLine& line = lines_[error];
    if (line.text.empty() || (more_to_come && line.last_record_bytes >= kRecordBytes)) continue;
    UC_RETURN_IF_ERROR(EmitLine(error, /*partial=*/false));
  }
  return absl::OkStatus();
}

absl::Status LogParser::AddUnframed(absl::string_view piece) {
  absl::StrAppend(&unframed_, piece);
  absl::string_view rest = unframed_;
  for (size_t end = 0; (end = EndOfUnframed(rest)) != kNpos; rest.remove_prefix(end))
    UC_RETURN_IF_ERROR(AddRecord(false, rest.substr(0, end)));
  unframed_.erase(0, unframed_.size() - rest.size());
  return unframed_.size() <= kMaxFrameBytes ? absl::OkStatus()
                                            : absl::DataLossError("Docker's stream cannot be read");
}

absl::Status LogParser::AddRecord(bool error, absl::string_view record) {
  const std::optional<absl::Time> time = ReadStamp(record);
  // In a log without frames, the engine reports damage as text without a timestamp.
  if (!time) return absl::DataLossError(absl::StripAsciiWhitespace(record.substr(0, 200)));
  if (records_++ == 0) first_time_ = *time;
  record.remove_prefix(record.find(' ') + 1);
  const bool whole = absl::ConsumeSuffix(&record, "\n");

  UnfinishedLine& line = lines_[error];
  // A new time means that the container's run ended in the middle of the unfinished line.
  if (!line.text.empty() && line.time != *time)
    UC_RETURN_IF_ERROR(EmitLine(error, /*partial=*/false));
  line.time = *time;
  line.last_record_bytes = record.size();
  while (line.text.size() + record.size() > kMaxLogLineBytes) {
    // The line is cut between records if possible, because no character spans two records.
    if (line.text.empty()) {
      line.text = std::string(record.substr(0, kMaxLogLineBytes));
      record.remove_prefix(kMaxLogLineBytes);
    }
    UC_RETURN_IF_ERROR(EmitLine(error, /*partial=*/true));
  }
  absl::StrAppend(&line.text, record);
  if (!whole) return absl::OkStatus();
  if (terminal_ && line.text.ends_with('\r')) line.text.pop_back();
  return EmitLine(error, /*partial=*/false);
}

absl::Status LogParser::EmitLine(bool error, bool partial) {
  v1::LogLine line;
  *line.mutable_time() = ToProto(lines_[error].time);
  line.set_text(std::exchange(lines_[error].text, ""));
  line.set_error(error);
  line.set_partial(partial);
  return on_line_(std::move(line));
}

}  // namespace uc::streams
