// The file through which ucd gives the DNS process its table. The file is a log of updates, of
// which the first applies to an empty table. The reader checks the file before each answer, so the
// writer never waits for the reader.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "base/fd.h"
#include "machine/network/dns/table.h"

namespace uc::dns {

// Appends each change to the file, and replaces the file when the changes have outgrown the table.
// Not thread-safe.
class TableWriter {
 public:
  explicit TableWriter(std::string path) : path_(std::move(path)) {}

  // Writes nothing if the file already has `table`. After an error, readers keep the old table.
  absl::Status Write(const Table& table);

 private:
  absl::Status Replace(const Table& table);

  const std::string path_;
  // The descriptor is invalid if the next write must replace the file.
  Fd file_;
  Table written_;
  size_t bytes_until_replacement_ = 0;
};

// Follows the file of a TableWriter. Thread-safe.
class TableReader {
 public:
  explicit TableReader(std::string path) : path_(std::move(path)) {}

  // Returns the table that was last written, at the same address for as long as it is unchanged. If
  // the file cannot be read, returns the table from before.
  std::shared_ptr<const Table> Latest();

 private:
  absl::Status CatchUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  absl::Mutex mutex_;
  // The file stays open so that no later file can get its inode.
  Fd file_ ABSL_GUARDED_BY(mutex_);
  ino_t inode_ ABSL_GUARDED_BY(mutex_) = 0;
  off_t offset_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<const Table> table_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Table>();
};

}  // namespace uc::dns
