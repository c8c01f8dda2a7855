#include "machine/host/process/log_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/disk.h"
#include "base/files.h"
#include "base/status.h"

namespace uc::process {
namespace {

constexpr size_t kTailBytes = 4096;
constexpr ptrdiff_t kTailLines = 10;
constexpr size_t kSearchedBytes = 256 << 10;

std::string ReadAt(const Fd& file, uint64_t start, size_t bytes) {
  std::string text(bytes, '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), static_cast<off_t>(start));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

std::string ReadEnd(const Fd& file, size_t max_bytes) {
  const size_t size = FileSize(file);
  return ReadAt(file, size - std::min(size, max_bytes), std::min(size, max_bytes));
}

// Returns the offset of the first byte in the current file.
uint64_t OffsetOfLog(const std::string& path) {
  uint64_t offset = 0;
  return absl::SimpleAtoi(ReadFile(path + ".offset").value_or(""), &offset) ? offset : 0;
}

}  // namespace

absl::StatusOr<Fd> LogFile::OpenForAppending() const {
  Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoError(path_);
  return file;
}

absl::Status LogFile::Trim() const {
  const Fd file(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  const size_t size = FileSize(file);
  if (size <= kMaxBytes) return absl::OkStatus();
  // Readers take this lock too, so they see the log, PATH.1 and PATH.offset in agreement.
  if (flock(file.get(), LOCK_EX) != 0) return ErrnoError(path_);
  std::string end = ReadAt(file, size - kMaxBytes, kMaxBytes);
  // The writer takes no lock, so whatever it has added meanwhile is read at the last moment.
  const std::string late = ReadAt(file, size, std::max(FileSize(file), size) - size);
  // The file is emptied before the copy is written. That makes room for the copy on a full disk,
  // and loses the fewest new lines.
  if (ftruncate(file.get(), 0) != 0) return ErrnoError(path_);
  end.append(late).erase(0, late.size());
  UC_RETURN_IF_ERROR(RemoveAll(path_ + ".1"));
  UC_RETURN_IF_ERROR(WriteFileAtomically(
      path_ + ".offset", absl::StrCat(OffsetOfLog(path_) + size + late.size(), "\n")));
  return WriteFileAtomically(path_ + ".1", end);
}

absl::StatusOr<LogFile::Part> LogFile::Read(std::optional<uint64_t> offset,
                                            size_t max_bytes) const {
  const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid() && errno == ENOENT) return Part();
  if (!file.valid() || flock(file.get(), LOCK_SH) != 0) return ErrnoError(path_);
  const Fd older(open((path_ + ".1").c_str(), O_RDONLY | O_CLOEXEC));
  const uint64_t middle = OffsetOfLog(path_);
  const uint64_t first = middle - std::min<uint64_t>(middle, FileSize(older));
  const uint64_t end = middle + FileSize(file);

  uint64_t wanted = offset.value_or(end - std::min<uint64_t>(end, max_bytes));
  // An offset past the end means that someone else has emptied the log.
  if (wanted > end) wanted = middle;
  Part part = {.offset = std::max(wanted, first)};
  part.after_gap = offset ? wanted < first : part.offset > 0;
  if (part.offset < middle) {
    part.text = ReadAt(older, FileSize(older) - (middle - part.offset),
                       std::min<uint64_t>(middle - part.offset, max_bytes));
  }
  if (const uint64_t next = part.offset + part.text.size(); next >= middle) {
    part.text +=
        ReadAt(file, next - middle, std::min<uint64_t>(end - next, max_bytes - part.text.size()));
  }
  return part;
}

std::string LogFile::Tail() const {
  const std::string end = ReadEnd(Fd(open(path_.c_str(), O_RDONLY | O_CLOEXEC)), kTailBytes);
  const std::vector<absl::string_view> lines = absl::StrSplit(end, '\n', absl::SkipWhitespace());
  return absl::StrJoin(lines.end() - std::min(std::ssize(lines), kTailLines), lines.end(), "\n");
}

size_t LogFile::Size() const { return FileSize(Fd(open(path_.c_str(), O_RDONLY | O_CLOEXEC))); }

bool LogFile::ContainsSince(const std::string& text, size_t size) const {
  const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  const size_t current_size = FileSize(file);
  // A file that has shrunk was trimmed, so all of its content is new.
  const size_t gained = current_size < size ? current_size : current_size - size;
  return ReadEnd(file, std::min(gained, kSearchedBytes)).find(text) != std::string::npos;
}

}  // namespace uc::process
