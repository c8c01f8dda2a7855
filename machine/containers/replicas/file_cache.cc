#include "machine/containers/replicas/file_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/images/disk_space.h"
#include "proto/project_files.h"

namespace uc::replicas {
namespace {

// The marker is written last and removed first, so a copy that has one is complete.
std::string MarkerOf(const std::string& copy) { return copy + "/complete"; }
std::string ContentOf(const std::string& copy) { return copy + "/content"; }

}  // namespace

absl::StatusOr<std::string> FileCache::Unpack(const v1::ProjectFiles& files,
                                              const std::string& claim) {
  UC_RETURN_IF_ERROR(ValidateBlob(files.archive_blob()));
  const std::string copy = absl::StrCat(folder_, "/", files.archive_blob().digest());
  const std::string marker = MarkerOf(copy);
  const KeyedMutex::Lock lock(copies_, copy);
  if (!PathExists(marker)) {
    const absl::Status filled = Fill(files, copy);
    if (!filled.ok()) LogIfError("removing a partial copy", RemoveAll(copy));
    UC_RETURN_IF_ERROR(filled);
  }
  if (claim.empty() ? utimensat(AT_FDCWD, marker.c_str(), nullptr, 0) != 0
                    : link(marker.c_str(), claim.c_str()) != 0 && errno != EEXIST) {
    return ErrnoError(marker);
  }
  return ContentOf(copy);
}

absl::Status FileCache::Fill(const v1::ProjectFiles& files, const std::string& copy) const {
  UC_ASSIGN_OR_RETURN(const volumes::ByteSource source, volumes::ReadArchive(files, open_blob_));
  UC_RETURN_IF_ERROR(RemoveAll(copy));
  UC_RETURN_IF_ERROR(MakeFolders(std::filesystem::path(folder_).parent_path()));
  UC_RETURN_IF_ERROR(MakeFolders(copy));
  UC_RETURN_IF_ERROR(images::RequireSpaceForFiles(
      machine_(), copy, files.archive_blob().bytes() + files.entries() * volumes::kDiskBlockBytes));
  UC_RETURN_IF_ERROR(volumes::UnpackTree(source, ContentOf(copy), volumes::RulesFor(files)));
  UC_RETURN_IF_ERROR(volumes::SyncTree(copy));
  return WriteFileAtomically(MarkerOf(copy), "");
}

absl::Status FileCache::Prune(absl::Time now) {
  absl::Status status;
  std::error_code error;
  using Iterator = std::filesystem::directory_iterator;
  for (Iterator entry(folder_, error); !error && entry != Iterator(); entry.increment(error)) {
    const std::string copy = entry->path();
    const KeyedMutex::Lock lock(copies_, copy);
    struct stat marker = {};
    const bool wanted =
        stat(MarkerOf(copy).c_str(), &marker) != 0
            ? errno != ENOENT
            : marker.st_nlink > 1 || absl::FromTimeT(marker.st_mtime) + kUnpackedGracePeriod > now;
    if (wanted) continue;
    const absl::Status unmarked = RemoveAll(MarkerOf(copy));
    status.Update(unmarked.ok() ? RemoveAll(copy) : unmarked);
  }
  return status;
}

}  // namespace uc::replicas
