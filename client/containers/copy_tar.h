// Packs local files into the tar of a copy, and unpacks such a tar.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/copy.h"

namespace uc {

// Says where a copy goes: into `folder`, under `name`. If `name` is empty, the source's content
// goes directly into `folder`.
struct CopyDestination {
  std::string folder;
  std::string name;
};

// Applies the rules of `docker cp`. `target_is_folder` is unset if `target` does not exist.
absl::StatusOr<CopyDestination> PlanDestination(const std::string& source, bool source_is_folder,
                                                const std::string& target,
                                                std::optional<bool> target_is_folder);

// Returns a function that yields the tar of `path` in pieces. An empty piece marks the end.
std::function<absl::StatusOr<std::string>()> PackCopy(std::string path, std::string name,
                                                      CopyOptions options);

// Unpacks the tar of one file or folder from the descriptor `tar`, and reads on to the end of the
// input. It never follows a link.
absl::Status UnpackCopy(int tar, const CopyDestination& destination, const CopyOptions& options);

}  // namespace uc
