// The few helpers that every user of libarchive shares. Callers include <archive.h> themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

struct archive;
struct archive_entry;

namespace uc {

inline constexpr int64_t kTarBlockBytes = 512;

struct ArchiveDeleter {
  void operator()(archive* handle) const;
  void operator()(archive_entry* entry) const;
};
using ArchivePtr = std::unique_ptr<archive, ArchiveDeleter>;
using ArchiveEntryPtr = std::unique_ptr<archive_entry, ArchiveDeleter>;

// Returns the message of the handle's last error, or an empty string.
std::string ArchiveError(archive* handle);

// Returns whether a reader that has reported ARCHIVE_EOF has seen the end-of-archive marker. On its
// own, libarchive takes a tar that is cut between two entries for a whole one.
bool SawEndMarker(archive* reader);

// A libarchive writer whose output, a GNU tar, collects in memory. The caller writes entries to
// get(), and may take the output after each call to keep that memory small. A writer that is
// destroyed before archive_write_close adds nothing more.
class MemoryTarWriter {
 public:
  enum class Compression : uint8_t { kNone, kGzip };

  // Writing fails once more than `max_bytes` wait to be taken. A gzip header holds no timestamp.
  explicit MemoryTarWriter(Compression compression = Compression::kNone,
                           size_t max_bytes = SIZE_MAX);
  MemoryTarWriter(const MemoryTarWriter&) = delete;
  MemoryTarWriter& operator=(const MemoryTarWriter&) = delete;
  ~MemoryTarWriter();

  archive* get() const { return handle_.get(); }
  // The number of bytes that wait to be taken.
  size_t size() const { return output_.size(); }
  std::string Take() { return std::exchange(output_, ""); }

 private:
  size_t max_bytes_;
  std::string output_;
  const ArchivePtr handle_;
};

}  // namespace uc
