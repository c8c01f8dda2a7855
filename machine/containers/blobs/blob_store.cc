#include "machine/containers/blobs/blob_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/archive/tar.h"
#include "base/crypto.h"
#include "base/disk.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "base/sha256.h"
#include "base/status.h"

namespace uc::blobs {
namespace {

constexpr uint64_t kChunkBytes = 256 << 10;
constexpr char kPartialSuffix[] = ".partial";

// Returns how much longer a chunk is once it is sealed.
uint64_t SealOverhead() {
  static const uint64_t overhead = Seal(std::string(kSealKeyBytes, '\0'), "", "").size();
  return overhead;
}

uint64_t SealedSize(uint64_t bytes) {
  return bytes + (bytes + kChunkBytes - 1) / kChunkBytes * SealOverhead();
}

// A chunk can be unsealed only at its own place in its own blob.
std::string ChunkContext(const std::string& digest, uint64_t index) {
  return absl::StrCat(digest, "/", index);
}

std::vector<std::string> FilesIn(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  using Iterator = std::filesystem::directory_iterator;
  for (Iterator file(folder, error); !error && file != Iterator(); file.increment(error))
    paths.push_back(file->path());
  return paths;
}

// Reads the file of one blob, and keeps the last chunk for the next read.
class ChunkReader {
 public:
  ChunkReader(Fd file, std::string path, std::string key, std::string digest)
      : file_(std::move(file)),
        file_size_(FileSize(file_)),
        path_(std::move(path)),
        key_(std::move(key)),
        digest_(std::move(digest)) {}

  absl::StatusOr<std::string> Read(uint64_t offset, uint64_t max_bytes) {
    if (index_ != offset / kChunkBytes) UC_RETURN_IF_ERROR(Load(offset / kChunkBytes));
    return chunk_.substr(std::min<uint64_t>(offset % kChunkBytes, chunk_.size()), max_bytes);
  }

 private:
  absl::Status Load(uint64_t index) {
    const uint64_t stride = kChunkBytes + SealOverhead();
    absl::StatusOr<std::string> chunk = std::string();
    if (index < (file_size_ + stride - 1) / stride) {
      chunk = ReadExtent(file_, {index * stride, std::min(stride, file_size_ - index * stride)});
      if (chunk.ok()) chunk = Unseal(key_, ChunkContext(digest_, index), *chunk);
    }
    if (!chunk.ok()) {
      LogIfError("removing a damaged blob", RemoveAll(path_));
      return absl::DataLossError(path_ + " was damaged, and has been removed; try again");
    }
    chunk_ = *std::move(chunk);
    index_ = index;
    return absl::OkStatus();
  }

  const Fd file_;
  const uint64_t file_size_;
  const std::string path_;
  const std::string key_;
  const std::string digest_;
  std::optional<uint64_t> index_;
  std::string chunk_;
};

}  // namespace

BlobStore::BlobStore(std::string folder, const std::string& store_key)
    : folder_(std::move(folder)),
      name_key_(HmacSha256Hex(store_key, "blob names")),
      seal_key_(absl::HexStringToBytes(HmacSha256Hex(store_key, "blob content"))) {
  LogIfError("making the folder for blobs", MakeFolders(folder_));
  for (const std::string& path : FilesIn(folder_)) {
    if (path.ends_with(kPartialSuffix)) LogIfError("removing a partial blob", RemoveAll(path));
  }
}

bool BlobStore::empty() const { return FilesIn(folder_).empty(); }

bool BlobStore::Keep(const v1::Blob& blob) {
  const std::string path = PathOf(blob.digest());
  const absl::MutexLock lock(&prune_mutex_);
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || std::cmp_not_equal(info.st_size, SealedSize(blob.bytes())))
    return false;
  if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0)
    LogIfError("keeping a blob", ErrnoError(path));
  return true;
}

absl::Status BlobStore::Put(const v1::Blob& blob, const volumes::ByteSource& source) {
  UC_RETURN_IF_ERROR(MakeFolders(folder_));
  const std::string partial = absl::StrCat(folder_, "/", RandomId(), kPartialSuffix);
  absl::Status status = WriteSealed(blob, source, partial);
  if (status.ok()) status = volumes::RenameTree(partial, PathOf(blob.digest()));
  if (!status.ok()) LogIfError("removing a partial blob", RemoveAll(partial));
  return status;
}

absl::Status BlobStore::WriteSealed(const v1::Blob& blob, const volumes::ByteSource& source,
                                    const std::string& path) const {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return ErrnoError(path);
  Sha256 hash;
  int64_t received = 0;
  uint64_t index = 0;
  std::string unwritten;
  for (bool ended = false; !ended && received <= blob.bytes();) {
    UC_ASSIGN_OR_RETURN(const std::string piece, source());
    ended = piece.empty();
    received += std::ssize(piece);
    hash.Add(piece);
    unwritten += piece;
    while (unwritten.size() >= (ended ? 1 : kChunkBytes)) {
      const std::string sealed = Seal(seal_key_, ChunkContext(blob.digest(), index++),
                                      absl::string_view(unwritten).substr(0, kChunkBytes));
      UC_RETURN_IF_ERROR(Annotate(WriteAll(file.get(), sealed), folder_));
      unwritten.erase(0, kChunkBytes);
    }
  }
  if (received != blob.bytes() || hash.Finish() != blob.digest())
    return absl::DataLossError("the bytes that arrived do not have the blob's size and digest");
  return fsync(file.get()) == 0 ? absl::OkStatus() : ErrnoError(path);
}

absl::StatusOr<volumes::BlobReader> BlobStore::Open(const std::string& digest) const {
  const std::string path = PathOf(digest);
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return ErrnoError(path);
  const auto reader = std::make_shared<ChunkReader>(std::move(file), path, seal_key_, digest);
  return volumes::BlobReader(std::bind_front(&ChunkReader::Read, reader));
}

absl::Status BlobStore::Prune(absl::Time now) {
  absl::Status status;
  for (const std::string& path : FilesIn(folder_)) {
    const absl::MutexLock lock(&prune_mutex_);
    struct stat info = {};
    if (stat(path.c_str(), &info) == 0 && absl::FromTimeT(info.st_mtime) + kBlobGracePeriod < now)
      status.Update(RemoveAll(path));
  }
  return status;
}

std::string BlobStore::PathOf(const std::string& digest) const {
  return absl::StrCat(folder_, "/", HmacSha256Hex(name_key_, digest));
}

}  // namespace uc::blobs
