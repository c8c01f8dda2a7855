#include "machine/operations/backups/changed_files.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include <array>
#include <memory>

#include "absl/time/clock.h"
#include "base/fd.h"

namespace uc::backups {
namespace {

// The clock that stamps files is at most this far behind.
constexpr absl::Duration kFileClockTick = absl::Milliseconds(12);

Fd OpenToMark(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

ChangedFiles ChangedFiles::Find(const std::vector<std::string>& folders, absl::Time since) {
  ChangedFiles found;
  for (std::string folder : folders) {
    const std::array<char*, 2> roots = {folder.data(), nullptr};
    const std::unique_ptr<FTS, int (*)(FTS*)> walk(
        fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr), fts_close);
    while (const FTSENT* entry = walk == nullptr ? nullptr : fts_read(walk.get())) {
      if (entry->fts_info != FTS_F) continue;
      found.total_bytes += entry->fts_statp->st_size;
      if (absl::TimeFromTimespec(entry->fts_statp->st_ctim) < since) continue;
      found.changed_bytes += entry->fts_statp->st_size;
      found.paths.emplace_back(entry->fts_path);
    }
  }
  return found;
}

absl::Time ChangedFiles::Mark() const {
  for (const std::string& path : paths) {
    const Fd file = OpenToMark(path);
    struct stat info = {};
    if (fstat(file.get(), &info) != 0) continue;
    const std::array<timespec, 2> times = {info.st_atim, {.tv_nsec = UTIME_OMIT}};
    futimens(file.get(), times.data());
  }
  const absl::Time marked = absl::Now();
  absl::SleepFor(kFileClockTick);
  // The pages are made clean last, so that the next write to any of them has a later time.
  for (const std::string& path : paths) {
    const Fd file = OpenToMark(path);
    sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
  }
  return marked;
}

}  // namespace uc::backups
