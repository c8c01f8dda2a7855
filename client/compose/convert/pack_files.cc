#include "client/compose/convert/pack_files.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/archive/libarchive.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "resolver/validate.h"

namespace uc::compose {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxEntries = 20'000;
constexpr size_t kMaxContentBytes = 64 << 20;
// Leaves room for the rest of a deployment.
constexpr size_t kMaxArchiveBytes = kMaxDeploymentBytes - (128 << 10);

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      "larger than the limit of about 3 MiB compressed, 64 MiB in all and 20,000 files");
}

struct Entry {
  std::string name;
  std::string path;
  struct stat info = {};
};

// Adds `path` and everything below it to `entries`, sorted by name.
absl::Status ListTree(const std::string& path, const std::string& name,
                      std::vector<Entry>& entries) {
  Entry entry = {.name = name, .path = path};
  const bool is_top = entries.empty();
  if ((is_top ? stat : lstat)(path.c_str(), &entry.info) != 0) return ErrnoError(path);
  const mode_t mode = entry.info.st_mode;
  if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) {
    return is_top ? absl::InvalidArgumentError(path + ": neither a file nor a folder")
                  : absl::OkStatus();
  }
  if (is_top && S_ISREG(mode)) entry.name = "file";
  entries.push_back(entry);
  if (!S_ISDIR(mode)) return absl::OkStatus();
  std::vector<std::string> children;
  std::error_code error;
  for (fs::directory_iterator child(path, error); !error && child != fs::directory_iterator();
       child.increment(error)) {
    children.push_back(child->path().filename());
    if (entries.size() + children.size() > kMaxEntries) return TooLarge();
  }
  if (error) return absl::ErrnoToStatus(error.value(), path);
  std::ranges::sort(children);
  for (const std::string& child : children) {
    UC_RETURN_IF_ERROR(ListTree(absl::StrCat(path, "/", child),
                                is_top ? child : absl::StrCat(name, "/", child), entries));
  }
  return absl::OkStatus();
}

// Returns a file's bytes, or a link's target.
absl::StatusOr<std::string> ContentOf(const Entry& entry) {
  if (S_ISREG(entry.info.st_mode)) return ReadFile(entry.path, kMaxContentBytes);
  std::error_code error;
  std::string target = S_ISLNK(entry.info.st_mode) ? fs::read_symlink(entry.path, error) : "";
  if (error) return absl::ErrnoToStatus(error.value(), entry.path);
  return target;
}

void NormalizeOwnerAndMode(struct stat& info) {
  if ((info.st_mode & S_IROTH) == 0) return;
  const bool runs = S_ISDIR(info.st_mode) || (info.st_mode & S_IXUSR) != 0;
  info.st_mode = (info.st_mode & S_IFMT) | (runs ? 0755 : 0644);
  info.st_uid = 0;
  info.st_gid = 0;
}

absl::Status WriteError(const MemoryTarWriter& tar) {
  return tar.size() > kMaxArchiveBytes ? TooLarge() : absl::InternalError(ArchiveError(tar.get()));
}

// Writes one entry, with no timestamp and no user name.
absl::Status WriteEntry(const Entry& entry, const std::string& content, MemoryTarWriter& tar) {
  const ArchiveEntryPtr header(archive_entry_new());
  const size_t size = S_ISREG(entry.info.st_mode) ? content.size() : 0;
  archive_entry_copy_pathname(header.get(), entry.name.c_str());
  archive_entry_set_mode(header.get(), entry.info.st_mode);
  archive_entry_set_uid(header.get(), entry.info.st_uid);
  archive_entry_set_gid(header.get(), entry.info.st_gid);
  archive_entry_set_size(header.get(), static_cast<la_int64_t>(size));
  if (S_ISLNK(entry.info.st_mode)) archive_entry_copy_symlink(header.get(), content.c_str());
  if (archive_write_header(tar.get(), header.get()) < ARCHIVE_WARN ||
      (size > 0 && archive_write_data(tar.get(), content.data(), size) < 0)) {
    return WriteError(tar);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ProjectFiles> PackEntries(std::vector<Entry> entries, Owners owners) {
  size_t total = 0;
  for (const Entry& entry : entries) total += S_ISREG(entry.info.st_mode) ? entry.info.st_size : 0;
  if (total > kMaxContentBytes) return TooLarge();

  MemoryTarWriter tar(MemoryTarWriter::Compression::kGzip, kMaxArchiveBytes);
  std::string manifest;
  for (Entry& entry : entries) {
    UC_ASSIGN_OR_RETURN(const std::string content, ContentOf(entry));
    struct stat& info = entry.info;
    absl::StrAppend(&manifest, Sha256Hex(entry.name), Sha256Hex(content), info.st_mode & S_IFMT);
    if (owners == Owners::kOnlyIfPrivate) {
      NormalizeOwnerAndMode(info);
      absl::StrAppend(&manifest, " ", info.st_mode, " ", info.st_uid, " ", info.st_gid, "\n");
    }
    UC_RETURN_IF_ERROR(WriteEntry(entry, content, tar));
  }
  if (archive_write_close(tar.get()) != ARCHIVE_OK) return WriteError(tar);
  v1::ProjectFiles files;
  files.set_archive(tar.Take());
  files.set_single_file(S_ISREG(entries.front().info.st_mode));
  files.set_digest(Sha256Hex(manifest));
  return files;
}

}  // namespace

absl::StatusOr<v1::ProjectFiles> PackFiles(const std::string& path, Owners owners) {
  std::vector<Entry> entries;
  UC_RETURN_IF_ERROR(ListTree(path, ".", entries));
  return PackEntries(std::move(entries), owners);
}

absl::StatusOr<v1::ProjectFiles> PackEmptyFolder() {
  Entry top = {.name = "."};
  top.info.st_mode = S_IFDIR | 0755;
  return PackEntries({top}, Owners::kOnlyIfPrivate);
}

v1::ProjectFiles OutlineFiles(const std::string& path) {
  std::vector<Entry> entries;
  ListTree(path, ".", entries).IgnoreError();
  std::string manifest;
  for (const Entry& entry : entries) {
    absl::StrAppend(&manifest, entry.name, " ",
                    S_ISDIR(entry.info.st_mode) ? 0 : entry.info.st_size, "\n");
  }
  v1::ProjectFiles files;
  files.set_single_file(!entries.empty() && S_ISREG(entries.front().info.st_mode));
  files.set_digest(Sha256Hex(manifest));
  return files;
}

}  // namespace uc::compose
