#include "machine/containers/streams/spooled_tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/archive/libarchive.h"
#include "base/bytes.h"
#include "base/disk.h"
#include "base/status.h"

namespace uc::streams {
namespace {

constexpr size_t kSpoolPieceBytes = 256 << 10;

// Returns the free space in the folder, or no limit if that cannot be measured.
int64_t FreeBytesIn(const std::string& folder) {
  const std::optional<DiskUsage> disk = MeasureDisk(folder);
  return disk ? disk->free_bytes : INT64_MAX;
}

absl::Status NoRoomForCopy(const std::string& folder, int64_t free_bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("not enough disk space: the container's machine has ", FormatBytes(free_bytes),
                   " free in ", folder, ", and a copy needs twice its size. Nothing was changed"));
}

// Reads the whole tar, and checks that its content would fit into `folder`.
absl::Status CheckSpooledTar(const Fd& file, const std::string& folder) {
  const ArchivePtr tar(archive_read_new());
  archive_read_support_filter_gzip(tar.get());
  archive_read_support_filter_bzip2(tar.get());
  archive_read_support_filter_xz(tar.get());
  archive_read_support_filter_zstd(tar.get());
  archive_read_support_format_tar(tar.get());
  archive_read_support_format_empty(tar.get());
  const int64_t free_bytes = FreeBytesIn(folder);
  int64_t left = free_bytes;
  lseek(file.get(), 0, SEEK_SET);
  int result = archive_read_open_fd(tar.get(), file.get(), kSpoolPieceBytes);
  const auto goes_on = [&] { return result == ARCHIVE_OK || result == ARCHIVE_WARN; };
  for (archive_entry* entry = nullptr; goes_on();) {
    result = archive_read_next_header(tar.get(), &entry);
    if (result == ARCHIVE_EOF) return absl::OkStatus();
    if (!goes_on()) break;
    // A sparse file counts in full, because Docker writes out its holes.
    left -= archive_entry_size(entry);
    if (left < 0) return NoRoomForCopy(folder, free_bytes);
    const void* data = nullptr;
    size_t count = 0;
    la_int64_t offset = 0;
    while (goes_on()) result = archive_read_data_block(tar.get(), &data, &count, &offset);
    if (result == ARCHIVE_EOF) result = ARCHIVE_OK;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the tar is damaged or cut short, so nothing was changed: ", ArchiveError(tar.get())));
}

}  // namespace

absl::StatusOr<SpooledTar> SpooledTar::Receive(const docker::Engine::ByteSource& source,
                                               const Folders& folders) {
  std::string path = folders.spool + "/copy-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) return ErrnoError(path);
  const int64_t free_bytes = FreeBytesIn(folders.spool);
  for (int64_t left = free_bytes / 2;;) {
    UC_ASSIGN_OR_RETURN(const std::string piece, source());
    if (piece.empty()) break;
    left -= std::ssize(piece);
    if (left < 0) return NoRoomForCopy(folders.spool, free_bytes);
    UC_RETURN_IF_ERROR(Annotate(WriteAll(file.get(), piece), folders.spool));
  }
  UC_RETURN_IF_ERROR(CheckSpooledTar(file, folders.engine));
  return SpooledTar(std::move(file));
}

absl::StatusOr<std::string> SpooledTar::Next() {
  std::string piece(kSpoolPieceBytes, '\0');
  const ssize_t count = pread(file_.get(), piece.data(), piece.size(), offset_);
  if (count < 0) return ErrnoError("reading the copy");
  offset_ += count;
  piece.resize(count);
  return piece;
}

}  // namespace uc::streams
