#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace uc {

// A log that another process appends to, and that stays small without that process's help.
class LogFile {
 public:
  static constexpr size_t kMaxBytes = 4 << 20;

  // A part of the log. Its offset counts every byte that the log has had, so it outlasts a Trim.
  struct Part {
    uint64_t offset = 0;
    std::string text;
    // Text before it has been left out, so its first line may lack its start.
    bool after_gap = false;
  };

  explicit LogFile(std::string path) : path_(std::move(path)) {}

  // Creates it, for root only, if need be.
  absl::StatusOr<Fd> OpenForAppending() const;

  // Past kMaxBytes, keeps that much of its end as PATH.1 and empties it. PATH.offset then has
  // the offset at which the file begins.
  absl::Status Trim() const;

  // Reads up to `max_bytes` from `offset`, or with none the last bytes, from PATH.1 and the file as
  // one text. A log that does not exist is empty.
  absl::StatusOr<Part> Read(std::optional<uint64_t> offset, size_t max_bytes) const;

  // Its last lines, or nothing if it cannot be read.
  std::string Tail() const;

  size_t Size() const;

  // Whether `words` are near its end, in what it has gained since it had that size.
  bool HasGained(const std::string& words, size_t size) const;

 private:
  std::string path_;
};

}  // namespace uc
