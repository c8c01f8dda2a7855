// Packs a local file or folder into an archive.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

struct PackOptions {
  using Sink = std::function<absl::Status(absl::string_view)>;

  // See LocalFiles::for_volume.
  bool for_volume = false;
  // Asks for PackedFiles::inline_archive.
  bool try_inline = false;
  // If set, these receive the bytes of the two blobs piece by piece. An error ends the packing.
  Sink archive;
  Sink listing;
};

struct PackedFiles {
  // The files as blobs, without their `path`.
  v1::ProjectFiles as_blobs;
  // The gzipped archive, or nothing if no deployment could hold it.
  std::string inline_archive;
};

// Packs `path`, and reads each file once. Links inside a folder stay links; sockets, pipes and
// devices are left out. Returns ResourceExhausted, before any file is read, if the path is over a
// limit.
absl::StatusOr<PackedFiles> PackFiles(const std::string& path, const PackOptions& options);

// Returns the files, with an inline archive, of an empty folder that everyone may read.
absl::StatusOr<v1::ProjectFiles> PackEmptyFolder();

// Describes a path that cannot be packed. The result has no archive, only a digest of the names and
// sizes that can be read.
v1::ProjectFiles OutlineFiles(const std::string& path);

}  // namespace uc::compose
