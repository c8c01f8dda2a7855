#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace uc::process {

// A log file that another process appends to. Trim rotates the file without that process's help,
// and Read sees the rotated and the current file as one text. The object holds only the path, so
// any thread may use it.
class LogFile {
 public:
  static constexpr size_t kMaxBytes = 4 << 20;

  // A part of the log. The offset counts every byte ever written to the log, so it stays valid
  // after a Trim.
  struct Part {
    uint64_t offset = 0;
    std::string text;
    // Whether text before this part was skipped, so that the first line may lack its start.
    bool after_gap = false;
  };

  explicit LogFile(std::string path) : path_(std::move(path)) {}

  // Opens the file for the writer. A missing file is created, readable only by its owner.
  absl::StatusOr<Fd> OpenForAppending() const;

  // If the file is larger than kMaxBytes, saves its last kMaxBytes as PATH.1 and empties the file.
  // PATH.offset then holds the offset at which the file begins.
  absl::Status Trim() const;

  // Reads up to `max_bytes` from `offset`, or the last `max_bytes` if there is no offset. A log
  // that does not exist reads as empty.
  absl::StatusOr<Part> Read(std::optional<uint64_t> offset, size_t max_bytes) const;

  // Returns the last few lines, or an empty string if the file cannot be read.
  std::string Tail() const;

  size_t Size() const;

  // Returns whether `text` has been written since Size returned `size`. Only the last 256 KiB are
  // searched.
  bool ContainsSince(const std::string& text, size_t size) const;

 private:
  std::string path_;
};

}  // namespace uc::process
