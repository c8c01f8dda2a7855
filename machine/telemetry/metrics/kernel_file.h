#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace uc::metrics {

// The content of a file in /proc or /sys whose lines consist of words, most of them numbers. The
// file is read once, so all numbers are from the same moment.
class KernelFile {
 public:
  static absl::StatusOr<KernelFile> Read(const std::string& path);

  // Returns the number in `column` of the line whose first word is `key`. Column 0 is the word
  // after the key. With an empty key, it is the first word of the first line.
  absl::StatusOr<int64_t> Number(const std::string& key, size_t column = 0) const;

  // Returns how many lines start with `prefix`.
  int CountKeys(const std::string& prefix) const;

 private:
  KernelFile(std::string path, std::string text) : path_(std::move(path)), text_(std::move(text)) {}

  std::string path_;
  std::string text_;
};

}  // namespace uc::metrics
