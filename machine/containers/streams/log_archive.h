#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine_streams.h"

namespace uc::streams {

// How much a machine keeps of its removed containers' logs, and likewise of its access log.
struct LogLimits {
  // Returns the limits for the file system that holds `path`.
  static LogLimits For(const std::string& path);

  absl::Duration age = absl::Hours(24 * 14);
  int64_t bytes = 1'000'000'000;
  size_t files = 20'000;
};

// Keeps the logs of removed containers, each as a file in one folder. Thread-safe.
//
// A file is gzipped. Its first line has the format and describes the replica, and the rest is what
// EngineStreams::ReadLog gave. The file's time is that of the removal.
class LogArchive {
 public:
  struct Entry {
    v1::Replica replica;
    bool terminal = false;
    absl::Time removed_at;
  };

  explicit LogArchive(std::string folder) : folder_(std::move(folder)) {}

  // Copies the container's log, unless that is empty or its driver cannot be read.
  absl::Status Keep(docker::EngineStreams& engine, const v1::Replica& replica,
                    const Cancellation& cancellation) const;

  std::optional<Entry> Find(const std::string& name) const;
  // Returns the names of the logs that the request selects, by the time of their removal.
  std::multimap<absl::Time, std::string> Select(const v1::ReadLogsRequest& request) const;
  absl::Status Read(const std::string& name, const docker::Engine::ByteSink& sink,
                    const Cancellation& cancellation) const;

  // Deletes the oldest logs until the limits hold.
  void Prune(const LogLimits& limits, absl::Time now) const;

 private:
  std::string PathOf(const std::string& name) const { return folder_ + "/" + name + ".gz"; }

  const std::string folder_;
};

}  // namespace uc::streams
