#include "machine/containers/streams/access_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/disk.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "re2/re2.h"

namespace uc::streams {
namespace {

// A block is longer than any line.
constexpr int64_t kAccessBlockBytes = 128 << 10;
// HAProxy's threads write their lines up to this far out of order.
constexpr absl::Duration kAccessSkew = absl::Seconds(1);
constexpr absl::Duration kAccessPollInterval = absl::Milliseconds(100);

std::optional<absl::Time> TimeOfAccessLine(absl::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text.substr(0, text.find(' ')), &time, nullptr) ||
      time == absl::InfiniteFuture() || time == absl::InfinitePast())
    return std::nullopt;
  return time;
}

// The open log.
class AccessFile {
 public:
  using OnLine = std::function<absl::Status(int64_t offset, absl::string_view text)>;

  AccessFile(const std::string& path, int flags) : file_(open(path.c_str(), flags | O_CLOEXEC)) {}

  const Fd& file() const { return file_; }
  int64_t end() const { return static_cast<int64_t>(FileSize(file_)); }
  int64_t begin() const {
    const int64_t data = lseek(file_.get(), 0, SEEK_DATA);
    return data < 0 ? end() : data;
  }

  // Passes on the whole lines from `offset` up to `limit`, and advances `offset` past them.
  absl::Status Scan(int64_t& offset, int64_t limit, const OnLine& on_line) const {
    std::string block(kAccessBlockBytes, '\0');
    for (offset = std::max(offset, begin()); offset < limit;) {
      const ssize_t count =
          pread(file_.get(), block.data(), std::min(kAccessBlockBytes, limit - offset), offset);
      if (count < 0) return ErrnoError("the access log");
      const absl::string_view text(block.data(), count);
      size_t start = 0;
      for (size_t stop = 0; (stop = text.find('\n', start)) != absl::string_view::npos;
           start = stop + 1)
        UC_RETURN_IF_ERROR(
            on_line(offset + static_cast<int64_t>(start), text.substr(start, stop - start)));
      if (start == 0 && count < kAccessBlockBytes) break;
      offset += start == 0 ? count : static_cast<int64_t>(start);
    }
    return absl::OkStatus();
  }

  // Returns an offset shortly before the first line from `time` or later.
  int64_t Seek(absl::Time time) const {
    int64_t low = begin();
    for (int64_t high = end(); high - low > kAccessBlockBytes;) {
      const int64_t middle = low + (high - low) / 2;
      std::optional<absl::Time> found;
      int64_t offset = middle;
      Scan(offset, middle + kAccessBlockBytes, [&](int64_t, absl::string_view text) {
        found = TimeOfAccessLine(text);
        return found ? absl::CancelledError() : absl::OkStatus();
      }).IgnoreError();
      (found && *found < time - kAccessSkew ? low : high) = middle;
    }
    return low;
  }

 private:
  Fd file_;
};

// Carries out one call of ReadAccessLog.
class AccessReader {
 public:
  AccessReader(const AccessFile& log, const v1::ReadLogsRequest& request, const v1::LogLine& origin,
               LogFeed& feed)
      : log_(log), request_(request), origin_(origin), feed_(feed), pattern_(request.grep()) {}

  absl::Status Run() {
    const int64_t end = End();
    int64_t offset = 0;
    const auto resumed = request_.cursor().positions().find(origin_.replica());
    if (resumed != request_.cursor().positions().end()) {
      skip_ = resumed->second.out();
      offset = log_.Seek(FromProto(skip_.time()));
    } else {
      UC_ASSIGN_OR_RETURN(offset, FindStart(end));
    }
    const AccessFile::OnLine push = [&](int64_t, absl::string_view text) { return Push(text); };
    UC_RETURN_IF_ERROR(log_.Scan(offset, end, push));
    if (feed_.following().cancelled()) return absl::OkStatus();
    feed_.MarkCaughtUp();
    for (bool more = true; more;) {
      more = feed_.following().Sleep(kAccessPollInterval);
      UC_RETURN_IF_ERROR(log_.Scan(offset, log_.end(), push));
    }
    return absl::OkStatus();
  }

 private:
  int64_t End() const {
    if (!request_.has_until()) return log_.end();
    const absl::Time later = FromProto(request_.until()) + 2 * kAccessSkew;
    return std::min(log_.end(), log_.Seek(later) + 2 * kAccessBlockBytes);
  }

  std::optional<v1::LogLine> Match(absl::string_view text) const {
    std::optional<v1::LogLine> line = ParseAccessLine(text);
    if (!line) return line;
    const absl::Time time = FromProto(line->time());
    const uint32_t status = line->access().status();
    const auto& statuses = request_.access().statuses();
    const auto selects = [&](const v1::ReplicaSelector& one) {
      return (one.project().empty() || one.project() == line->project()) &&
             (one.service().empty() || one.service() == line->service());
    };
    const bool wanted =
        time >= FromProto(request_.since()) &&
        (!request_.has_until() || time <= FromProto(request_.until())) &&
        (statuses.empty() ||
         std::ranges::any_of(statuses,
                             [&](uint32_t one) { return one == status || one == status / 100; })) &&
        std::ranges::any_of(request_.selectors(), selects) &&
        (request_.grep().empty() || RE2::PartialMatch(line->text(), pattern_));
    return wanted ? line : std::nullopt;
  }

