// Local files as the tars of a copy, and back. Private to this folder.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/copy.h"

namespace uc {

// Where a copy goes: into `folder` under `name`; with no name, what it holds goes straight in.
struct Landing {
  std::string folder;
  std::string name;
};

// `target_is_folder` is not set if there is nothing at `target`.
absl::StatusOr<Landing> PlanLanding(const std::string& source, bool source_is_folder,
                                    const std::string& target,
                                    std::optional<bool> target_is_folder);

// Returns a function that gives the tar of `path` a piece at a time; an empty one is the end.
std::function<absl::StatusOr<std::string>()> PackCopy(std::string path, std::string name,
                                                      CopyOptions options);

// Reads a tar of one file or folder from `tar`, up to the end of the input. It follows no link.
absl::Status UnpackCopy(int tar, const Landing& landing, const CopyOptions& options);

}  // namespace uc
