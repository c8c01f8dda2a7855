#include "machine/process/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr size_t kTailBytes = 4096;
constexpr ptrdiff_t kTailLines = 10;
constexpr size_t kSearchedBytes = 256 << 10;

size_t SizeOf(const Fd& file) {
  struct stat info = {};
  return fstat(file.get(), &info) == 0 ? info.st_size : 0;
}

std::string ReadEnd(const Fd& file, size_t max_bytes) {
  const size_t size = SizeOf(file);
  std::string end(std::min(size, max_bytes), '\0');
  const ssize_t count =
      pread(file.get(), end.data(), end.size(), static_cast<off_t>(size - end.size()));
  end.resize(std::max<ssize_t>(count, 0));
  return end;
}

}  // namespace

absl::StatusOr<Fd> LogFile::OpenForAppending() const {
  Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoError(path_);
  return file;
}

absl::Status LogFile::Trim() const {
  const Fd file(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  if (SizeOf(file) <= kMaxBytes) return absl::OkStatus();
  const std::string end = ReadEnd(file, kMaxBytes);
  // Emptied first: that makes room for the copy on a full disk, and loses the fewest new lines.
  if (ftruncate(file.get(), 0) != 0) return ErrnoError(path_);
  return WriteFileAtomically(path_ + ".1", end);
}

std::string LogFile::Tail() const {
  const std::string end = ReadEnd(Fd(open(path_.c_str(), O_RDONLY | O_CLOEXEC)), kTailBytes);
  const std::vector<absl::string_view> lines = absl::StrSplit(end, '\n', absl::SkipWhitespace());
  return absl::StrJoin(lines.end() - std::min(std::ssize(lines), kTailLines), lines.end(), "\n");
}

size_t LogFile::Size() const { return SizeOf(Fd(open(path_.c_str(), O_RDONLY | O_CLOEXEC))); }

bool LogFile::HasGained(const std::string& words, size_t size) const {
  const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  const size_t now = SizeOf(file);
  // If it is smaller, it has been trimmed, and all of it is new.
  const size_t gained = now < size ? now : now - size;
  return ReadEnd(file, std::min(gained, kSearchedBytes)).find(words) != std::string::npos;
}

}  // namespace uc
