#include "machine/containers/replicas/container_files.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "machine/containers/volumes/tree.h"

namespace uc::replicas {
namespace {

// Only root can enter these two folders, so a file's own mode matters only inside the container.
std::string DiskFolder(const process::Folders& folders) { return folders.data + "/files"; }
std::string MemoryFolder(const process::Folders& folders) { return folders.run + "/secrets"; }

absl::Status RequireMemory(const std::string& folder) {
  struct statfs found = {};
  if (statfs(folder.c_str(), &found) != 0) return ErrnoError(folder);
  if (found.f_type == TMPFS_MAGIC || found.f_type == RAMFS_MAGIC) return absl::OkStatus();
  return absl::FailedPreconditionError("secrets are never written to a disk, and " + folder +
                                       " is not on a tmpfs");
}

// Points `mount` at a file or folder, and creates that if it is missing. `write` creates it under a
// temporary name, so that a path that exists is always complete.
absl::Status PlaceOnce(const std::string& root, const std::string& replica, const std::string& name,
                       const std::function<absl::Status(const std::string&)>& write,
                       v1::Mount& mount) {
  const std::string folder = absl::StrCat(root, "/", replica);
  mount.set_type(v1::Mount::TYPE_BIND);
  mount.set_source(absl::StrCat(folder, "/", name));
  mount.set_read_only(true);
  if (PathExists(mount.source())) return absl::OkStatus();
  const std::string partial = mount.source() + ".partial";
  UC_RETURN_IF_ERROR(MakeFolders(root));
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  UC_RETURN_IF_ERROR(RemoveAll(partial));
  UC_RETURN_IF_ERROR(write(partial));
  return volumes::RenameTree(partial, mount.source());
}

absl::Status Write(const v1::File& file, const std::string& path) {
  UC_RETURN_IF_ERROR(WriteFileAtomically(path, file.content()));
  // The owner is set before the mode, because a change of owner clears the set-id bits.
  if ((geteuid() == 0 && chown(path.c_str(), file.uid(), file.gid()) != 0) ||
      chmod(path.c_str(), file.has_mode() ? file.mode() : 0444) != 0)
    return ErrnoError(path);
  return absl::OkStatus();
}

absl::Status Unpack(const v1::ProjectFiles& files, const std::string& path) {
  UC_RETURN_IF_ERROR(
      volumes::UnpackTree(volumes::SourceOf(files.archive()), path, volumes::kProjectFilesRules));
  return volumes::SyncTree(path);
}

// Points `mount` at the copy of its files that all replicas share, and claims that copy.
absl::Status PlaceShared(const std::string& root, const std::string& replica,
                         const std::string& name, FileCache& cache, v1::Mount& mount) {
  const std::string folder = absl::StrCat(root, "/", replica);
  UC_RETURN_IF_ERROR(MakeFolders(root));
  UC_RETURN_IF_ERROR(MakeFolders(folder));
  UC_ASSIGN_OR_RETURN(*mount.mutable_source(),
                      cache.Unpack(mount.files(), absl::StrCat(folder, "/", name, ".claim")));
  mount.set_type(v1::Mount::TYPE_BIND);
  mount.set_read_only(true);
  return absl::OkStatus();
}

}  // namespace

// No replica's name starts with a dot.
std::string FileCacheFolder(const process::Folders& folders) {
  return DiskFolder(folders) + "/.shared";
}

absl::Status PlaceFiles(const process::Folders& folders, FileCache& cache,
                        const std::string& replica, v1::ContainerSpec& spec) {
  for (int index = 0; index < spec.mounts_size(); ++index) {
    v1::Mount& mount = *spec.mutable_mounts(index);
    if (mount.type() != v1::Mount::TYPE_FILES) continue;
    const auto unpack = [&](const std::string& path) { return Unpack(mount.files(), path); };
    const std::string name = absl::StrCat("mount-", index);
    UC_RETURN_IF_ERROR(Annotate(mount.files().has_archive_blob()
                                    ? PlaceShared(DiskFolder(folders), replica, name, cache, mount)
                                    : PlaceOnce(DiskFolder(folders), replica, name, unpack, mount),
                                mount.files().path()));
    if (mount.files().single_file()) {
      UC_ASSIGN_OR_RETURN(*mount.mutable_source(), volumes::SingleFileIn(mount.source()));
    }
    mount.clear_files();
  }
  for (int index = 0; index < spec.files_size(); ++index) {
    const v1::File& file = spec.files(index);
    const std::string root = file.secret() ? MemoryFolder(folders) : DiskFolder(folders);
    const auto write = [&](const std::string& path) {
      if (file.secret()) UC_RETURN_IF_ERROR(RequireMemory(root));
      return Write(file, path);
    };
    v1::Mount& mount = *spec.add_mounts();
    mount.set_target(file.target());
    UC_RETURN_IF_ERROR(Annotate(
        PlaceOnce(root, replica, absl::StrCat("file-", index), write, mount), file.name()));
  }
  spec.clear_files();
  return absl::OkStatus();
}

absl::Status RemoveFiles(const process::Folders& folders, const std::string& replica) {
  UC_RETURN_IF_ERROR(RemoveAll(MemoryFolder(folders) + "/" + replica));
  return RemoveAll(DiskFolder(folders) + "/" + replica);
}

}  // namespace uc::replicas
