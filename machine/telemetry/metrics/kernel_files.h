#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace uc {

// A file of /proc or /sys whose lines are words, most of them numbers.
class KernelFile {
 public:
  static absl::StatusOr<KernelFile> Read(const std::string& path);

  // One of the words after `key`, the first word of a line; with no key, a word of the first line.
  absl::StatusOr<int64_t> Number(const std::string& key, size_t column = 0) const;

  // How many lines start so.
  int CountKeys(const std::string& prefix) const;

 private:
  KernelFile(std::string path, std::string text) : path_(std::move(path)), text_(std::move(text)) {}

  std::string path_;
  std::string text_;
};

}  // namespace uc
