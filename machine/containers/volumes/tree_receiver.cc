#include "machine/containers/volumes/tree_receiver.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

absl::Status MalformedChangeError() {
  return absl::InvalidArgumentError("the source sent a change that does not fit the copy");
}

// Returns the path of the folder that holds `path`. The top folder is its own parent.
std::string ParentPath(const std::string& path) { return path.substr(0, path.rfind('/')); }

absl::Status CreateEntry(const std::string& path, const v1::FileMetadata& metadata) {
  const mode_t type = metadata.mode() & S_IFMT;
  int result = 0;
  if (type == S_IFDIR) {
    result = mkdir(path.c_str(), 0700);
  } else if (type == S_IFLNK) {
    result = symlink(metadata.link_target().c_str(), path.c_str());
  } else {
    result = mknod(path.c_str(), type | 0600, metadata.device());
  }
  return result == 0 ? absl::OkStatus() : ErrnoError("creating it");
}

absl::Status WriteAt(const Fd& file, int64_t offset, absl::string_view data) {
  while (!data.empty()) {
    const ssize_t count = pwrite(file.get(), data.data(), data.size(), offset);
    if (count < 0) return ErrnoError("write");
    data.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status PunchHole(const Fd& file, int64_t offset, int64_t bytes) {
  if (fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes) == 0)
    return absl::OkStatus();
  if (errno != ENOTSUP) return ErrnoError("making a hole");
  return WriteAt(file, offset, std::string(bytes, '\0'));
}

// Adds the path to an error. It is never NotFound, which would mean that the volume is missing.
absl::Status NamePath(const absl::Status& status, const std::string& path) {
  if (status.ok()) return status;
  return {absl::IsNotFound(status) ? absl::StatusCode::kDataLoss : status.code(),
          absl::StrCat("copying ", QuoteInput(path), ": ", status.message())};
}

}  // namespace

absl::StatusOr<TreeReceiver::Pass> TreeReceiver::Receive(const ByteSource& source,
                                                         const UnpackRules& room,
                                                         const Cancellation& cancellation) {
  room_ = room;
  if (mkdir(spare_folder_.c_str(), 0700) != 0) return ErrnoError(spare_folder_);
  for (v1::TreeChanges batch;;) {
    UC_ASSIGN_OR_RETURN(const std::string piece, source());
    if (piece.empty()) break;
    if (!batch.ParseFromString(piece)) return MalformedChangeError();
    for (const v1::TreeChange& change : batch.changes()) UC_RETURN_IF_ERROR(Apply(change));
  }
  UC_RETURN_IF_ERROR(FinishPass());
  UC_RETURN_IF_ERROR(SyncTree(folder_));
  return Verify(cancellation);
}

absl::Status TreeReceiver::Apply(const v1::TreeChange& change) {
  switch (change.change_case()) {
    case v1::TreeChange::kWrite:
      return NamePath(Write(change.write()), open_.path);
    case v1::TreeChange::kPut:
      UC_RETURN_IF_ERROR(CloseFile());
      return NamePath(Put(change.put()), change.put().path());
    case v1::TreeChange::kRemove:
      UC_RETURN_IF_ERROR(CloseFile());
      return NamePath(Remove(change.remove()), change.remove());
    default:
      return absl::OkStatus();
  }
}

// A path is accepted only directly under a folder that the receiver has made, so none leads through
// a link or out of the copy.
absl::Status TreeReceiver::CheckPut(const v1::TreeChange::Put& put) const {
  const std::string& path = put.path();
  const mode_t type = put.metadata().mode() & S_IFMT;
  const auto known = files_.find(put.file_id());
  const bool type_fits = known == files_.end()
                             ? type != 0 && (type == S_IFDIR) == (put.file_id() == 0)
                             : !put.has_metadata() || type == known->second->type;
  if (!type_fits) return MalformedChangeError();
  if (path == ".") return type == S_IFDIR ? absl::OkStatus() : MalformedChangeError();
  const auto parent = names_.find(ParentPath(path));
  const std::string name = path.substr(path.rfind('/') + 1);
  if (parent == names_.end() || parent->second->type != S_IFDIR || name.empty() || name == "." ||
      name == ".." || name.find('\0') != std::string::npos)
    return MalformedChangeError();
  return absl::OkStatus();
}