  // Finds where the request's tail begins, by looking ever further back.
  absl::StatusOr<int64_t> FindStart(int64_t end) {
    const int64_t first = log_.Seek(FromProto(request_.since()));
    int64_t start = first;
    absl::Time start_time = FromProto(request_.since());
    for (int64_t window = kAccessBlockBytes; request_.has_tail(); window *= 8) {
      std::deque<std::pair<int64_t, absl::Time>> last;
      int64_t offset = std::max(first, end - window);
      UC_RETURN_IF_ERROR(log_.Scan(offset, end, [&](int64_t at, absl::string_view text) {
        if (const auto line = Match(text)) last.emplace_back(at, FromProto(line->time()));
        if (last.size() > request_.tail()) last.pop_front();
        return CheckWanted();
      }));
      std::tie(start, start_time) = last.empty() ? std::pair(offset, absl::Now()) : last.front();
      if (last.size() == request_.tail() || end - window <= first) break;
    }
    v1::LogPosition position;
    *position.mutable_out()->mutable_time() = ToProto(start_time);
    feed_.SetPosition(origin_.replica(), position);
    return start;
  }

  absl::Status Push(absl::string_view text) {
    std::optional<v1::LogLine> line = Match(text);
    if (!line || FromProto(line->time()) < FromProto(skip_.time())) return CheckWanted();
    if (FromProto(line->time()) == FromProto(skip_.time()) && skip_.lines() > 0) {
      skip_.set_lines(skip_.lines() - 1);
      return absl::OkStatus();
    }
    skip_.Clear();
    line->MergeFrom(origin_);
    return feed_.Push(*std::move(line));
  }

  absl::Status CheckWanted() const {
    return feed_.reading().cancelled() ? absl::CancelledError("the reading is over")
                                       : absl::OkStatus();
  }

  const AccessFile& log_;
  const v1::ReadLogsRequest& request_;
  const v1::LogLine& origin_;
  LogFeed& feed_;
  const RE2 pattern_;
  // What an earlier reading has already sent.
  v1::LogPosition::Mark skip_;
};

}  // namespace

// A line is TIME VISITOR METHOD URL STATUS POOL ADDRESS STATE DURATION "ms". The visitor chooses
// the URL, so the fields after it are counted from the end.
std::optional<v1::LogLine> ParseAccessLine(absl::string_view text) {
  const absl::string_view whole = text;
  std::array<absl::string_view, 9> fields;
  for (size_t index = 0; index < fields.size(); ++index) {
    const bool from_start = index < 3;
    const size_t space = from_start ? text.find(' ') : text.rfind(' ');
    if (space == absl::string_view::npos) return std::nullopt;
    fields[index] = from_start ? text.substr(0, space) : text.substr(space + 1);
    text = from_start ? text.substr(space + 1) : text.substr(0, space);
  }
  const auto [stamp, visitor, method, unit, duration, state, address, pool, code] = fields;
  int status = 0;
  int milliseconds = 0;
  if (unit != "ms" || !absl::SimpleAtoi(code, &status) ||
      !absl::SimpleAtoi(duration, &milliseconds))
    return std::nullopt;
  const std::optional<absl::Time> time = TimeOfAccessLine(whole);
  if (!time) return std::nullopt;

  v1::LogLine line;
  *line.mutable_time() = ToProto(*time);
  // A service's pool is PROJECT.SERVICE:PORT.
  const size_t dot = pool.find('.');
  if (const size_t colon = pool.rfind(':'); colon != absl::string_view::npos && dot < colon) {
    line.set_project(ValidUtf8(pool.substr(0, dot)));
    line.set_service(ValidUtf8(pool.substr(dot + 1, colon - dot - 1)));
  }
  v1::AccessEntry& entry = *line.mutable_access();
  entry.set_visitor(ValidUtf8(visitor));
  entry.set_method(ValidUtf8(method));
  entry.set_url(std::string(text));
  entry.set_status(std::max(status, 0));
  if (address != "-") entry.set_replica_address(ValidUtf8(address));
  entry.set_milliseconds(std::max(milliseconds, 0));
  line.set_text(absl::StrCat(entry.status(), " ", method, " ", text, " ", entry.milliseconds(),
                             "ms from ", visitor, address == "-" ? "" : " to ",
                             entry.replica_address()));
  return line;
}

absl::Status ReadAccessLog(const std::string& path, const v1::ReadLogsRequest& request,
                           const v1::LogLine& origin, LogFeed& feed) {
  const AccessFile log(path, O_RDONLY);
  if (!log.file().valid()) return ErrnoError(path);
  return AccessReader(log, request, origin, feed).Run();
}

absl::Status TrimAccessLog(const std::string& path, const LogLimits& limits, absl::Time now) {
  const AccessFile log(path, O_RDWR);
  if (!log.file().valid()) return errno == ENOENT ? absl::OkStatus() : ErrnoError(path);
  int64_t cut = std::max(log.Seek(now - limits.age), log.end() - limits.bytes);
  // A quiet site may take longer than the limit to fill a block.
  int64_t offset = cut;
  log.Scan(offset, log.end(),
           [&](int64_t at, absl::string_view text) {
             const std::optional<absl::Time> time = TimeOfAccessLine(text);
             if (time && *time >= now - limits.age) return absl::CancelledError();
             // The line break stays, so that the hole does not spoil the next line.
             if (time) cut = at + std::ssize(text);
             return absl::OkStatus();
           })
      .IgnoreError();
  if (cut <= log.begin() ||
      fallocate(log.file().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, cut) == 0)
    return absl::OkStatus();
  return ErrnoError(path);
}

}  // namespace uc::streams
