#include "machine/containers/volumes/file_merge.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/archive/libarchive.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/status.h"
#include "machine/containers/volumes/tree.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

using VersionEntry = FileVersion::Entry;

// No version has a file this large, so a larger one need not be read.
constexpr int64_t kMaxMergedBytes = 64 << 20;
// The hash of an entry that no version can have: a device, a huge file, or anything behind a link.
constexpr char kForeignHash[] = "?";
// The name of the file in a volume that stands for a single file.
constexpr char kSingleFileName[] = "file";

std::string HashOfEntry(mode_t mode, const std::string& content) {
  if (S_ISDIR(mode)) return "folder";
  return absl::StrCat(S_ISLNK(mode) ? "link " : "file ", Sha256Hex(content));
}

std::string FolderPart(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

std::string NamePart(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Opens the folder that contains `path`, one name at a time, so that no link is followed.
absl::StatusOr<Fd> OpenParentFolder(const std::string& folder, const std::string& path, bool make) {
  const std::vector<std::string> names = absl::StrSplit(path, '/');
  if (std::ranges::count(names, "..") > 0 || std::ranges::count(names, "") > 0)
    return absl::InvalidArgumentError(QuoteInput(path) + " leads outside its volume");
  Fd parent(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (size_t index = 0; parent.valid() && index + 1 < names.size(); ++index) {
    const char* name = names[index].c_str();
    if (make && mkdirat(parent.get(), name, 0755) == 0) fchmodat(parent.get(), name, 0755, 0);
    const int next = openat(parent.get(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0 && (errno == ELOOP || errno == ENOTDIR)) {
      return absl::FailedPreconditionError(absl::StrCat(QuoteInput(names[index]), " on the way to ",
                                                        QuoteInput(path), " is not a folder"));
    }
    if (next < 0) return ErrnoError(path);
    parent.Reset(next);
  }
  if (!parent.valid()) return ErrnoError(folder);
  return parent;
}

// Opens a file and checks its type, because the container may swap it for a pipe or a link at any
// time.
absl::StatusOr<Fd> OpenPlainFile(const Fd& parent, const std::string& path, int flags) {
  Fd file(openat(parent.get(), NamePart(path).c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                 0600));
  struct stat info = {};
  if (!file.valid() || fstat(file.get(), &info) != 0) return ErrnoError(path);
  if (!S_ISREG(info.st_mode)) return absl::FailedPreconditionError(path + " is not a plain file");
  return file;
}

// Reads one entry. The entry's hash is empty if nothing is at that path.
absl::StatusOr<VersionEntry> ReadEntryOnDisk(const std::string& folder, const std::string& path) {
  const absl::StatusOr<Fd> parent = OpenParentFolder(folder, path, /*make=*/false);
  if (absl::IsNotFound(parent.status())) return VersionEntry();
  if (absl::IsFailedPrecondition(parent.status())) return VersionEntry{.hash = kForeignHash};
  UC_RETURN_IF_ERROR(parent.status());
  struct stat info = {};
  if (fstatat(parent->get(), NamePart(path).c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return VersionEntry();
    return ErrnoError(path);
  }
  VersionEntry entry = {kForeignHash, info.st_mode, info.st_uid, info.st_gid};
  ssize_t size = 0;
  if (S_ISLNK(info.st_mode)) {
    entry.content.resize(PATH_MAX);
    size = readlinkat(parent->get(), NamePart(path).c_str(), entry.content.data(), PATH_MAX);
  } else if (S_ISREG(info.st_mode) && info.st_size <= kMaxMergedBytes) {
    UC_ASSIGN_OR_RETURN(const Fd file, OpenPlainFile(*parent, path, O_RDONLY));
    entry.content.resize(info.st_size);
    size = read(file.get(), entry.content.data(), entry.content.size());
  } else if (!S_ISDIR(info.st_mode)) {
    return entry;
  }
  if (size < 0) return ErrnoError(path);
  entry.content.resize(size);
  entry.hash = HashOfEntry(entry.mode, entry.content);
  return entry;
}

// Returns the path in the volume of an entry of the archive. Returns nothing if the entry is
// outside the shipped part, or is the volume itself.
std::optional<std::string> PathOfEntry(const store::ShippedFiles& shipped, const std::string& name,
                                       mode_t mode) {
  std::string clean = std::filesystem::path(name).lexically_normal();
  if (clean.ends_with('/')) clean.pop_back();
  if (clean == "." || shipped.files->single_file()) clean.clear();
  const std::optional<std::string> below = store::PathBelow(clean, shipped.part);
  if (!below || (shipped.files->single_file() && S_ISDIR(mode))) return std::nullopt;
  std::string path = store::JoinRelativePaths(shipped.scope(), *below);
  if (!path.empty()) return path;
  if (S_ISREG(mode)) return kSingleFileName;
  return std::nullopt;
}

bool AnyHas(const std::vector<FileVersion>& versions, const std::string& path,
            const std::string& hash) {
  return std::ranges::any_of(versions, [&](const FileVersion& version) {
    return store::PathBelow(path, version.scope) && version.HashOf(path) == hash;
  });
}

// Returns whether the folder has an entry that is not hidden. Files such as .gitkeep are all that a
// checkout has of a folder whose content Git ignores.
bool HasVisibleEntry(const FileVersion& version, const std::string& folder) {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  for (auto entry = version.entries.lower_bound(prefix);
       entry != version.entries.end() && entry->first.starts_with(prefix); ++entry) {
    if (!NamePart(entry->first).starts_with('.')) return true;
  }
  return false;
}

// Returns the change that one path needs, if any. `on_disk` is the hash of what the volume has
// there.
std::optional<FileChange::Kind> DecideChange(const FileMerge& merge, const std::string& path,
                                             const std::string& on_disk) {
  const std::string wanted = merge.wanted.HashOf(path);
  const std::string base = merge.base.HashOf(path);
  if (on_disk == wanted) return std::nullopt;
  const FileChange::Kind edit = wanted.empty() ? FileChange::kRemove : FileChange::kWrite;
  const bool pending = AnyHas(merge.pending, path, on_disk);
  const bool current = AnyHas(merge.current, path, on_disk);
  if (base == wanted) return pending && !current ? std::optional(edit) : std::nullopt;
  if (on_disk == base || pending || current || AnyHas(merge.past, path, on_disk)) {
    const bool emptied = wanted.empty() && !HasVisibleEntry(merge.wanted, FolderPart(path));
    return emptied ? FileChange::kEmptied : edit;
  }
  // Another service has delivered the edit, and a container has changed the file since.
  if (AnyHas(merge.current, path, wanted)) return std::nullopt;
  return FileChange::kConflict;
}

absl::Status RemoveEntry(const std::string& folder, const std::string& path) {
  const absl::StatusOr<Fd> parent = OpenParentFolder(folder, path, /*make=*/false);
  if (!parent.ok()) return absl::IsNotFound(parent.status()) ? absl::OkStatus() : parent.status();
  const std::string name = NamePart(path);
  if (unlinkat(parent->get(), name.c_str(), 0) == 0 || errno == ENOENT) return absl::OkStatus();
  // A folder stays while it has a container's files, or something is mounted on it.
  if (errno == EISDIR && (unlinkat(parent->get(), name.c_str(), AT_REMOVEDIR) == 0 ||
                          errno == ENOTEMPTY || errno == EBUSY)) {
    return absl::OkStatus();
  }
  return ErrnoError(path);
}

absl::Status SetOwnerAndMode(const Fd& made, const std::string& path, const VersionEntry& entry) {
  if (!made.valid() || (geteuid() == 0 && fchown(made.get(), entry.uid, entry.gid) != 0) ||
      fchmod(made.get(), entry.mode & 07777) != 0) {
    return ErrnoError(path);
  }
  return absl::OkStatus();
}

absl::Status WriteEntry(const std::string& folder, const std::string& path,
                        const VersionEntry& entry) {
  UC_ASSIGN_OR_RETURN(const Fd parent, OpenParentFolder(folder, path, /*make=*/true));
  const std::string name = NamePart(path);
  struct stat old = {};
  const bool stays = fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0 &&
                     (old.st_mode & S_IFMT) == (entry.mode & S_IFMT) && !S_ISLNK(entry.mode);
  if (!stays) UC_RETURN_IF_ERROR(RemoveEntry(folder, path));
  if (S_ISLNK(entry.mode)) {
    return symlinkat(entry.content.c_str(), parent.get(), name.c_str()) == 0 ? absl::OkStatus()
                                                                             : ErrnoError(path);
  }
  if (S_ISDIR(entry.mode)) {
    if (stays) return absl::OkStatus();
    if (mkdirat(parent.get(), name.c_str(), 0700) != 0) return ErrnoError(path);
    const Fd made(
        openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return SetOwnerAndMode(made, path, entry);
  }
  UC_ASSIGN_OR_RETURN(const Fd file, OpenPlainFile(parent, path, O_WRONLY | O_CREAT));
  if (!stays) UC_RETURN_IF_ERROR(SetOwnerAndMode(file, path, entry));
  // A full disk must not leave half of the file.
  const auto size = static_cast<off_t>(entry.content.size());
  if (size > 0 && fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP)
    return ErrnoError(path);
  UC_RETURN_IF_ERROR(Annotate(WriteAll(file.get(), entry.content), path));
  return ftruncate(file.get(), size) == 0 ? absl::OkStatus() : ErrnoError(path);
}

}  // namespace

std::string FileVersion::HashOf(const std::string& path) const {
  const auto found = entries.find(path);
  return found == entries.end() ? "" : found->second.hash;
}

absl::StatusOr<FileVersion> ReadVersion(const store::ShippedFiles& shipped, bool with_content) {
  FileVersion version = {.scope = shipped.scope()};
  const std::string& bytes = shipped.files->archive();
  if (bytes.empty()) return version;
  const ArchivePtr tar(archive_read_new());
  archive_read_support_filter_gzip(tar.get());
  archive_read_support_format_tar(tar.get());
  const absl::Status unreadable = absl::InvalidArgumentError(
      absl::StrCat("the files of ", QuoteInput(shipped.files->path()), " cannot be unpacked"));
  if (archive_read_open_memory(tar.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return unreadable;
  UnpackRules left = kProjectFilesRules;
  archive_entry* header = nullptr;
  for (int result = 0; (result = archive_read_next_header(tar.get(), &header)) != ARCHIVE_EOF;) {
    if (result < ARCHIVE_WARN || archive_entry_pathname(header) == nullptr) return unreadable;
    const int64_t size = archive_entry_size(header);
    if (size < 0 || size > left.max_bytes || --left.max_entries < 0) return unreadable;
    left.max_bytes -= size;
    VersionEntry entry = {.mode = archive_entry_mode(header),
                          .uid = static_cast<uid_t>(archive_entry_uid(header)),
                          .gid = static_cast<gid_t>(archive_entry_gid(header))};
    const auto path = PathOfEntry(shipped, archive_entry_pathname(header), entry.mode);
    if (!path || !(S_ISREG(entry.mode) || S_ISDIR(entry.mode) || S_ISLNK(entry.mode))) continue;
    entry.content.resize(size);
    if (size > 0 && archive_read_data(tar.get(), entry.content.data(), size) != size)
      return unreadable;
    if (const char* target = archive_entry_symlink(header)) entry.content = target;
    entry.hash = HashOfEntry(entry.mode, entry.content);
    if (!with_content) std::string().swap(entry.content);
    version.entries[*path] = std::move(entry);
  }
  return version;
}

absl::StatusOr<FileVersion> ReadFolderVersion(
    const std::string& folder, const std::string& subpath,
    const std::function<bool(const std::string&, const std::string&)>& wanted) {
  FileVersion version;
  int64_t bytes = 0;
  const auto add = [&](const std::string& below, const std::string& path) -> absl::Status {
    UC_ASSIGN_OR_RETURN(VersionEntry entry,
                        ReadEntryOnDisk(folder, store::JoinRelativePaths(subpath, below)));
    const bool special = entry.hash == kForeignHash && !S_ISREG(entry.mode);
    if (entry.hash.empty() || special || !wanted(path, entry.hash)) return absl::OkStatus();
    bytes += std::ssize(entry.content);
    if (entry.hash == kForeignHash || bytes > kMaxMergedBytes ||
        std::ssize(version.entries) >= kProjectFilesRules.max_entries) {
      return absl::ResourceExhaustedError(QuoteInput(subpath) + " is too large to be merged");
    }
    version.entries[path] = std::move(entry);
    return absl::OkStatus();
  };
  const absl::StatusOr<std::string> top = PathInside(folder, subpath);
  if (!top.ok()) return version;
  std::error_code error;
  if (!std::filesystem::is_directory(*top, error)) {
    UC_RETURN_IF_ERROR(add("", kSingleFileName));
    return version;
  }
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk walk(*top, error); !error && walk != Walk(); walk.increment(error)) {
    const std::string below = walk->path().string().substr(top->size() + 1);
    UC_RETURN_IF_ERROR(add(below, below));
  }
  if (error) return absl::ErrnoToStatus(error.value(), subpath);
  return version;
}

absl::StatusOr<std::vector<FileChange>> PlanMerge(const std::string& folder,
                                                  const FileMerge& merge) {
  std::set<std::string> edited;
  const auto compare = [&](const FileVersion& other) {
    for (const FileVersion* listed : {&merge.wanted, &other}) {
      for (const auto& [path, entry] : listed->entries) {
        if (store::PathBelow(path, merge.wanted.scope) && store::PathBelow(path, other.scope) &&
            merge.wanted.HashOf(path) != other.HashOf(path)) {
          edited.insert(path);
        }
      }
    }
  };
  compare(merge.base);
  std::ranges::for_each(merge.pending, compare);
  std::vector<FileChange> changes;
  for (const std::string& path : edited) {
    UC_ASSIGN_OR_RETURN(const VersionEntry on_disk, ReadEntryOnDisk(folder, path));
    const auto wanted = merge.wanted.entries.find(path);
    const bool is_folder =
        S_ISDIR(wanted == merge.wanted.entries.end() ? on_disk.mode : wanted->second.mode);
    if (const auto kind = DecideChange(merge, path, on_disk.hash))
      changes.push_back({*kind, path, is_folder});
  }
  return changes;
}

absl::Status ApplyMerge(const std::string& folder, const FileVersion& wanted,
                        const std::vector<FileChange>& changes) {
  if (changes.empty()) return absl::OkStatus();
  for (const FileChange& change : std::vector(changes.rbegin(), changes.rend())) {
    if (!wanted.entries.contains(change.path)) UC_RETURN_IF_ERROR(RemoveEntry(folder, change.path));
  }
  for (const FileChange& change : changes) {
    if (const auto entry = wanted.entries.find(change.path); entry != wanted.entries.end())
      UC_RETURN_IF_ERROR(WriteEntry(folder, change.path, entry->second));
  }
  return SyncTree(folder);
}

absl::StatusOr<std::string> PathInside(const std::string& folder, const std::string& path) {
  UC_ASSIGN_OR_RETURN(const Fd parent, OpenParentFolder(folder, path, /*make=*/false));
  struct stat info = {};
  if (fstatat(parent.get(), NamePart(path).c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
    return ErrnoError(path);
  if (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)) return store::JoinRelativePaths(folder, path);
  return absl::FailedPreconditionError(QuoteInput(path) + " is neither a file nor a folder");
}

absl::Status MakeInside(const std::string& folder, const std::string& path, bool file) {
  absl::Status found = PathInside(folder, path).status();
  if (!absl::IsNotFound(found)) return found;
  return WriteEntry(folder, path,
                    {.mode = static_cast<mode_t>(file ? S_IFREG | 0644 : S_IFDIR | 0755)});
}

}  // namespace uc::volumes
