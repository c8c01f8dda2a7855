#include "machine/containers/streams/container_log.h"

#include <algorithm>
#include <array>
#include <memory>
#include <queue>
#include <utility>

#include "base/status.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "re2/re2.h"

namespace uc::streams {
namespace {

// The engine stamps stdout and stderr separately, so their records can be this far out of order.
constexpr absl::Duration kStreamSkew = absl::Seconds(1);
constexpr uint64_t kSpareRecords = 200;

}  // namespace

ContainerLog::ContainerLog(docker::EngineStreams& engine, const v1::ReadLogsRequest& request,
                           std::string name)
    : engine_(engine),
      request_(request),
      name_(std::move(name)),
      since_(std::max(FromProto(request.since()), absl::UnixEpoch())),
      until_(request.has_until() ? FromProto(request.until()) : absl::InfiniteFuture()) {
  const auto found = request.cursor().positions().find(name_);
  if (found != request.cursor().positions().end()) position_ = found->second;
  if (request.grep().empty()) return;
  matches_ = [pattern = std::make_shared<RE2>(request.grep())](const v1::LogLine& line) {
    return RE2::PartialMatch(line.text(), *pattern);
  };
}

void ContainerLog::StartAtTail() {
  if (!request_.cursor().positions().contains(name_)) position_.set_pending(true);
}

absl::Status ContainerLog::ReadRecords(const docker::LogQuery& query, LogParser& parser,
                                       const Cancellation& cancellation) const {
  const auto parse = [&](absl::string_view piece) { return parser.Add(piece); };
  // The archive can give only the whole log, of which the callers take what they asked for.
  if (archive_ == nullptr) {
    UC_RETURN_IF_ERROR(engine_.ReadLog(name_, query, parse, cancellation));
  } else if (query.tail != 0) {
    UC_RETURN_IF_ERROR(archive_->Read(name_, parse, cancellation));
  }
  return parser.Finish(request_.follow() && archive_ == nullptr);
}

void ContainerLog::StartAtBeginning() { StartAt(since_); }

void ContainerLog::StartAt(absl::Time time) {
  position_.Clear();
  *position_.mutable_out()->mutable_time() = ToProto(time);
  *position_.mutable_err() = position_.out();
}

// The engine's own tail counts records, not lines, and knows nothing of `until`.
absl::Status ContainerLog::FindStart(bool terminal, const Cancellation& cancellation) {
  const size_t wanted = request_.tail();
  // If the request has no tail, this loop only finds out whether the log can be read.
  for (uint64_t records = request_.has_tail() ? wanted + 16 : 0;; records *= 8) {
    const docker::LogQuery query = {.tail = records, .since = since_};
    // The times of the last `wanted` lines, and of the line before them.
    std::priority_queue<absl::Time, std::vector<absl::Time>, std::greater<>> times;
    absl::Time last = absl::InfinitePast();
    LogParser parser(terminal, [&](const v1::LogLine& line) {
      const absl::Time time = FromProto(line.time());
      if (line.partial() || time < since_ || time > until_ || !matches_(line))
        return absl::OkStatus();
      last = std::max(last, time);
      times.push(time);
      if (times.size() > wanted + 1) times.pop();
      return absl::OkStatus();
    });
    UC_RETURN_IF_ERROR(ReadRecords(query, parser, cancellation));
    StartAtBeginning();
    if (!request_.has_tail()) return absl::OkStatus();
    if (times.size() > wanted) {
      const absl::Time skipped = times.top();
      times.pop();
      StartAt(!times.empty() && times.top() == skipped ? skipped : skipped + absl::Nanoseconds(1));
    } else if (parser.records() >= records && archive_ == nullptr) {
      position_.set_pending(true);
      continue;
    }
    records_from_end_ = parser.records();
    // Without this limit, a busy container would give more lines than were asked for.
    if (!request_.follow()) until_ = last;
    return absl::OkStatus();
  }
}

absl::Status ContainerLog::Read(bool terminal, bool follow, const LogParser::OnLine& on_line,
                                const Cancellation& cancellation) {
  const absl::Time out = FromProto(position_.out().time());
  const absl::Time err = FromProto(position_.err().time());
  const absl::Time since = std::max(std::min(out, err), since_);
  const absl::Time overlap = std::max(since, std::max(out, err) - kStreamSkew);
  // To find a time the engine reads the whole log, so try its end first.
  if (overlap > absl::UnixEpoch()) {
    const docker::LogQuery end = {.tail = std::exchange(records_from_end_, 0) + kSpareRecords,
                                  .follow = follow};
    absl::Status status = ReadOnce(terminal, end, overlap, on_line, cancellation);
    if (!absl::IsOutOfRange(status)) return status;
  }
  return ReadOnce(terminal, {.since = since, .follow = follow}, absl::InfiniteFuture(), on_line,
                  cancellation);
}

absl::Status ContainerLog::ReadOnce(bool terminal, const docker::LogQuery& query,
                                    absl::Time overlap, const LogParser::OnLine& on_line,
                                    const Cancellation& cancellation) {
  // The point up to which each stream's lines are skipped. It is cleared once the stream has passed
  // it, so that no line is lost if the clock is set back.
  std::array<v1::LogPosition::Mark, 2> marks = {position_.out(), position_.err()};
  LogParser parser(terminal, [&](v1::LogLine line) {
    if (parser.first_time() >= overlap) return absl::OutOfRangeError("lines may lie between");
    const absl::Time time = FromProto(line.time());
    v1::LogPosition::Mark& mark = marks[line.error()];
    if (time < since_ || time > until_ || time < FromProto(mark.time()) || !matches_(line))
      return absl::OkStatus();
    if (time == FromProto(mark.time()) && mark.lines() > 0) {
      mark.set_lines(mark.lines() - 1);
      return absl::OkStatus();
    }
    mark.Clear();
    Advance(position_, line);
    return on_line(std::move(line));
  });
  return ReadRecords(query, parser, cancellation);
}

}  // namespace uc::streams
