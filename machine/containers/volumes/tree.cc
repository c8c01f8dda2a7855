#include "machine/containers/volumes/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/archive/libarchive.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/containers/volumes/tree_walk.h"
#include "proto/project_files.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

using Attributes = std::map<std::string, std::string>;

constexpr size_t kPieceBytes = 256 << 10;

// libarchive reads the process's umask by changing it, which two threads must not do at once.
ABSL_CONST_INIT absl::Mutex umask_mutex(absl::kConstInit);

std::string StringOrEmpty(const char* text) { return text == nullptr ? "" : text; }

// Turns libarchive's result into a status. The warning about a name that is not in the locale's
// encoding is ignored, because the name keeps its bytes.
absl::Status ArchiveStatus(la_ssize_t result, archive* from, absl::string_view context) {
  if (result >= ARCHIVE_OK) return absl::OkStatus();
  const std::string message = StringOrEmpty(archive_error_string(from));
  if (result == ARCHIVE_WARN && absl::StrContains(message, "can't be converted"))
    return absl::OkStatus();
  if (archive_errno(from) == ENOSPC)
    return absl::ResourceExhaustedError(absl::StrCat(context, ": the disk is full"));
  return absl::UnknownError(absl::StrCat(context, ": ", message));
}

absl::StatusOr<std::string> RealPath(const std::string& path) {
  std::error_code error;
  std::string real = std::filesystem::canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), path);
  return real;
}

// Drops the entry's extended attributes except user attributes and capabilities, and returns those
// that are kept.
Attributes KeepPortableAttributes(archive_entry* entry) {
  Attributes kept;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    if (absl::StartsWith(name, "user.") || StringOrEmpty(name) == "security.capability")
      kept[name].assign(static_cast<const char*>(value), size);
  }
  archive_entry_xattr_clear(entry);
  for (const auto& [key, bytes] : kept)
    archive_entry_xattr_add_entry(entry, key.c_str(), bytes.data(), bytes.size());
  return kept;
}

// Decodes the %XX escapes in an attribute's name. GNU tar writes them for = and %, and libarchive
// also for everything that is not visible ASCII.
std::string DecodeAttributeName(absl::string_view name) {
  std::string plain;
  for (size_t i = 0; i < name.size(); ++i) {
    const absl::string_view digits = name.substr(i + 1, 2);
    const bool is_code = name[i] == '%' && digits.size() == 2 &&
                         digits.find_first_not_of("0123456789ABCDEF") == absl::string_view::npos;
    const char code = is_code ? absl::HexStringToBytes(digits)[0] : '\0';
    if (code != '\0' && (!absl::ascii_isgraph(code) || code == '%' || code == '=')) {
      plain += code;
      i += 2;
    } else {
      plain += name[i];
    }
  }
  return plain;
}

// libarchive encodes the names that it writes in SCHILY headers, and does not decode them when it
// reads. Its own tar program adds a second header for each attribute, which libarchive does decode.
void RestoreAttributeNames(archive_entry* entry) {
  const Attributes read = KeepPortableAttributes(entry);
  Attributes restored;
  std::set<std::string> decoded_already;
  for (const auto& [name, value] : read) {
    const auto twin = read.find(DecodeAttributeName(name));
    if (twin != read.end() && twin->first != name && twin->second == value)
      decoded_already.insert(twin->first);
  }
  for (const auto& [name, value] : read) {
    if (!decoded_already.contains(name)) restored[DecodeAttributeName(name)] = value;
  }
  archive_entry_xattr_clear(entry);
  for (const auto& [name, value] : restored)
    archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
}

