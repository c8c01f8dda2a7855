#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace uc {

// A log that another process appends to, and that stays small without that process's help.
class LogFile {
 public:
  static constexpr size_t kMaxBytes = 4 << 20;

  explicit LogFile(std::string path) : path_(std::move(path)) {}

  // Creates it, for root only, if need be.
  absl::StatusOr<Fd> OpenForAppending() const;

  // Past kMaxBytes, keeps that much of its end as PATH.1 and empties it.
  absl::Status Trim() const;

  // Its last lines, or nothing if it cannot be read.
  std::string Tail() const;

  size_t Size() const;

  // Whether `words` are near its end, in what it has gained since it had that size.
  bool HasGained(const std::string& words, size_t size) const;

 private:
  std::string path_;
};

}  // namespace uc
