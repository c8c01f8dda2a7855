// The limits of a local path, and what its ProjectFiles message holds.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// The most content, and the most files, folders and links, that a local path may ship.
inline constexpr int64_t kMaxLocalPathBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxLocalPathEntries = 300'000;
// A tar is larger than its content, by a header and padding for each entry.
inline constexpr int64_t kMaxBlobBytes = 3 * kMaxLocalPathBytes;

// Returns whether the files come with an archive, either inline or as a blob.
bool HasArchive(const v1::ProjectFiles& files);

// Removes the archive, in either form, and leaves what identifies the files.
void ClearArchive(v1::ProjectFiles& files);

// Return the blobs that the files, or the mounts of a service, name.
std::vector<v1::Blob> BlobsOf(const v1::ProjectFiles& files);
std::vector<v1::Blob> BlobsOf(const v1::ServiceSpec& spec);

// Returns InvalidArgument unless the blob has a digest and a size within the limit.
absl::Status ValidateBlob(const v1::Blob& blob);

// Returns the error for files whose blobs are on no machine that is up.
absl::Status FilesNotHeldError();

}  // namespace uc
