#include "machine/containers/streams/log_merge.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/threads.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::streams {
namespace {

constexpr absl::Duration kLogHeartbeat = absl::Seconds(10);
// The time that the engine gets to write the lines from just before `until`.
constexpr absl::Duration kUntilMargin = absl::Milliseconds(200);

// Carries out one call of MergeLogs. Each source is read on its own thread into a LogOrder, from
// which the thread that calls Run takes the batches.
class LogMerger {
 public:
  LogMerger(const LogSources& sources, const v1::ReadLogsRequest& request)
      : sources_(sources),
        follow_until_(!request.follow()     ? absl::InfinitePast()
                      : request.has_until() ? FromProto(request.until()) + kUntilMargin
                                            : absl::InfiniteFuture()),
        order_(follow_until_ > absl::Now()
                   ? sources.timing
                   : LogTiming{.silence_timeout = absl::InfiniteDuration()}) {}

  ~LogMerger() { Close(); }

  absl::Status Run(const LogSink& send, const Cancellation& cancellation) {
    const Cancellation::Hook hook(cancellation, [this] { Close(); });
    StartNewSources(/*first=*/true);
    Worker source_starter([this](const Cancellation&) { return StartNewSources(/*first=*/false); });
    const store::Mirror::Subscription changes(sources_.mirror,
                                              {store::keys::kReplicas, store::keys::kOneOffs},
                                              [&] { source_starter.Wake(); });
    while (const std::optional<v1::LogBatch> batch = Next()) UC_RETURN_IF_ERROR(send(*batch));
    return cancellation.cancelled() ? absl::CancelledError("the reading was cut off")
                                    : absl::OkStatus();
  }

 private:
  class Feed : public LogFeed {
   public:
    Feed(LogMerger& merger, std::string key, int source)
        : merger_(merger), key_(std::move(key)), source_(source) {}

    absl::Status Push(v1::LogLine line) override {
      const absl::MutexLock lock(&merger_.mutex_);
      const auto ready = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        return merger_.closed_ || merger_.order_.HasRoom(source_);
      };
      merger_.mutex_.Await(absl::Condition(&ready));
      if (merger_.closed_) return absl::CancelledError("the reading is over");
      merger_.order_.Push(source_, std::move(line), absl::Now());
      merger_.changed_ = true;
      return absl::OkStatus();
    }

    void SetPosition(const std::string& replica, const v1::LogPosition& position) override {
      const absl::MutexLock lock(&merger_.mutex_);
      (*merger_.pending_batch_.mutable_positions())[replica] = position;
      merger_.changed_ = true;
    }

    void Warn(const std::string& message) override {
      const absl::MutexLock lock(&merger_.mutex_);
      // Warnings must not pile up without limit for a reader that takes nothing.
      if (merger_.pending_batch_.warnings_size() < 10'000)
        merger_.pending_batch_.add_warnings(ValidUtf8(message));
      merger_.changed_ = true;
    }

    void MarkCaughtUp() override {
      const absl::MutexLock lock(&merger_.mutex_);
      merger_.order_.MarkCaughtUp(source_);
      merger_.changed_ = true;
    }

    bool IsWanted() const override {
      const absl::MutexLock lock(&merger_.mutex_);
      return merger_.wanted_.contains(key_);
    }

    const Cancellation& following() const override { return merger_.following_; }
    const Cancellation& reading() const override { return merger_.reading_; }

   private:
    LogMerger& merger_;
    const std::string key_;
    const int source_;
  };

  // Starts reading the sources that are new, and returns how much longer the reading follows.
  absl::Duration StartNewSources(bool first) {
    if (following_.cancelled()) return absl::InfiniteDuration();
    const absl::Duration left = follow_until_ - absl::Now();
    if (left <= absl::ZeroDuration()) following_.Cancel();
    const std::set<std::string> wanted = sources_.mirror.Read(sources_.list);
    const absl::MutexLock lock(&mutex_);
    wanted_ = wanted;
    for (const std::string& key : wanted) {
      if (!started_.insert(key).second) continue;
      readers_.Run([this, key, source = order_.AddSource(first, absl::Now())](const Cancellation&) {
        Read(key, source);
      });
    }
    sources_final_ = left <= absl::ZeroDuration();
    changed_ = true;
    return left;
  }

  void Read(const std::string& key, int source) {
    Feed feed(*this, key, source);
    while (true) {
      const bool unwanted = sources_.read(key, feed);
      const absl::MutexLock lock(&mutex_);
      // The source is wanted again already.
      if (unwanted && wanted_.contains(key) && !closed_) continue;
      if (unwanted) started_.erase(key);
      order_.End(source);
      changed_ = true;
      return;
    }
  }

  // Waits for the next batch. Returns nothing once the reading has ended.
  std::optional<v1::LogBatch> Next() {
    const absl::Time heartbeat = absl::Now() + kLogHeartbeat;
    const absl::MutexLock lock(&mutex_);
    while (!closed_) {
      v1::LogBatch batch = std::exchange(pending_batch_, {});
      const absl::Time again = order_.Take(batch, absl::Now());
      if (batch.ByteSizeLong() > 0 || absl::Now() >= heartbeat) return batch;
      if (sources_final_ && order_.done()) break;
      changed_ = false;
      mutex_.AwaitWithDeadline(absl::Condition(&changed_), std::min(again, heartbeat));
    }
    return std::nullopt;
  }

  void Close() {
    reading_.Cancel();
    following_.Cancel();
    const absl::MutexLock lock(&mutex_);
    closed_ = changed_ = true;
  }

  const LogSources& sources_;
  const absl::Time follow_until_;
  Cancellation following_;
  Cancellation reading_;

  mutable absl::Mutex mutex_;
  LogOrder order_ ABSL_GUARDED_BY(mutex_);
  // The positions and warnings that go out with the next batch.
  v1::LogBatch pending_batch_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> wanted_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> started_ ABSL_GUARDED_BY(mutex_);
  // Whether no further source will be added.
  bool sources_final_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool changed_ ABSL_GUARDED_BY(mutex_) = false;

  TaskGroup readers_;
};

}  // namespace

absl::Status MergeLogs(const LogSources& sources, const v1::ReadLogsRequest& request,
                       const LogSink& send, const Cancellation& cancellation) {
  return LogMerger(sources, request).Run(send, cancellation);
}

}  // namespace uc::streams