// Remembers the first name of each file that has several, so that the later names can be packed as
// hard links.
class HardLinks {
 public:
  // Makes the entry a link to the file's earlier name, and returns whether there is one.
  bool Resolve(archive_entry* entry) {
    const mode_t type = archive_entry_filetype(entry);
    if (archive_entry_nlink(entry) < 2 || type == AE_IFDIR || type == AE_IFBLK || type == AE_IFCHR)
      return false;
    // The key includes the size and time, because in a busy volume a removed file's inode soon
    // belongs to another file.
    const auto [first, added] = names_.try_emplace(
        {static_cast<int64_t>(archive_entry_dev(entry)), archive_entry_ino64(entry),
         archive_entry_size(entry), archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)},
        archive_entry_pathname(entry));
    if (added) return false;
    archive_entry_copy_hardlink(entry, first->second.c_str());
    archive_entry_unset_size(entry);
    return true;
  }

 private:
  std::map<std::array<int64_t, 5>, std::string> names_;
};

// Carries out one call of UnpackTree. It keeps every entry inside `root`, and enforces the limits
// as it writes.
class Unpacker {
 public:
  Unpacker(const ByteSource& source, std::string root, UnpackRules rules)
      : source_(source), root_(std::move(root)), rules_(rules) {}

  absl::Status Run() {
    absl::Status status = Unpack();
    const absl::MutexLock lock(&umask_mutex);
    // Closing sets the folders' modes and times.
    status.Update(ArchiveStatus(archive_write_close(disk_.get()), disk_.get(), root_));
    return source_status_.ok() ? status : source_status_;
  }

 private:
  static la_ssize_t Read(archive* /*tar*/, void* context, const void** buffer) {
    Unpacker& self = *static_cast<Unpacker*>(context);
    absl::StatusOr<std::string> piece = self.source_();
    self.source_status_.Update(piece.status());
    if (!piece.ok()) return ARCHIVE_FATAL;
    self.piece_ = *std::move(piece);
    *buffer = self.piece_.data();
    return static_cast<la_ssize_t>(self.piece_.size());
  }

  static ArchivePtr NewDisk() {
    const absl::MutexLock lock(&umask_mutex);
    ArchivePtr disk(archive_write_disk_new());
    archive_write_disk_set_options(disk.get(), ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                                   ARCHIVE_EXTRACT_ACL | ARCHIVE_EXTRACT_XATTR |
                                                   ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                                   ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                                                   (geteuid() == 0 ? ARCHIVE_EXTRACT_OWNER : 0));
    return disk;
  }

  absl::Status CheckTar(la_ssize_t result) {
    const absl::Status status = ArchiveStatus(result, tar_.get(), "the tar cannot be read");
    return status.ok() ? status : absl::InvalidArgumentError(status.message());
  }

