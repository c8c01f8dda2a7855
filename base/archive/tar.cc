#include "base/archive/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/status.h"

namespace uc {
namespace {

constexpr uint64_t kPieceBytes = 256 << 10;
// A longer name would take further blocks, which TarStream::size does not count.
constexpr size_t kMaxNameBytes = 100;

absl::Status DamagedArchiveError() {
  return absl::DataLossError("the image's archive is damaged or cut short");
}

std::string NormalizeTarPath(const std::filesystem::path& path) { return path.lexically_normal(); }

}  // namespace

absl::StatusOr<Fd> OpenUnnamedFile(const std::string& folder) {
  std::string path = folder + "/uc-image-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) return ErrnoError("making a file in " + folder);
  return file;
}

absl::StatusOr<std::string> ReadExtent(const Fd& file, Extent extent) {
  std::string bytes(extent.size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(file.get(), &bytes[done], bytes.size() - done,
                                static_cast<off_t>(extent.offset + done));
    if (count < 0) return ErrnoError("reading an archive");
    if (count == 0) return DamagedArchiveError();
    done += count;
  }
  return bytes;
}

absl::StatusOr<std::map<std::string, Extent>> IndexTar(const Fd& tar) {
  if (lseek(tar.get(), 0, SEEK_SET) != 0) return ErrnoError("reading the image's archive");
  const ArchivePtr reader(archive_read_new());
  archive_read_support_format_tar(reader.get());
  // libarchive seeks past the entries' content, so only the headers are read.
  if (archive_read_open_fd(reader.get(), tar.get(), kTarBlockBytes) != ARCHIVE_OK)
    return DamagedArchiveError();
  std::map<std::string, Extent> files;
  std::map<std::string, std::string> links;
  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) ||
        archive_entry_pathname(entry) == nullptr)
      return DamagedArchiveError();
    const std::filesystem::path name = NormalizeTarPath(archive_entry_pathname(entry));
    if (const char* original = archive_entry_hardlink(entry)) {
      links[name] = NormalizeTarPath(original);
    } else if (const char* target = archive_entry_symlink(entry)) {
      links[name] = NormalizeTarPath(name.parent_path() / target);
    } else if (archive_entry_filetype(entry) == AE_IFREG &&
               archive_entry_sparse_count(entry) == 0) {
      files[name] = {.offset = static_cast<uint64_t>(archive_filter_bytes(reader.get(), 0)),
                     .size = static_cast<uint64_t>(archive_entry_size(entry))};
    }
  }
  if (!SawEndMarker(reader.get())) return DamagedArchiveError();
  for (const auto& [name, target] : links) {
    if (files.contains(target)) files[name] = files.at(target);
  }
  return files;
}

void TarStream::Add(const std::string& name, std::string content) {
  const Extent extent = {.size = content.size()};
  Enqueue({.name = name, .text = std::move(content), .extent = extent});
}

void TarStream::Add(const std::string& name, std::shared_ptr<const Fd> file, Extent extent) {
  Enqueue({.name = name, .file = std::move(file), .extent = extent});
}

void TarStream::AddSymlink(const std::string& name, std::string target) {
  Enqueue({.name = name, .target = std::move(target)});
}

void TarStream::Enqueue(Entry entry) {
  UC_CHECK(entry.name.size() <= kMaxNameBytes && entry.target.size() <= kMaxNameBytes);
  const uint64_t content_blocks = (entry.extent.size + kTarBlockBytes - 1) / kTarBlockBytes;
  size_ += (1 + content_blocks) * kTarBlockBytes;
  entries_.push_back(std::move(entry));
}

void TarStream::End() {
  marker_is_due_ = true;
  size_ += 2 * kTarBlockBytes;
}

absl::StatusOr<std::string> TarStream::Next() {
  if (!entries_.empty()) {
    UC_RETURN_IF_ERROR(WritePiece());
  } else if (std::exchange(marker_is_due_, false)) {
    UC_RETURN_IF_ERROR(Check(archive_write_close(writer_->get())));
  }
  return writer_->Take();
}

absl::Status TarStream::WritePiece() {
  Entry& entry = entries_.front();
  Extent& rest = entry.extent;
  if (!std::exchange(entry.has_header, true)) {
    const ArchiveEntryPtr header(archive_entry_new());
    archive_entry_copy_pathname(header.get(), entry.name.c_str());
    archive_entry_set_mode(header.get(), (entry.target.empty() ? AE_IFREG : AE_IFLNK) | 0644);
    if (!entry.target.empty()) archive_entry_copy_symlink(header.get(), entry.target.c_str());
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(rest.size));
    UC_RETURN_IF_ERROR(Check(archive_write_header(writer_->get(), header.get())));
  }
  const Extent next = {rest.offset, std::min(rest.size, kPieceBytes)};
  UC_ASSIGN_OR_RETURN(const std::string piece, entry.file == nullptr
                                                   ? entry.text.substr(next.offset, next.size)
                                                   : ReadExtent(*entry.file, next));
  UC_RETURN_IF_ERROR(Check(archive_write_data(writer_->get(), piece.data(), piece.size())));
  rest = {rest.offset + next.size, rest.size - next.size};
  if (rest.size > 0) return absl::OkStatus();
  entries_.pop_front();
  return Check(archive_write_finish_entry(writer_->get()));
}

absl::Status TarStream::Check(int64_t result) const {
  if (result >= ARCHIVE_OK) return absl::OkStatus();
  return absl::InternalError("writing the image's archive: " + ArchiveError(writer_->get()));
}

}  // namespace uc
