#include "machine/containers/volumes/tree_walk.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/archive/libarchive.h"
#include "base/status.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

constexpr int64_t kWalkPieceBytes = 256 << 10;
// Describing an entry is retried, because the entry may be replaced or lose an attribute meanwhile.
constexpr int kMaxDescribeAttempts = 10;

// Reads up to `bytes` from the offset. A shorter result means that the file ends there.
absl::StatusOr<std::string> ReadPiece(const Fd& file, int64_t offset, int64_t bytes) {
  std::string piece(bytes, '\0');
  UC_ASSIGN_OR_RETURN(const int64_t done, ReadRange(file, {offset, offset + bytes}, piece.data()));
  piece.resize(done);
  return piece;
}

// Records the file's holes in the entry. libarchive's own map drops a whole stretch of data that
// has grown past the entry's size.
void MapHoles(const Fd& file, archive_entry* entry) {
  const int64_t size = archive_entry_size(entry);
  const std::vector<ByteRange> ranges = DataRanges(file, size);
  if (size == 0 || (!ranges.empty() && ranges[0].end - ranges[0].start == size)) return;
  for (const auto& [start, end] : ranges) archive_entry_sparse_add_entry(entry, start, end - start);
  if (ranges.empty()) archive_entry_sparse_add_entry(entry, 0, 0);
}

// Returns the names in the folder, sorted in reverse.
absl::StatusOr<std::vector<std::string>> NamesIn(const Fd& folder) {
  Fd copy(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0));
  DIR* const stream = fdopendir(copy.get());
  if (stream == nullptr) return ErrnoError("listing it");
  copy.Release();
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* const child = readdir(stream);
    if (child == nullptr) break;
    const std::string name = child->d_name;
    if (name != "." && name != "..") names.push_back(name);
  }
  const absl::Status status = errno == 0 ? absl::OkStatus() : ErrnoError("listing it");
  closedir(stream);
  UC_RETURN_IF_ERROR(status);
  // A name that is removed and made again during the listing can come twice.
  std::ranges::sort(names, std::greater());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

// Describes each entry of a walk as libarchive needs it, for one call of WalkTree.
class NodeVisitor {
 public:
  explicit NodeVisitor(const std::function<absl::Status(const TreeNode&)>& visit) : visit_(visit) {
    archive_read_disk_set_symlink_physical(disk_.get());
    archive_read_disk_set_behavior(disk_.get(),
                                   ARCHIVE_READDISK_NO_FFLAGS | ARCHIVE_READDISK_NO_SPARSE);
  }

  absl::StatusOr<Fd> Visit(const FolderEntry& at) {
    absl::StatusOr<std::optional<TreeNode>> found = Describe(at);
    for (int attempts = 1; !found.ok() && attempts < kMaxDescribeAttempts; ++attempts)
      found = Describe(at);
    if (!found.ok()) return Annotate(found.status(), QuoteInput(at.path));
    std::optional<TreeNode>& node = *found;
    if (!node) return Fd();
    const bool is_folder = archive_entry_filetype(node->entry) == AE_IFDIR;
    archive_entry_copy_pathname(node->entry, at.path.c_str());
    UC_RETURN_IF_ERROR(visit_(*node));
    return is_folder ? std::move(node->file) : Fd();
  }

 private:
  // Returns the entry's node, or nothing if the entry is gone or is a socket.
  absl::StatusOr<std::optional<TreeNode>> Describe(const FolderEntry& at) {
    struct stat info = {};
    if (fstatat(at.parent, at.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) return std::optional<TreeNode>();
      return ErrnoError("stat");
    }
    if (S_ISSOCK(info.st_mode)) return std::optional<TreeNode>();
    TreeNode node = {.entry = archive_entry_clear(entry_.get())};
    std::string source = at.ProcPath();
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) {
      node.file = at.Open();
      if (!node.file.valid() && errno == ENOENT) return std::optional<TreeNode>();
      if (!node.file.valid() || fstat(node.file.get(), &info) != 0) return ErrnoError("open");
      if (S_ISDIR(info.st_mode)) source = absl::StrCat("/proc/self/fd/", node.file.get(), "/.");
    }
    archive_entry_copy_sourcepath(node.entry, source.c_str());
    if (archive_read_disk_entry_from_file(disk_.get(), node.entry, node.file.get(), &info) !=
        ARCHIVE_OK) {
      return absl::UnknownError(ArchiveError(disk_.get()));
    }
    if (S_ISREG(info.st_mode)) UC_RETURN_IF_ERROR(DescribeContent(node));
    return std::optional(std::move(node));
  }

  static absl::Status DescribeContent(TreeNode& node) {
    MapHoles(node.file, node.entry);
    const int64_t size = archive_entry_size(node.entry);
    if (size > kWalkPieceBytes || archive_entry_sparse_count(node.entry) > 0)
      return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(std::string content, ReadPiece(node.file, 0, size));
    archive_entry_set_size(node.entry, std::ssize(content));
    node.content = std::move(content);
    return absl::OkStatus();
  }

  const std::function<absl::Status(const TreeNode&)>& visit_;
  const ArchivePtr disk_{archive_read_disk_new()};
  const ArchiveEntryPtr entry_{archive_entry_new()};
};

}  // namespace

