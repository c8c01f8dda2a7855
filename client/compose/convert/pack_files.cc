#include "client/compose/convert/pack_files.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/archive/libarchive.h"
#include "base/archive/listing.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/sha256.h"
#include "base/status.h"
#include "proto/project_files.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

namespace fs = std::filesystem;

// A machine holds an inline archive's whole content in memory while it merges edits.
constexpr size_t kMaxInlineEntries = 20'000;
constexpr int64_t kMaxInlineContentBytes = 64 << 20;
// Leaves room for the rest of a deployment.
constexpr size_t kMaxInlineArchiveBytes = kMaxDeploymentBytes - (128 << 10);
constexpr size_t kPackPieceBytes = 256 << 10;

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      "larger than the limit of 1 GiB and 300,000 files and folders");
}

struct Entry {
  // The path below the top, which is itself "." or, if it is a file, "file".
  std::string name;
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  int64_t size = 0;
};

// Adds `path` and everything below it to `entries`, sorted by name.
absl::Status ListTree(const std::string& path, const std::string& name,
                      std::deque<Entry>& entries) {
  const bool is_top = entries.empty();
  struct stat info = {};
  if ((is_top ? stat : lstat)(path.c_str(), &info) != 0) return ErrnoError(path);
  const mode_t mode = info.st_mode;
  if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) {
    return is_top ? absl::InvalidArgumentError(path + ": neither a file nor a folder")
                  : absl::OkStatus();
  }
  entries.push_back(
      {is_top && S_ISREG(mode) ? "file" : name, mode, info.st_uid, info.st_gid, info.st_size});
  if (!S_ISDIR(mode)) return absl::OkStatus();
  std::vector<std::string> children;
  std::error_code error;
  for (fs::directory_iterator child(path, error); !error && child != fs::directory_iterator();
       child.increment(error)) {
    children.push_back(child->path().filename());
    if (std::ssize(entries) + std::ssize(children) > kMaxLocalPathEntries) return TooLarge();
  }
  if (error) return absl::ErrnoToStatus(error.value(), path);
  std::sort(children.begin(), children.end());
  for (const std::string& child : children) {
    UC_RETURN_IF_ERROR(ListTree(absl::StrCat(path, "/", child),
                                is_top ? child : absl::StrCat(name, "/", child), entries));
  }
  return absl::OkStatus();
}

void NormalizeOwnerAndMode(ListedEntry& entry) {
  if ((entry.mode & S_IROTH) == 0) return;
  const bool runs = S_ISDIR(entry.mode) || (entry.mode & S_IXUSR) != 0;
  entry.mode = (entry.mode & S_IFMT) | (runs ? 0755 : 0644);
  entry.uid = 0;
  entry.gid = 0;
}

// Measures and hashes a blob, and passes it on to a sink in large pieces.
class BlobWriter {
 public:
  explicit BlobWriter(const PackOptions::Sink& sink) : sink_(sink) {}

  int64_t size() const { return size_; }

  absl::Status Add(const std::string& bytes) {
    size_ += std::ssize(bytes);
    buffer_ += bytes;
    return buffer_.size() < kPackPieceBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Finish(v1::Blob& blob) {
    UC_RETURN_IF_ERROR(Flush());
    blob.set_digest(hash_.Finish());
    blob.set_bytes(size_);
    return absl::OkStatus();
  }

 private:
  absl::Status Flush() {
    hash_.Add(buffer_);
    absl::Status status = sink_ ? sink_(buffer_) : absl::OkStatus();
    buffer_.clear();
    return status;
  }

  const PackOptions::Sink& sink_;
  Sha256 hash_;
  std::string buffer_;
  int64_t size_ = 0;
};

// Carries out one call of PackFiles. Each entry goes to the archive, the listing, the digest and,
// for as long as it fits, the inline archive.
class Packer {
 public:
  Packer(const PackOptions& options, bool try_inline)
      : for_volume_(options.for_volume), archive_(options.archive), listing_(options.listing) {
    if (try_inline) gzipped_.emplace(MemoryTarWriter::Compression::kGzip, kMaxInlineArchiveBytes);
  }

  absl::Status Add(const std::string& path, const Entry& found) {
    ListedEntry entry = {
        .name = found.name, .mode = found.mode, .uid = found.uid, .gid = found.gid};
    if (!for_volume_) NormalizeOwnerAndMode(entry);
    if (S_ISREG(entry.mode)) {
      UC_RETURN_IF_ERROR(AddFile(path, entry));
    } else {
      std::error_code error;
      if (S_ISLNK(entry.mode)) entry.link_target = fs::read_symlink(path, error);
      if (error) return absl::ErrnoToStatus(error.value(), path);
      entry.hash = Sha256Hex(entry.link_target);
      UC_RETURN_IF_ERROR(WriteHeader(entry));
    }
    digest_.Add(absl::StrCat(Sha256Hex(entry.name), entry.hash, entry.mode & S_IFMT));
    if (for_volume_) return listing_.Add(FormatListedEntry(entry));
    digest_.Add(absl::StrCat(" ", entry.mode, " ", entry.uid, " ", entry.gid, "\n"));
    return absl::OkStatus();
  }

