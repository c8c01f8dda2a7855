#include "proto/project_files.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace uc {

bool HasArchive(const v1::ProjectFiles& files) {
  return !files.archive().empty() || files.has_archive_blob();
}

void ClearArchive(v1::ProjectFiles& files) {
  files.clear_archive();
  files.clear_archive_blob();
  files.clear_listing_blob();
  files.clear_entries();
}

std::vector<v1::Blob> BlobsOf(const v1::ProjectFiles& files) {
  std::vector<v1::Blob> blobs;
  if (files.has_listing_blob()) blobs.push_back(files.listing_blob());
  if (files.has_archive_blob()) blobs.push_back(files.archive_blob());
  return blobs;
}

std::vector<v1::Blob> BlobsOf(const v1::ServiceSpec& spec) {
  std::vector<v1::Blob> blobs;
  for (const v1::Mount& mount : spec.container().mounts()) {
    for (v1::Blob& blob : BlobsOf(mount.files())) blobs.push_back(std::move(blob));
  }
  return blobs;
}

absl::Status ValidateBlob(const v1::Blob& blob) {
  if (blob.digest().size() != 64 ||
      blob.digest().find_first_not_of("0123456789abcdef") != std::string::npos) {
    return absl::InvalidArgumentError("a blob's digest must be 64 hex digits in lower case");
  }
  if (blob.bytes() <= 0 || blob.bytes() > kMaxBlobBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a blob must have 1 to ", kMaxBlobBytes, " bytes"));
  }
  return absl::OkStatus();
}

absl::Status FilesNotHeldError() {
  return absl::NotFoundError(
      "no machine that is up holds these files. To send them again, run `uc deploy` in the "
      "project's folder");
}

}  // namespace uc