  absl::Status Unpack() {
    archive_read_support_filter_gzip(tar_.get());
    archive_read_support_format_tar(tar_.get());
    UC_RETURN_IF_ERROR(CheckTar(archive_read_open(tar_.get(), this, nullptr, Read, nullptr)));
    archive_entry* entry = nullptr;
    for (int result = 0; (result = archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      UC_RETURN_IF_ERROR(CheckTar(result));
      UC_RETURN_IF_ERROR(UnpackEntry(entry));
    }
    if (!SawEndMarker(tar_.get())) {
      return absl::InvalidArgumentError("the tar is cut short");
    }
    // A source can fail at its very end.
    while (!piece_.empty()) {
      UC_ASSIGN_OR_RETURN(piece_, source_());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> PathUnderRoot(const std::string& name) const {
    const std::filesystem::path relative =
        std::filesystem::path(name).relative_path().lexically_normal();
    if (!relative.empty() && *relative.begin() == "..")
      return absl::InvalidArgumentError("the tar's entry " + QuoteInput(name) +
                                        " leads outside it");
    std::string path =
        relative.empty() || relative == "." ? root_ : root_ + "/" + relative.string();
    // For a longer path, libarchive would change the working directory of the whole process.
    if (path.size() >= PATH_MAX)
      return absl::InvalidArgumentError("the tar's entry " + QuoteInput(name) +
                                        " has too long a path");
    return path;
  }

  absl::Status Count(int64_t entries, int64_t bytes) {
    entries_ += entries;
    bytes_ += bytes;
    const auto past = [](int64_t limit, const char* unit) {
      return absl::ResourceExhaustedError(absl::StrCat("the tar holds more than the ", limit, " ",
                                                       unit, " that there is room for"));
    };
    if (entries_ > rules_.max_entries) return past(rules_.max_entries, "entries");
    if (bytes_ > rules_.max_bytes) return past(rules_.max_bytes >> 20, "MiB");
    if (bytes_ + entries_ * kDiskBlockBytes > rules_.max_disk_bytes)
      return past(rules_.max_disk_bytes >> 20, "MiB, with 4 KiB for each entry,");
    return absl::OkStatus();
  }

  absl::Status UnpackEntry(archive_entry* entry) {
    UC_RETURN_IF_ERROR(Count(1, 0));
    const std::string name = StringOrEmpty(archive_entry_pathname(entry));
    const std::string context = "unpacking " + QuoteInput(name);
    UC_ASSIGN_OR_RETURN(const std::string path, PathUnderRoot(name));
    if (path == root_ && archive_entry_filetype(entry) != AE_IFDIR)
      return absl::InvalidArgumentError("the tar's top is not a folder");
    archive_entry_copy_pathname(entry, path.c_str());
    if (archive_entry_hardlink(entry) != nullptr) {
      UC_ASSIGN_OR_RETURN(const std::string other, PathUnderRoot(archive_entry_hardlink(entry)));
      archive_entry_copy_hardlink(entry, other.c_str());
      // A hard link's content would be written through to whatever it links to.
      archive_entry_set_size(entry, 0);
    }
    RestoreAttributeNames(entry);
    if (!rules_.keep_times) archive_entry_unset_mtime(entry);
    {
      const absl::MutexLock lock(&umask_mutex);
      UC_RETURN_IF_ERROR(
          ArchiveStatus(archive_write_header(disk_.get(), entry), disk_.get(), context));
    }
    const void* data = nullptr;
    size_t count = 0;
    la_int64_t offset = 0;
    for (int result = 0;
         (result = archive_read_data_block(tar_.get(), &data, &count, &offset)) != ARCHIVE_EOF;) {
      UC_RETURN_IF_ERROR(CheckTar(result));
      UC_RETURN_IF_ERROR(Count(0, static_cast<int64_t>(count)));
      UC_RETURN_IF_ERROR(ArchiveStatus(archive_write_data_block(disk_.get(), data, count, offset),
                                       disk_.get(), context));
    }
    return ArchiveStatus(archive_write_finish_entry(disk_.get()), disk_.get(), context);
  }

  const ByteSource& source_;
  const std::string root_;
  const UnpackRules rules_;
  int64_t entries_ = 0;
  int64_t bytes_ = 0;
  absl::Status source_status_;
  std::string piece_;
  const ArchivePtr tar_{archive_read_new()};
  const ArchivePtr disk_ = NewDisk();
};

}  // namespace

absl::Status PackTree(const std::string& folder, const ByteSink& sink) {
  struct Output {
    const ByteSink& sink;
    absl::Status status;
  } output = {sink};
  const auto write = [](archive*, void* context, const void* data, size_t size) -> la_ssize_t {
    Output& to = *static_cast<Output*>(context);
    if (to.status.ok()) to.status = to.sink({static_cast<const char*>(data), size});
    return to.status.ok() ? static_cast<la_ssize_t>(size) : ARCHIVE_FATAL;
  };
  const ArchivePtr tar(archive_write_new());
  archive_write_set_format_pax(tar.get());
  archive_write_set_options(tar.get(), "hdrcharset=BINARY,xattrheader=SCHILY");
  archive_write_set_bytes_per_block(tar.get(), kPieceBytes);
  archive_write_set_bytes_in_last_block(tar.get(), 1);
  UC_RETURN_IF_ERROR(ArchiveStatus(archive_write_open(tar.get(), &output, nullptr, write, nullptr),
                                   tar.get(), folder));
  HardLinks links;

  const auto write_data = [&](absl::string_view piece) {
    return ArchiveStatus(archive_write_data(tar.get(), piece.data(), piece.size()), tar.get(),
                         folder);
  };
  // libarchive must be given the zeros of a hole, and then leaves them out of the tar.
  const auto write_zeros = [&, zeros = std::string(4 << 20, '\0')](int64_t count) {
    for (; count > 0; count -= std::ssize(zeros))
      UC_RETURN_IF_ERROR(write_data(absl::string_view(zeros).substr(0, count)));
    return absl::OkStatus();
  };
  const absl::Status walked = WalkTree(folder, [&](const TreeNode& node) {
    archive_entry* const entry = node.entry;
    const std::string name = archive_entry_pathname(entry);
    KeepPortableAttributes(entry);
    archive_entry_unset_ctime(entry);
    const bool is_link = links.Resolve(entry);
    UC_RETURN_IF_ERROR(ArchiveStatus(archive_write_header(tar.get(), entry), tar.get(), name));
    return is_link ? absl::OkStatus() : node.ReadContent(write_data, write_zeros);
  });
  // After an error nothing more goes out, so that the tar has no end to make it look whole.
  output.status.Update(walked);
  output.status.Update(ArchiveStatus(archive_write_close(tar.get()), tar.get(), folder));
  return output.status;
}

absl::Status UnpackTree(const ByteSource& source, const std::string& folder, UnpackRules rules) {
  const std::filesystem::path path(folder);
  UC_ASSIGN_OR_RETURN(const std::string parent, RealPath(path.parent_path()));
  UC_RETURN_IF_ERROR(Unpacker(source, parent / path.filename(), rules).Run());
  return MakeFolders(folder, 0755);
}

absl::Status SyncTree(const std::string& folder) {
  const Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return opened.valid() && syncfs(opened.get()) == 0 ? absl::OkStatus() : ErrnoError(folder);
}

absl::Status ExchangeTrees(const std::string& one, const std::string& other) {
  if (renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) != 0)
    return ErrnoError(other);
  return SyncTree(other);
}

absl::Status RenameTree(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) {
    return errno == ENOTEMPTY || errno == EEXIST ? absl::AlreadyExistsError(to + " is not empty")
                                                 : ErrnoError(from);
  }
  for (const std::filesystem::path path : {to, from}) {
    const Fd parent(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!parent.valid() || fsync(parent.get()) != 0) return ErrnoError(path.parent_path().string());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SingleFileIn(const std::string& folder) {
  std::string path = folder + "/file";
  std::error_code error;
  if (std::filesystem::is_regular_file(std::filesystem::symlink_status(path, error))) return path;
  return absl::FailedPreconditionError("it stands for one file, and holds none called \"file\"");
}

ByteSource SourceOf(std::string bytes) {
  return [bytes = std::move(bytes)]() mutable { return std::exchange(bytes, ""); };
}

ByteSource SourceOfBlob(BlobReader reader) {
  return [reader = std::move(reader), offset = uint64_t{0}]() mutable {
    absl::StatusOr<std::string> piece = reader(offset, kPieceBytes);
    if (piece.ok()) offset += piece->size();
    return piece;
  };
}

absl::StatusOr<ByteSource> ReadArchive(const v1::ProjectFiles& files, const OpenBlob& open_blob) {
  if (!files.has_archive_blob()) return SourceOf(files.archive());
  UC_ASSIGN_OR_RETURN(BlobReader reader, open_blob(files.archive_blob()));
  return SourceOfBlob(std::move(reader));
}

UnpackRules RulesFor(const v1::ProjectFiles& files) {
  UnpackRules rules = kProjectFilesRules;
  if (files.has_archive_blob()) {
    rules.max_bytes = kMaxLocalPathBytes;
    rules.max_entries = kMaxLocalPathEntries;
  }
  return rules;
}

}  // namespace uc::volumes
