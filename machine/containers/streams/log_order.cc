#include "machine/containers/streams/log_order.h"

#include <algorithm>
#include <utility>

#include "proto/convert.h"

namespace uc::streams {
namespace {

constexpr size_t kQueueBytes = 256 << 10;

size_t CostOf(const v1::LogLine& line) { return line.text().size() + 256; }

}  // namespace

bool LogOrder::Source::half_full() const { return bytes >= kQueueBytes / 2; }

int LogOrder::AddSource(bool behind, absl::Time now) {
  sources_[next_source_] = {.last_active = behind ? now : absl::InfinitePast(), .behind = behind};
  return next_source_++;
}

bool LogOrder::HasRoom(int source) const { return sources_.at(source).bytes < kQueueBytes; }

void LogOrder::Push(int source, v1::LogLine line, absl::Time now) {
  Source& to = sources_.at(source);
  const absl::Time time = FromProto(line.time());
  // A container's two streams arrive slightly out of order, but each stream keeps its own order.
  auto place = to.lines.end();
  while (place != to.lines.begin() && std::prev(place)->time > time &&
         (std::prev(place)->line.error() != line.error() ||
          std::prev(place)->line.replica() != line.replica())) {
    --place;
  }
  to.bytes += CostOf(line);
  to.last_active = now;
  if (to.behind) ++backlog_lines_;
  to.lines.insert(place,
                  {.line = std::move(line), .time = time, .arrival = now, .backlog = to.behind});
}

void LogOrder::MarkCaughtUp(int source) { sources_.at(source).behind = false; }

void LogOrder::End(int source) {
  MarkCaughtUp(source);
  sources_.at(source).ended = true;
}

LogOrder::Source* LogOrder::Earliest() {
  Source* earliest = nullptr;
  for (auto& [id, source] : sources_) {
    if (source.lines.empty()) continue;
    if (earliest == nullptr || source.lines.front().time < earliest->lines.front().time)
      earliest = &source;
  }
  return earliest;
}

absl::Time LogOrder::DueAt(const Source& earliest) const {
  const absl::Time arrival = earliest.lines.front().arrival;
  absl::Time due = absl::InfinitePast();
  for (const auto& [id, source] : sources_) {
    if (source.ended || source.half_full()) continue;
    if (source.behind) {
      due = std::max(due, source.last_active + timing_.silence_timeout);
    } else if (&source == &earliest) {
      due = std::max(due, arrival + timing_.reorder_window);
    } else if (source.lines.empty()) {
      // The source was active a moment ago, and so may have more lines.
      due = std::max(due, source.last_active + timing_.reorder_window);
    }
  }
  return due;
}

LogOrder::Source* LogOrder::Overdue(absl::Time now) {
  if (now < piled_up_at_ + timing_.silence_timeout) return nullptr;
  for (auto& [id, source] : sources_) {
    if (!source.lines.empty() && source.lines.front().arrival + timing_.silence_timeout <= now)
      return &source;
  }
  return nullptr;
}

absl::Time LogOrder::Take(v1::LogBatch& batch, absl::Time now) {
  absl::Time again = absl::InfiniteFuture();
  bool behind = false;
  const Source* const earliest = Earliest();
  for (auto& [id, source] : sources_) {
    if (!HasRoom(id)) source.last_active = now;
    if (source.half_full() && &source == earliest) piled_up_at_ = now;
    const absl::Time given_up = source.last_active + timing_.silence_timeout;
    if (source.behind && !source.half_full()) {
      source.behind = now < given_up;
      if (source.behind) again = std::min(again, given_up);
    }
    behind = behind || source.behind;
  }
  size_t bytes = 0;
  while (Source* source = Earliest()) {
    const absl::Time due = DueAt(*source);
    if (due > now) source = behind ? nullptr : Overdue(now);
    if (source == nullptr || bytes >= kQueueBytes) {
      again = std::min(again, std::max(due, now));
      break;
    }
    QueuedLine& first = source->lines.front();
    bytes += CostOf(first.line);
    source->bytes -= CostOf(first.line);
    if (first.backlog) --backlog_lines_;
    *batch.add_lines() = std::move(first.line);
    source->lines.pop_front();
  }
  std::erase_if(sources_,
                [](const auto& entry) { return entry.second.ended && entry.second.lines.empty(); });
  if (!behind && backlog_lines_ == 0 && !std::exchange(caught_up_, true)) batch.set_caught_up(true);
  return again;
}

}  // namespace uc::streams
