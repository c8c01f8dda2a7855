#include "machine/containers/volumes/file_metadata.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace uc::volumes {
namespace {

// Other attributes, such as security labels, mean nothing on another machine.
bool IsCopiedAttribute(absl::string_view name) {
  return absl::StartsWith(name, "user.") || name == "security.capability" ||
         name == "system.posix_acl_access" || name == "system.posix_acl_default";
}

// Returns the sorted names of the copied attributes of `fd`, or of `path` if `fd` is invalid.
absl::StatusOr<std::vector<std::string>> ListAttributes(const Fd& fd, const std::string& path) {
  const auto list = [&](char* buffer, size_t size) {
    return fd.valid() ? flistxattr(fd.get(), buffer, size) : llistxattr(path.c_str(), buffer, size);
  };
  std::vector<std::string> names;
  const ssize_t needed = list(nullptr, 0);
  if (needed == 0 || (needed < 0 && errno == ENOTSUP)) return names;
  std::string buffer(XATTR_LIST_MAX, '\0');
  const ssize_t size = list(buffer.data(), buffer.size());
  if (size < 0) return ErrnoError("listing its attributes");
  buffer.resize(size);
  for (const absl::string_view name : absl::StrSplit(buffer, '\0')) {
    if (IsCopiedAttribute(name)) names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

absl::Status ReadAttributes(const Fd& fd, const std::string& path, v1::FileMetadata& metadata) {
  UC_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListAttributes(fd, path));
  std::string value(names.empty() ? 0 : XATTR_SIZE_MAX, '\0');
  for (const std::string& name : names) {
    const ssize_t size = fd.valid()
                             ? fgetxattr(fd.get(), name.c_str(), value.data(), value.size())
                             : lgetxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0 && errno == ENODATA) continue;
    if (size < 0) return ErrnoError("reading its attributes");
    v1::FileMetadata::Attribute& attribute = *metadata.add_attributes();
    attribute.set_name(name);
    attribute.set_value(value.data(), size);
  }
  return absl::OkStatus();
}

absl::Status SetAttributes(const std::string& path, const v1::FileMetadata& metadata) {
  // A new file has attributes too, if its folder has a default ACL.
  UC_ASSIGN_OR_RETURN(const std::vector<std::string> present, ListAttributes(Fd(), path));
  for (const std::string& name : present) {
    if (lremovexattr(path.c_str(), name.c_str()) != 0) return ErrnoError("removing an attribute");
  }
  for (const v1::FileMetadata::Attribute& attribute : metadata.attributes()) {
    const std::string& value = attribute.value();
    if (lsetxattr(path.c_str(), attribute.name().c_str(), value.data(), value.size(), 0) != 0)
      return ErrnoError("setting an attribute");
  }
  return absl::OkStatus();
}

absl::Status EntryReplacedError() { return absl::NotFoundError("it has been replaced"); }

}  // namespace

absl::StatusOr<OpenedEntry> OpenEntry(const FolderEntry& entry, const struct stat& info) {
  OpenedEntry opened = {.info = info};
  v1::FileMetadata& metadata = opened.metadata;
  if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) {
    opened.fd = entry.Open();
    // These errors mean that a link or a socket has taken the name.
    if (!opened.fd.valid() && (errno == ELOOP || errno == ENXIO)) return EntryReplacedError();
    if (!opened.fd.valid() || fstat(opened.fd.get(), &opened.info) != 0) return ErrnoError("open");
    if ((opened.info.st_mode & S_IFMT) != (info.st_mode & S_IFMT)) return EntryReplacedError();
  } else if (S_ISLNK(info.st_mode)) {
    std::array<char, PATH_MAX> target = {};
    const ssize_t size = readlinkat(entry.parent, entry.name.c_str(), target.data(), target.size());
    if (size < 0) return errno == EINVAL ? EntryReplacedError() : ErrnoError("readlink");
    metadata.set_link_target(target.data(), size);
  } else {
    metadata.set_device(info.st_rdev);
  }
  metadata.set_mode(opened.info.st_mode);
  metadata.set_uid(opened.info.st_uid);
  metadata.set_gid(opened.info.st_gid);
  metadata.set_mtime_seconds(opened.info.st_mtim.tv_sec);
  metadata.set_mtime_nanos(opened.info.st_mtim.tv_nsec);
  metadata.set_atime_seconds(opened.info.st_atim.tv_sec);
  if (S_ISREG(info.st_mode)) metadata.set_size(opened.info.st_size);
  UC_RETURN_IF_ERROR(ReadAttributes(opened.fd, entry.ProcPath(), metadata));
  return opened;
}

absl::Status SetMetadata(const std::string& path, const v1::FileMetadata& metadata) {
  // The owner comes first, because a change of it clears the set-user-ID bit and capabilities.
  if (lchown(path.c_str(), metadata.uid(), metadata.gid()) != 0) return ErrnoError("chown");
  UC_RETURN_IF_ERROR(SetAttributes(path, metadata));
  if (!S_ISLNK(metadata.mode()) && chmod(path.c_str(), metadata.mode() & ALLPERMS) != 0)
    return ErrnoError("chmod");
  const std::array<timespec, 2> times = {
      {{metadata.atime_seconds(), 0}, {metadata.mtime_seconds(), metadata.mtime_nanos()}}};
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
    return ErrnoError("setting its times");
  return absl::OkStatus();
}

}  // namespace uc::volumes
