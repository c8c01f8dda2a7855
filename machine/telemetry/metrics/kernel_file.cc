#include "machine/telemetry/metrics/kernel_file.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::metrics {

absl::StatusOr<KernelFile> KernelFile::Read(const std::string& path) {
  UC_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  return KernelFile(path, std::move(text));
}

absl::StatusOr<int64_t> KernelFile::Number(const std::string& key, size_t column) const {
  if (!key.empty()) ++column;
  for (const absl::string_view line : absl::StrSplit(text_, '\n')) {
    if (!absl::StartsWith(line, key)) continue;
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (!key.empty() && words.front() != key) continue;
    int64_t number = 0;
    if (column < words.size() && absl::SimpleAtoi(words[column], &number)) return number;
    break;
  }
  return absl::InternalError(
      absl::StrCat(path_, " has no number", key.empty() ? "" : " for ", key));
}

int KernelFile::CountKeys(const std::string& prefix) const {
  int count = 0;
  for (const absl::string_view line : absl::StrSplit(text_, '\n'))
    count += absl::StartsWith(line, prefix) ? 1 : 0;
  return count;
}

}  // namespace uc::metrics