std::vector<ByteRange> DataRanges(const Fd& file, int64_t size) {
  if (size == 0) return {};
  const off_t first_hole = lseek(file.get(), 0, SEEK_HOLE);
  if (first_hole < 0 || first_hole >= size) return {{0, size}};
  std::vector<ByteRange> ranges;
  for (off_t end = 0; end < size;) {
    const off_t start = lseek(file.get(), end, SEEK_DATA);
    // Any error but ENXIO leaves open whether there is more data, so the rest is read.
    if (start < 0 && errno != ENXIO) ranges.push_back({end, size});
    if (start < 0 || start >= size) break;
    const off_t hole = lseek(file.get(), start, SEEK_HOLE);
    end = hole > start ? std::min<off_t>(hole, size) : size;
    ranges.push_back({start, end});
  }
  return ranges;
}

absl::StatusOr<int64_t> ReadRange(const Fd& file, ByteRange range, char* buffer) {
  const int64_t bytes = range.end - range.start;
  int64_t done = 0;
  for (ssize_t count = 1; count > 0 && done < bytes; done += count) {
    count = pread(file.get(), buffer + done, bytes - done, range.start + done);
    if (count < 0) return ErrnoError("read");
  }
  return done;
}

Fd FolderEntry::Open() const {
  return Fd(
      openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

std::string FolderEntry::ProcPath() const {
  return absl::StrCat("/proc/self/fd/", parent, "/", name);
}

absl::Status WalkEntries(const std::string& folder,
                         const std::function<absl::StatusOr<Fd>(const FolderEntry&)>& visit) {
  struct OpenFolder {
    Fd fd;
    std::string path;
    // The names that are still to be visited, with the next one last.
    std::vector<std::string> names;
  };
  std::vector<OpenFolder> folders;
  const auto enter = [&](const FolderEntry& entry) -> absl::Status {
    UC_ASSIGN_OR_RETURN(Fd opened, visit(entry));
    if (!opened.valid()) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(std::vector<std::string> names,
                        Annotate(NamesIn(opened), QuoteInput(entry.path)));
    folders.push_back({std::move(opened), entry.path, std::move(names)});
    return absl::OkStatus();
  };
  const Fd root(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!root.valid()) return ErrnoError(folder);
  UC_RETURN_IF_ERROR(enter({root.get(), ".", "."}));
  while (!folders.empty()) {
    OpenFolder& last = folders.back();
    if (last.names.empty()) {
      folders.pop_back();
      continue;
    }
    const std::string name = std::move(last.names.back());
    last.names.pop_back();
    UC_RETURN_IF_ERROR(enter({last.fd.get(), name, absl::StrCat(last.path, "/", name)}));
  }
  return absl::OkStatus();
}

absl::Status TreeNode::ReadContent(const std::function<absl::Status(absl::string_view)>& on_data,
                                   const std::function<absl::Status(int64_t)>& on_hole) const {
  if (archive_entry_filetype(entry) != AE_IFREG) return absl::OkStatus();
  if (content) return content->empty() ? absl::OkStatus() : on_data(*content);
  const int64_t size = archive_entry_size(entry);
  std::vector<std::pair<int64_t, int64_t>> stretches;
  if (archive_entry_sparse_reset(entry) == 0) stretches.emplace_back(0, size);
  for (la_int64_t start = 0, length = 0;
       archive_entry_sparse_next(entry, &start, &length) == ARCHIVE_OK;) {
    stretches.emplace_back(start, start + length);
  }
  int64_t done = 0;
  for (const auto& [start, end] : stretches) {
    if (start > done) UC_RETURN_IF_ERROR(on_hole(start - done));
    for (done = start; done < end;) {
      UC_ASSIGN_OR_RETURN(const std::string piece,
                          Annotate(ReadPiece(file, done, std::min(end - done, kWalkPieceBytes)),
                                   QuoteInput(archive_entry_pathname(entry))));
      if (piece.empty()) return on_hole(size - done);
      UC_RETURN_IF_ERROR(on_data(piece));
      done += std::ssize(piece);
    }
  }
  return done < size ? on_hole(size - done) : absl::OkStatus();
}

absl::Status WalkTree(const std::string& folder,
                      const std::function<absl::Status(const TreeNode&)>& visit) {
  NodeVisitor visitor(visit);
  return WalkEntries(folder, [&](const FolderEntry& entry) { return visitor.Visit(entry); });
}

}  // namespace uc::volumes
