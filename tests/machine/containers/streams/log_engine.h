// This file holds a fake engine whose containers have only logs, which it keeps and serves as
// Docker does.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "machine/host/docker/engine_streams.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {

inline absl::Time LogTime(int milliseconds) {
  return absl::FromUnixSeconds(1'700'000'000) + absl::Milliseconds(milliseconds);
}

inline std::string Frame(int stream, const std::string& payload) {
  std::string frame = {static_cast<char>(stream), 0, 0, 0};
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(payload.size() >> shift);
  return frame + payload;
}

class LogEngine : public FakeEngine, public docker::EngineStreams {
 public:
  // Appends to a container's log. `text` includes its line break, if it has one.
  void Write(const std::string& name, int milliseconds, const std::string& text,
             bool error = false) {
    const absl::MutexLock lock(&log_mutex_);
    for (size_t at = 0; at < text.size(); at += kRecordBytes)
      logs_[name].records.push_back({LogTime(milliseconds), error, text.substr(at, kRecordBytes)});
  }

  void SetRunning(const std::string& name, bool running) {
    const absl::MutexLock lock(&log_mutex_);
    logs_[name].running = running;
    changed_.push_back(name);
  }

  docker::EngineStreams* streams() override { return this; }

  absl::StatusOr<docker::StreamTarget> InspectTarget(const std::string& name) override {
    const absl::MutexLock lock(&log_mutex_);
    if (!logs_.contains(name)) return absl::NotFoundError("no such container");
    return docker::StreamTarget{.running = logs_[name].running, .terminal = terminal};
  }

  // As in Docker 20.10, a following read does not get what is written as the run ends.
  absl::Status ReadLog(const std::string& name, const docker::LogQuery& query,
                       const docker::Engine::ByteSink& sink,
                       const Cancellation& cancellation) override {
    if (name == unreadable) return absl::UnimplementedError("the driver does not support reading");
    size_t next = 0;
    for (bool first = true;; first = false) {
      std::vector<Record> records;
      {
        const absl::MutexLock lock(&log_mutex_);
        const Log& log = logs_[name];
        if (!first && !(query.follow && log.running)) return absl::OkStatus();
        if (first && query.tail)
          next = log.records.size() - std::min(*query.tail, log.records.size());
        records.assign(log.records.begin() + static_cast<ptrdiff_t>(next), log.records.end());
        next = log.records.size();
        records_scanned += records.size();
      }
      for (const Record& record : records) {
        if (record.time < query.since) continue;
        const std::string text =
            absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ ", record.time, absl::UTCTimeZone()) +
            record.text;
        UC_RETURN_IF_ERROR(sink(terminal ? text : Frame(record.error ? 2 : 1, text)));
      }
      if (query.follow && !cancellation.Sleep(absl::Milliseconds(2)))
        return absl::CancelledError("");
    }
  }

  absl::Status WatchContainers(const std::string& /*label*/, absl::Time /*since*/,
                               absl::Duration /*duration*/,
                               const std::function<void(const std::string&)>& on_change,
                               const Cancellation& cancellation) override {
    for (size_t next = 0; cancellation.Sleep(absl::Milliseconds(2));) {
      const absl::MutexLock lock(&log_mutex_);
      while (next < changed_.size()) on_change(changed_[next++]);
    }
    return absl::CancelledError("");
  }

  absl::StatusOr<std::string> CreateExec(const v1::StreamStart&) override { return Unsupported(); }
  absl::StatusOr<Fd> StartExec(const std::string&, const v1::StreamStart&) override {
    return Unsupported();
  }
  absl::StatusOr<docker::ExecState> InspectExec(const std::string&) override {
    return Unsupported();
  }
  absl::Status ResizeExec(const std::string&, const v1::TerminalSize&) override {
    return Unsupported();
  }
  absl::StatusOr<Fd> Attach(const std::string&) override { return Unsupported(); }
  absl::Status Resize(const std::string&, const v1::TerminalSize&) override {
    return Unsupported();
  }
  absl::StatusOr<v1::PathInfo> Stat(const std::string&, const std::string&) override {
    return Unsupported();
  }
  absl::Status Pack(const std::string&, const std::string&, const docker::Engine::ByteSink&,
                    const Cancellation&) override {
    return Unsupported();
  }
  absl::Status Unpack(const std::string&, const std::string&, const docker::Engine::ByteSource&,
                      const Cancellation&) override {
    return Unsupported();
  }

  bool terminal = false;
  std::string unreadable;
  size_t records_scanned = 0;

 private:
  static constexpr size_t kRecordBytes = 16 << 10;

  struct Record {
    absl::Time time;
    bool error = false;
    std::string text;
  };

  struct Log {
    std::vector<Record> records;
    bool running = false;
  };

  static absl::Status Unsupported() { return absl::UnimplementedError("it has only logs"); }

  absl::Mutex log_mutex_;
  std::map<std::string, Log> logs_;
  std::vector<std::string> changed_;
};

}  // namespace uc::testing
