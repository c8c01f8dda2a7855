// The local paths that a project ships, and the choice between the two ways to ship one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "uc/v1/spec.pb.h"

namespace uc {

// A file or folder on this computer that a service mounts.
struct LocalFiles {
  // The absolute path.
  std::string source;
  // True if the files go into a volume. They then keep their owners and modes, and neither counts
  // toward the digest. Otherwise each world-readable file is given to root, with the mode 644 or
  // 755, so that every checkout gives the same archive.
  bool for_volume = false;
  // What a mount's `files` are when they are shipped as blobs.
  v1::ProjectFiles as_blobs;
  // The gzipped archive, or nothing if no deployment of the project could hold it.
  std::string inline_archive;
};

// Returns the files of the mounts that were packed from `local`, in either form.
std::vector<v1::ProjectFiles*> FilesPackedFrom(const LocalFiles& local, v1::Deployment& deployment);

struct InlineLimits {
  size_t archive_bytes = SIZE_MAX;
  size_t deployment_bytes = SIZE_MAX;
};

// Gives the mounts of `paths` inline archives, the smallest first, for as long as each archive and
// the whole deployment stay within the limits. The other mounts of `paths` get blobs. An archive
// counts once for each of its mounts.
void ChooseInlineOrBlobs(const std::vector<LocalFiles>& paths, const InlineLimits& limits,
                         v1::Deployment& deployment);

}  // namespace uc
