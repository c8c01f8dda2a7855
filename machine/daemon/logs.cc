#include "machine/daemon/logs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fd.h"
#include "base/status.h"
#include "proto/text.h"

namespace uc {
namespace {

constexpr uint64_t kMaxBytes = 1 << 20;

// Where the last `lines` lines of `text` begin.
size_t StartOfTail(const std::string& text, uint32_t lines) {
  size_t start = text.size();
  for (; lines > 0 && start > 0; --lines) start = start < 2 ? 0 : text.rfind('\n', start - 2) + 1;
  return start;
}

}  // namespace

absl::StatusOr<v1::ReadLogResponse> ReadLog(const Folders& folders,
                                            const v1::ReadLogRequest& request) {
  const std::set<std::string> programs = {"caddy", "etcd", "ucd", "wireguard-go"};
  if (!programs.contains(request.program())) {
    return absl::InvalidArgumentError(
        absl::StrCat("the programs with a log are ", absl::StrJoin(programs, ", ")));
  }
  const std::string path = absl::StrCat(folders.log, "/", request.program(), ".log");
  v1::ReadLogResponse response;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid() && errno == ENOENT) return response;
  const off_t end = file.valid() ? lseek(file.get(), 0, SEEK_END) : -1;
  if (end < 0) return ErrnoError(path);

  const auto size = static_cast<uint64_t>(end);
  // An offset past the end means that the log has been emptied since.
  uint64_t start = request.offset() <= size ? request.offset() : 0;
  if (!request.has_offset()) start = size - std::min(size, kMaxBytes);
  std::string text(std::min(size - start, kMaxBytes), '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), static_cast<off_t>(start));
  if (count < 0) return ErrnoError(path);
  text.resize(count);
  // One line that fills the whole limit is sent in parts.
  if (const size_t whole = text.rfind('\n') + 1; whole > 0 || text.size() < kMaxBytes)
    text.resize(whole);
  response.set_offset(start + text.size());
  // The limit may have cut the first line.
  if (!request.has_offset() && start > 0) text.erase(0, text.find('\n') + 1);
  response.set_text(
      ValidUtf8(request.has_offset() ? text : text.substr(StartOfTail(text, request.tail()))));
  return response;
}

}  // namespace uc