  absl::StatusOr<PackedFiles> Finish() {
    UC_RETURN_IF_ERROR(Write([](archive* tar) { return archive_write_close(tar) == ARCHIVE_OK; }));
    PackedFiles packed = {.inline_archive = gzipped_ ? gzipped_->Take() : ""};
    packed.as_blobs.set_digest(digest_.Finish());
    UC_RETURN_IF_ERROR(archive_.Finish(*packed.as_blobs.mutable_archive_blob()));
    if (for_volume_) UC_RETURN_IF_ERROR(listing_.Finish(*packed.as_blobs.mutable_listing_blob()));
    return packed;
  }

 private:
  // Applies `write`, which returns whether it has succeeded, to each of the archives.
  template <typename Function>
  absl::Status Write(const Function& write) {
    if (gzipped_ && !write(gzipped_->get())) gzipped_.reset();
    if (!write(plain_.get())) return absl::InternalError(ArchiveError(plain_.get()));
    return archive_.Add(plain_.Take());
  }

  // Writes the entry's header, with no timestamp and no user name.
  absl::Status WriteHeader(const ListedEntry& entry) {
    const ArchiveEntryPtr header(archive_entry_new());
    archive_entry_copy_pathname(header.get(), entry.name.c_str());
    archive_entry_set_mode(header.get(), entry.mode);
    archive_entry_set_uid(header.get(), entry.uid);
    archive_entry_set_gid(header.get(), entry.gid);
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(entry.size));
    if (S_ISLNK(entry.mode)) archive_entry_copy_symlink(header.get(), entry.link_target.c_str());
    return Write(
        [&](archive* tar) { return archive_write_header(tar, header.get()) >= ARCHIVE_WARN; });
  }

  // Writes a file, and sets the entry's size, offset and hash.
  absl::Status AddFile(const std::string& path, ListedEntry& entry) {
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat info = {};
    if (!file.valid() || fstat(file.get(), &info) != 0) return ErrnoError(path);
    content_bytes_ += info.st_size;
    if (content_bytes_ > kMaxLocalPathBytes) return TooLarge();
    entry.size = info.st_size;
    UC_RETURN_IF_ERROR(WriteHeader(entry));
    entry.offset = archive_.size();
    Sha256 hash;
    for (uint64_t left = entry.size; left > 0;) {
      const ssize_t count =
          read(file.get(), piece_.data(), std::min<uint64_t>(left, piece_.size()));
      if (count < 0) return ErrnoError(path);
      if (count == 0)
        return absl::FailedPreconditionError(path + " changed while it was being read");
      hash.Add({piece_.data(), static_cast<size_t>(count)});
      UC_RETURN_IF_ERROR(
          Write([&](archive* tar) { return archive_write_data(tar, piece_.data(), count) >= 0; }));
      left -= count;
    }
    entry.hash = hash.Finish();
    return absl::OkStatus();
  }

  const bool for_volume_;
  MemoryTarWriter plain_;
  std::optional<MemoryTarWriter> gzipped_;
  BlobWriter archive_;
  BlobWriter listing_;
  Sha256 digest_;
  int64_t content_bytes_ = 0;
  std::string piece_ = std::string(kPackPieceBytes, '\0');
};

}  // namespace

absl::StatusOr<PackedFiles> PackFiles(const std::string& path, const PackOptions& options) {
  std::deque<Entry> entries;
  UC_RETURN_IF_ERROR(ListTree(path, ".", entries));
  int64_t total = 0;
  for (const Entry& entry : entries) total += S_ISREG(entry.mode) ? entry.size : 0;
  if (total > kMaxLocalPathBytes || std::ssize(entries) > kMaxLocalPathEntries) return TooLarge();

  Packer packer(options, options.try_inline && total <= kMaxInlineContentBytes &&
                             entries.size() <= kMaxInlineEntries);
  for (const Entry& entry : entries) {
    const bool is_top = &entry == &entries.front();
    UC_RETURN_IF_ERROR(packer.Add(is_top ? path : absl::StrCat(path, "/", entry.name), entry));
  }
  UC_ASSIGN_OR_RETURN(PackedFiles packed, packer.Finish());
  packed.as_blobs.set_single_file(S_ISREG(entries.front().mode));
  packed.as_blobs.set_entries(entries.size());
  return packed;
}

absl::StatusOr<v1::ProjectFiles> PackEmptyFolder() {
  const PackOptions options;
  Packer packer(options, /*try_inline=*/true);
  UC_RETURN_IF_ERROR(packer.Add("", {.name = ".", .mode = S_IFDIR | 0755}));
  UC_ASSIGN_OR_RETURN(PackedFiles packed, packer.Finish());
  v1::ProjectFiles files;
  files.set_digest(packed.as_blobs.digest());
  files.set_archive(std::move(packed.inline_archive));
  return files;
}

v1::ProjectFiles OutlineFiles(const std::string& path) {
  std::deque<Entry> entries;
  ListTree(path, ".", entries).IgnoreError();
  Sha256 digest;
  for (const Entry& entry : entries)
    digest.Add(absl::StrCat(entry.name, " ", S_ISDIR(entry.mode) ? 0 : entry.size, "\n"));
  v1::ProjectFiles files;
  files.set_single_file(!entries.empty() && S_ISREG(entries.front().mode));
  files.set_digest(digest.Finish());
  return files;
}

}  // namespace uc::compose
