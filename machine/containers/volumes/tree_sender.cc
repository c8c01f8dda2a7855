#include "machine/containers/volumes/tree_sender.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cerrno>
#include <optional>
#include <vector>

#include "absl/time/clock.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

// A ctime may count only whole seconds, and a write sets it before the data arrives.
constexpr absl::Duration kCtimeSettleTime = absl::Seconds(2);
constexpr size_t kBatchBytes = 256 << 10;
// A batch goes out at least once for this much reading, so that the sink can end the pass.
constexpr int64_t kMaxSilentBytes = 64 << 20;

// Returns lstat's result for the entry, or nothing if the entry is gone or is a socket.
absl::StatusOr<std::optional<struct stat>> StatCopiedEntry(const FolderEntry& entry) {
  struct stat info = {};
  if (fstatat(entry.parent, entry.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return std::nullopt;
    return ErrnoError(QuoteInput(entry.path));
  }
  if (S_ISSOCK(info.st_mode)) return std::nullopt;
  return info;
}

// Writes the file's dirty pages to the disk, and returns whether that worked. A write through a
// mapping sets the ctime only if its page is clean.
bool CleanPages(const Fd& file) {
  return sync_file_range(
             file.get(), 0, 0,
             SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0;
}

}  // namespace

bool HasReliableCtime(int fd, const struct stat& info) {
  struct statfs disk = {};
  if (absl::Now() - absl::TimeFromTimespec(info.st_ctim) < kCtimeSettleTime ||
      fstatfs(fd, &disk) != 0)
    return false;
  return disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
         disk.f_type == BTRFS_SUPER_MAGIC;
}

// Collects the changes of one pass, and gives them to the sink in pieces.
class TreeSender::Batch {
 public:
  Batch(const ByteSink& sink, const Cancellation& cancellation)
      : sink_(sink), cancellation_(cancellation) {}

  void Put(const std::string& path, uint64_t file_id, const v1::FileMetadata* metadata) {
    v1::TreeChange::Put& put = *changes_.add_changes()->mutable_put();
    put.set_path(path);
    put.set_file_id(file_id);
    if (metadata != nullptr) *put.mutable_metadata() = *metadata;
    bytes_ += put.ByteSizeLong();
  }

  void Write(int64_t offset, absl::string_view data, int64_t hole_bytes = 0) {
    v1::TreeChange::Write& write = *changes_.add_changes()->mutable_write();
    write.set_offset(offset);
    write.set_data(data.data(), data.size());
    write.set_hole_bytes(hole_bytes);
    bytes_ += write.ByteSizeLong();
  }

  void Remove(const std::string& path) {
    changes_.add_changes()->set_remove(path);
    bytes_ += path.size();
  }

  void CountRead(int64_t bytes) { read_bytes_ += bytes; }
  int64_t read_bytes() const { return read_bytes_; }

  absl::Status FlushIfDue() {
    if (cancellation_.cancelled()) return absl::CancelledError("cancelled");
    const bool due = bytes_ >= kBatchBytes || read_bytes_ - read_at_flush_ >= kMaxSilentBytes;
    return due ? Flush() : absl::OkStatus();
  }

  absl::Status Flush() {
    // An empty piece would end the stream.
    if (changes_.changes().empty()) changes_.add_changes();
    changes_.SerializeToString(&piece_);
    changes_.Clear();
    bytes_ = 0;
    read_at_flush_ = read_bytes_;
    return sink_(piece_);
  }

 private:
  const ByteSink& sink_;
  const Cancellation& cancellation_;
  v1::TreeChanges changes_;
  std::string piece_;
  size_t bytes_ = 0;
  int64_t read_bytes_ = 0;
  int64_t read_at_flush_ = 0;
};

absl::StatusOr<TreeSender::Pass> TreeSender::Send(const ByteSink& sink,
                                                  const Cancellation& cancellation) {
  ++pass_;
  Batch batch(sink, cancellation);
  UC_RETURN_IF_ERROR(
      WalkEntries(folder_, [&](const FolderEntry& entry) { return Visit(entry, batch); }));
  UC_RETURN_IF_ERROR(SendRemovals(batch));
  UC_RETURN_IF_ERROR(batch.Flush());
  std::erase_if(inodes_, [](const auto& inode) { return inode.second->names == 0; });
  TreeDigest digest;
  for (const auto& [path, name] : names_)
    digest.Add(path, name.file->hash, name.file->names > 1 ? name.file->id : 0);
  return Pass{digest.Finish(), batch.read_bytes()};
}

absl::StatusOr<Fd> TreeSender::Visit(const FolderEntry& entry, Batch& batch) {
  UC_RETURN_IF_ERROR(batch.FlushIfDue());
  UC_ASSIGN_OR_RETURN(const std::optional<struct stat> info, StatCopiedEntry(entry));
  if (!info) return Fd();
  const bool is_folder = S_ISDIR(info->st_mode);
  const std::shared_ptr<File> known = Find(entry.path, *info);
  if (!is_folder && known != nullptr && known->stamp == FileStamp::Of(*info) &&
      (known->stamp_trusted || known->read_in_pass == pass_)) {
    if (Bind(entry.path, known)) batch.Put(entry.path, known->id, nullptr);
    return Fd();
  }
  absl::StatusOr<OpenedEntry> opened = OpenEntry(entry, *info);
  if (absl::IsNotFound(opened.status())) return Fd();
  if (!opened.ok()) return Annotate(opened.status(), QuoteInput(entry.path));
  UC_RETURN_IF_ERROR(SendFile(entry.path, *opened, batch));
  return is_folder ? std::move(opened->fd) : Fd();
}

std::shared_ptr<TreeSender::File> TreeSender::Find(const std::string& path,
                                                   const struct stat& info) const {
  if (S_ISDIR(info.st_mode)) {
    const auto name = names_.find(path);
    return name != names_.end() && name->second.file->id == 0 ? name->second.file : nullptr;
  }
  const auto inode = inodes_.find({info.st_dev, info.st_ino});
  return inode == inodes_.end() ? nullptr : inode->second;
}

absl::Status TreeSender::SendFile(const std::string& path, const OpenedEntry& opened,
                                  Batch& batch) {
  const struct stat& info = opened.info;
  const bool regular = S_ISREG(info.st_mode);
  const ShortHash metadata = HashMetadata(opened.metadata);
  std::shared_ptr<File> file = Find(path, info);
  if (S_ISDIR(info.st_mode)) {
    if (file == nullptr) file = std::make_shared<File>();
  } else if (file == nullptr || (regular ? !file->regular : file->metadata != metadata)) {
    // A link or a device cannot be changed in place, so a changed one is a new file.
    file = std::make_shared<File>(File{.id = ++last_id_, .regular = regular});
    inodes_[{info.st_dev, info.st_ino}] = file;
  }
  bool announced = false;
  const auto announce = [&] {
    if (!std::exchange(announced, true)) batch.Put(path, file->id, &opened.metadata);
  };
  if (Bind(path, file) || file->metadata != metadata) announce();
  file->stamp = FileStamp::Of(info);
  file->read_in_pass = pass_;
  file->stamp_trusted = regular && trust_ctime_(opened.fd.get(), info);
  if (regular) {
    if (!CleanPages(opened.fd)) file->stamp_trusted = false;
    UC_RETURN_IF_ERROR(SendBlocks(opened, *file, announce, batch));
  }
  file->metadata = metadata;
  file->hash = HashFile(metadata, file->blocks);
  return absl::OkStatus();
}

absl::Status TreeSender::SendBlocks(const OpenedEntry& opened, File& file,
                                    const std::function<void()>& announce, Batch& batch) {
  const int64_t size = opened.metadata.size();
  const auto clear_block = [&](int64_t index) {
    const int64_t start = index * kCopyBlockBytes;
    announce();
    batch.Write(start, "", std::min(kCopyBlockBytes, size - start));
  };
  BlockHashes blocks;
  const auto send_block = [&](const FileBlock& block) {
    blocks.emplace_hint(blocks.end(), block.index, block.hash);
    batch.CountRead(std::ssize(block.bytes));
    const auto old = file.blocks.find(block.index);
    if (old != file.blocks.end() && old->second == block.hash) return batch.FlushIfDue();
    announce();
    const bool has_holes = block.ranges[0].end - block.ranges[0].start < std::ssize(block.bytes);
    if (has_holes && old != file.blocks.end()) clear_block(block.index);
    for (const auto& [start, end] : block.ranges)
      batch.Write(start, block.bytes.substr(start % kCopyBlockBytes, end - start));
    return batch.FlushIfDue();
  };
  UC_RETURN_IF_ERROR(ReadBlocks(opened.fd, size, DataRanges(opened.fd, size), send_block));
  for (const auto& [index, hash] : file.blocks) {
    if (index * kCopyBlockBytes < size && !blocks.contains(index)) clear_block(index);
    UC_RETURN_IF_ERROR(batch.FlushIfDue());
  }
  file.blocks = std::move(blocks);
  return absl::OkStatus();
}

bool TreeSender::Bind(const std::string& path, const std::shared_ptr<File>& file) {
  if (const auto name = names_.find(path); name != names_.end()) {
    name->second.seen_in_pass = pass_;
    if (name->second.file == file) return false;
    Unbind(path);
  }
  names_[path] = {file, pass_};
  ++file->names;
  return true;
}

void TreeSender::Unbind(const std::string& path) {
  const auto forget = [&](auto name) {
    --name->second.file->names;
    return names_.erase(name);
  };
  const std::string prefix = path + "/";
  for (auto name = names_.lower_bound(prefix);
       name != names_.end() && name->first.starts_with(prefix);) {
    name = forget(name);
  }
  forget(names_.find(path));
}

// The removals come last, so that the copy still has a renamed file when its new name arrives.
absl::Status TreeSender::SendRemovals(Batch& batch) {
  for (auto name = names_.begin(); name != names_.end();) {
    if (name->second.seen_in_pass == pass_) {
      ++name;
      continue;
    }
    const std::string path = name->first;
    batch.Remove(path);
    Unbind(path);
    name = names_.upper_bound(path);
    UC_RETURN_IF_ERROR(batch.FlushIfDue());
  }
  return absl::OkStatus();
}

absl::Status TreeSender::CheckUnchanged() const {
  size_t seen = 0;
  UC_RETURN_IF_ERROR(WalkEntries(folder_, [&](const FolderEntry& entry) -> absl::StatusOr<Fd> {
    UC_ASSIGN_OR_RETURN(const std::optional<struct stat> info, StatCopiedEntry(entry));
    if (!info) return Fd();
    const auto name = names_.find(entry.path);
    if (name == names_.end() || name->second.file->stamp != FileStamp::Of(*info))
      return absl::DataLossError(QuoteInput(entry.path) + " has changed");
    ++seen;
    return S_ISDIR(info->st_mode) ? entry.Open() : Fd();
  }));
  return seen == names_.size() ? absl::OkStatus() : absl::DataLossError("a file has been removed");
}

}  // namespace uc::volumes