absl::Status TreeReceiver::Put(const v1::TreeChange::Put& put) {
  UC_RETURN_IF_ERROR(CheckPut(put));
  const std::string& path = put.path();
  const auto present = names_.find(path);
  if (present == names_.end() || present->second->id != put.file_id()) {
    if (present != names_.end()) UC_RETURN_IF_ERROR(Remove(path));
    UC_RETURN_IF_ERROR(AddName(put));
  }
  if (!put.has_metadata()) return absl::OkStatus();
  const std::shared_ptr<File>& file = names_.at(path);
  file->changed = true;
  if (file->type == S_IFDIR) {
    file->folder_metadata = std::make_unique<v1::FileMetadata>(put.metadata());
    changed_folders_.insert(path);
    return absl::OkStatus();
  }
  open_ = {path, file, put.metadata()};
  if (file->type != S_IFREG) return absl::OkStatus();
  open_.fd.Reset(open(DiskPath(path).c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!open_.fd.valid()) return ErrnoError("open");
  const int64_t size = put.metadata().size();
  if (ftruncate(open_.fd.get(), size) != 0) return ErrnoError("setting its size");
  // A new size cuts or pads the block at the nearer end, and drops those beyond it.
  const int64_t last = std::min(size, file->stamp.size) / kCopyBlockBytes;
  if (size != file->stamp.size && file->blocks.contains(last)) file->changed_blocks.push_back(last);
  file->blocks.erase(file->blocks.upper_bound(size / kCopyBlockBytes), file->blocks.end());
  return absl::OkStatus();
}

absl::Status TreeReceiver::AddName(const v1::TreeChange::Put& put) {
  const std::string path = DiskPath(put.path());
  std::shared_ptr<File> file;
  if (const auto known = files_.find(put.file_id()); known != files_.end()) {
    file = known->second;
    const int result = file->names.empty()
                           ? rename(SparePath(*file).c_str(), path.c_str())
                           : link(DiskPath(*file->names.back()).c_str(), path.c_str());
    if (result != 0) return ErrnoError("linking it");
  } else {
    UC_RETURN_IF_ERROR(TakeRoom(1, kDiskBlockBytes));
    UC_RETURN_IF_ERROR(CreateEntry(path, put.metadata()));
    file =
        std::make_shared<File>(File{.id = put.file_id(), .type = put.metadata().mode() & S_IFMT});
    if (file->id != 0) files_[file->id] = file;
  }
  file->changed = true;
  file->names.push_back(&names_.emplace(put.path(), file).first->first);
  changed_folders_.insert(ParentPath(put.path()));
  return absl::OkStatus();
}

absl::Status TreeReceiver::Write(const v1::TreeChange::Write& write) {
  const int64_t offset = write.offset();
  const int64_t bytes = write.data().empty() ? write.hole_bytes() : std::ssize(write.data());
  if (!open_.fd.valid() || offset < 0 || bytes <= 0 || bytes > open_.metadata.size() - offset ||
      bytes > kCopyBlockBytes - offset % kCopyBlockBytes)
    return MalformedChangeError();
  File& file = *open_.file;
  const int64_t index = offset / kCopyBlockBytes;
  file.changed_blocks.push_back(index);
  if (write.data().empty()) return PunchHole(open_.fd, offset, bytes);
  if (!file.blocks.contains(index)) UC_RETURN_IF_ERROR(TakeRoom(0, bytes));
  return WriteAt(open_.fd, offset, write.data());
}

absl::Status TreeReceiver::CloseFile() {
  const OpenFile closed = std::exchange(open_, {});
  if (closed.file == nullptr) return absl::OkStatus();
  return NamePath(SetMetadata(DiskPath(closed.path), closed.metadata), closed.path);
}

absl::Status TreeReceiver::Remove(const std::string& path) {
  if (path == "." || !names_.contains(path)) return MalformedChangeError();
  std::vector<std::string> paths = {path};
  const std::string prefix = path + "/";
  for (auto name = names_.lower_bound(prefix);
       name != names_.end() && name->first.starts_with(prefix); ++name) {
    paths.push_back(name->first);
  }
  for (; !paths.empty(); paths.pop_back()) UC_RETURN_IF_ERROR(RemoveOne(paths.back()));
  changed_folders_.insert(ParentPath(path));
  return absl::OkStatus();
}

absl::Status TreeReceiver::RemoveOne(const std::string& path) {
  const auto name = names_.find(path);
  const std::shared_ptr<File> file = name->second;
  std::erase(file->names, &name->first);
  names_.erase(name);
  changed_folders_.erase(path);
  file->changed = true;
  const std::string on_disk = DiskPath(path);
  const int result = file->type != S_IFDIR && file->names.empty()
                         ? rename(on_disk.c_str(), SparePath(*file).c_str())
                         : remove(on_disk.c_str());
  return result == 0 ? absl::OkStatus() : ErrnoError("removing it");
}

absl::Status TreeReceiver::FinishPass() {
  UC_RETURN_IF_ERROR(CloseFile());
  for (const std::string& path : std::exchange(changed_folders_, {})) {
    File& folder = *names_.at(path);
    folder.changed = true;
    UC_RETURN_IF_ERROR(NamePath(SetMetadata(DiskPath(path), *folder.folder_metadata), path));
  }
  std::erase_if(files_, [](const auto& file) { return file.second->names.empty(); });
  return RemoveAll(spare_folder_);
}

absl::Status TreeReceiver::TakeRoom(int64_t entries, int64_t bytes) {
  room_.max_entries -= entries;
  room_.max_disk_bytes -= bytes;
  if (room_.max_entries < 0)
    return absl::ResourceExhaustedError("the disk has too few inodes free");
  if (room_.max_disk_bytes < 0) return absl::ResourceExhaustedError("the disk has too little room");
  return absl::OkStatus();
}

std::string TreeReceiver::SparePath(const File& file) const {
  return absl::StrCat(spare_folder_, "/", file.id);
}

// The names and the links come from the disk, and so does whatever has a new stamp.
absl::StatusOr<TreeReceiver::Pass> TreeReceiver::Verify(const Cancellation& cancellation) {
  TreeDigest digest;
  int64_t read_bytes = 0;
  const auto visit = [&](const FolderEntry& entry, Fd& folder) -> absl::Status {
    const auto name = names_.find(entry.path);
    if (name == names_.end()) return absl::DataLossError("something else has put it in the copy");
    File& file = *name->second;
    struct stat info = {};
    if (fstatat(entry.parent, entry.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
      return ErrnoError("stat");
    if (file.changed || file.stamp != FileStamp::Of(info)) {
      UC_ASSIGN_OR_RETURN(const OpenedEntry opened, OpenEntry(entry, info));
      UC_ASSIGN_OR_RETURN(const int64_t bytes, ReadBack(opened, file, cancellation));
      read_bytes += bytes;
    }
    const bool is_folder = S_ISDIR(info.st_mode);
    digest.Add(entry.path, file.hash, !is_folder && info.st_nlink > 1 ? info.st_ino : 0);
    if (is_folder) folder = entry.Open();
    return !is_folder || folder.valid() ? absl::OkStatus() : ErrnoError("open");
  };
  UC_RETURN_IF_ERROR(WalkEntries(folder_, [&](const FolderEntry& entry) -> absl::StatusOr<Fd> {
    Fd folder;
    UC_RETURN_IF_ERROR(NamePath(visit(entry, folder), entry.path));
    return folder;
  }));
  return Pass{digest.Finish(), read_bytes};
}

absl::StatusOr<int64_t> TreeReceiver::ReadBack(const OpenedEntry& opened, File& file,
                                               const Cancellation& cancellation) {
  const int64_t size = opened.metadata.size();
  std::vector<int64_t> changed = std::exchange(file.changed_blocks, {});
  std::vector<ByteRange> ranges;
  // A new file is read whole, and so is one that something else has changed.
  if (!file.changed || file.stamp.inode != opened.info.st_ino) {
    file.blocks.clear();
    ranges = DataRanges(opened.fd, size);
  } else {
    std::ranges::sort(changed);
    changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
    for (const int64_t index : changed) {
      const int64_t start = index * kCopyBlockBytes;
      file.blocks.erase(index);
      if (start < size) ranges.push_back({start, start + std::min(kCopyBlockBytes, size - start)});
    }
  }
  int64_t read_bytes = 0;
  UC_RETURN_IF_ERROR(ReadBlocks(opened.fd, size, ranges, [&](const FileBlock& block) {
    file.blocks[block.index] = block.hash;
    read_bytes += std::ssize(block.bytes);
    return cancellation.cancelled() ? absl::CancelledError("cancelled") : absl::OkStatus();
  }));
  file.changed = false;
  file.stamp = FileStamp::Of(opened.info);
  file.hash = HashFile(HashMetadata(opened.metadata), file.blocks);
  return read_bytes;
}

}  // namespace uc::volumes
