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
#include "base/archive/listing.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/sha256.h"
#include "base/status.h"
#include "machine/containers/volumes/tree.h"
#include "proto/project_files.h"
#include "resolver/quote.h"

namespace uc::volumes {
namespace {

using VersionEntry = FileVersion::Entry;

// The most content that a version which is read from a folder may hold.
constexpr int64_t kMaxMergedBytes = 64 << 20;
constexpr size_t kMergePieceBytes = 256 << 10;
// The hash of an entry that no version can have: a device, a huge file, or anything behind a link.
constexpr char kForeignHash[] = "?";
// The name of the file in a volume that stands for a single file.
constexpr char kSingleFileName[] = "file";

std::string HashOfEntry(mode_t mode, const std::string& content_hash) {
  if (S_ISDIR(mode)) return "folder";
  return absl::StrCat(S_ISLNK(mode) ? "link " : "file ", content_hash);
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

// Reads at most `entry.size` bytes of a file, and sets the entry's hash and its true size.
absl::Status HashFile(const Fd& file, bool with_content, VersionEntry& entry) {
  Sha256 hash;
  std::string piece(std::min<uint64_t>(entry.size, kMergePieceBytes), '\0');
  uint64_t done = 0;
  while (done < entry.size) {
    const ssize_t count =
        read(file.get(), piece.data(), std::min<uint64_t>(piece.size(), entry.size - done));
    if (count < 0) return ErrnoError("read");
    if (count == 0) break;
    hash.Add({piece.data(), static_cast<size_t>(count)});
    if (with_content) entry.content.append(piece, 0, count);
    done += count;
  }
  entry.size = done;
  entry.hash = HashOfEntry(entry.mode, hash.Finish());
  return absl::OkStatus();
}

// Reads one entry, with a file's content if that has at most `max_content` bytes. The entry's hash
// is empty if nothing is at that path.
absl::StatusOr<VersionEntry> ReadEntryOnDisk(const std::string& folder, const std::string& path,
                                             int64_t max_content = 0) {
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
  if (S_ISREG(info.st_mode) && info.st_size <= kMaxLocalPathBytes) {
    UC_ASSIGN_OR_RETURN(const Fd file, OpenPlainFile(*parent, path, O_RDONLY));
    entry.size = info.st_size;
    UC_RETURN_IF_ERROR(Annotate(HashFile(file, info.st_size <= max_content, entry), path));
  } else if (S_ISLNK(info.st_mode)) {
    entry.content.resize(PATH_MAX);
    const ssize_t size =
        readlinkat(parent->get(), NamePart(path).c_str(), entry.content.data(), PATH_MAX);
    if (size < 0) return ErrnoError(path);
    entry.content.resize(size);
    entry.hash = HashOfEntry(entry.mode, Sha256Hex(entry.content));
  } else if (S_ISDIR(info.st_mode)) {
    entry.hash = HashOfEntry(entry.mode, "");
  }
  return entry;
}

// Returns the path in the volume of an entry of the archive. Returns nothing if the entry is
// outside the shipped part, or is the volume itself.
std::optional<std::string> PathOfEntry(const store::ShippedFiles& shipped, const std::string& name,
                                       mode_t mode) {
  if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) return std::nullopt;
  const bool is_clean = name.find("./") == std::string::npos &&
                        name.find("//") == std::string::npos && !name.ends_with('.');
  std::string clean = is_clean ? name : std::filesystem::path(name).lexically_normal().string();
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

// Writes a file's content, which is in `archive` if that is set.
absl::Status WriteContent(const Fd& file, const VersionEntry& entry, const BlobReader& archive) {
  if (!archive) return WriteAll(file.get(), entry.content);
  for (uint64_t done = 0; done < entry.size;) {
    UC_ASSIGN_OR_RETURN(const std::string piece, archive(entry.offset + done, entry.size - done));
    if (piece.empty()) return absl::DataLossError("the archive ends before the file does");
    UC_RETURN_IF_ERROR(WriteAll(file.get(), piece));
    done += piece.size();
  }
  return absl::OkStatus();
}

absl::Status WriteEntry(const std::string& folder, const std::string& path,
                        const VersionEntry& entry, const BlobReader& archive = {}) {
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
  const auto size = static_cast<off_t>(archive ? entry.size : entry.content.size());
  if (size > 0 && fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP)
    return ErrnoError(path);
  UC_RETURN_IF_ERROR(Annotate(WriteContent(file, entry, archive), path));
  return ftruncate(file.get(), size) == 0 ? absl::OkStatus() : ErrnoError(path);
}

absl::StatusOr<FileVersion> ReadInlineVersion(const store::ShippedFiles& shipped,
                                              const VersionOptions& options) {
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
    if (!path || (options.only != nullptr && !options.only->contains(*path))) continue;
    entry.content.resize(size);
    if (size > 0 && archive_read_data(tar.get(), entry.content.data(), size) != size)
      return unreadable;
    if (const char* target = archive_entry_symlink(header)) entry.content = target;
    entry.hash = HashOfEntry(entry.mode, Sha256Hex(entry.content));
    if (!options.with_content) std::string().swap(entry.content);
    version.entries[*path] = std::move(entry);
  }
  return version;
}

absl::StatusOr<FileVersion> ReadListedVersion(const store::ShippedFiles& shipped,
                                              const OpenBlob& open_blob,
                                              const VersionOptions& options) {
  FileVersion version = {.scope = shipped.scope(),
                         .open_archive = [open_blob, blob = shipped.files->archive_blob()] {
                           return open_blob(blob);
                         }};
  int64_t count = 0;
  const auto add = [&](const ListedEntry& listed) {
    if (++count > kMaxLocalPathEntries || listed.size > uint64_t{kMaxLocalPathBytes})
      return absl::InvalidArgumentError("the listing is over the limits of a local path");
    std::optional<std::string> path = PathOfEntry(shipped, listed.name, listed.mode);
    if (path && (options.only == nullptr || options.only->contains(*path))) {
      version.entries[*std::move(path)] = {HashOfEntry(listed.mode, listed.hash),
                                           listed.mode,
                                           listed.uid,
                                           listed.gid,
                                           listed.link_target,
                                           listed.size,
                                           listed.offset};
    }
    return absl::OkStatus();
  };
  absl::StatusOr<BlobReader> listing = open_blob(shipped.files->listing_blob());
  UC_RETURN_IF_ERROR(Annotate(
      listing.ok() ? ReadListing(SourceOfBlob(*std::move(listing)), add) : listing.status(),
      shipped.files->path()));
  return version;
}

}  // namespace

std::string FileVersion::HashOf(const std::string& path) const {
  const auto found = entries.find(path);
  return found == entries.end() ? "" : found->second.hash;
}

absl::StatusOr<FileVersion> ReadVersion(const store::ShippedFiles& shipped,
                                        const OpenBlob& open_blob, const VersionOptions& options) {
  return shipped.files->has_listing_blob() ? ReadListedVersion(shipped, open_blob, options)
                                           : ReadInlineVersion(shipped, options);
}

absl::StatusOr<FileVersion> ReadFolderVersion(
    const std::string& folder, const std::string& subpath,
    const std::function<bool(const std::string&, const std::string&)>& wanted) {
  FileVersion version;
  int64_t bytes = 0;
  const auto add = [&](const std::string& below, const std::string& path) -> absl::Status {
    UC_ASSIGN_OR_RETURN(
        VersionEntry entry,
        ReadEntryOnDisk(folder, store::JoinRelativePaths(subpath, below), kMaxMergedBytes));
    const bool special = entry.hash == kForeignHash && !S_ISREG(entry.mode);
    if (entry.hash.empty() || special || !wanted(path, entry.hash)) return absl::OkStatus();
    bytes += static_cast<int64_t>(entry.size);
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
        if (entry.hash != (listed == &other ? merge.wanted : other).HashOf(path) &&
            store::PathBelow(path, merge.wanted.scope) && store::PathBelow(path, other.scope)) {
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

std::set<std::string> PathsInDoubt(const FileMerge& merge, const std::vector<FileChange>& changes) {
  std::set<std::string> paths;
  for (const FileChange& change : changes) {
    if (change.kind == FileChange::kConflict ||
        merge.wanted.HashOf(change.path) == merge.base.HashOf(change.path)) {
      paths.insert(change.path);
    }
  }
  return paths;
}

absl::Status ApplyMerge(const std::string& folder, const FileVersion& wanted,
                        const std::vector<FileChange>& changes) {
  if (changes.empty()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const BlobReader archive,
                      wanted.open_archive ? wanted.open_archive() : BlobReader());
  for (const FileChange& change : std::vector(changes.rbegin(), changes.rend())) {
    if (!wanted.entries.contains(change.path)) UC_RETURN_IF_ERROR(RemoveEntry(folder, change.path));
  }
  for (const FileChange& change : changes) {
    if (const auto entry = wanted.entries.find(change.path); entry != wanted.entries.end())
      UC_RETURN_IF_ERROR(WriteEntry(folder, change.path, entry->second, archive));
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
