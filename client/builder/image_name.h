// Makes the name of a built image from the Go template in the service's `image`.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace uc {

struct GitFacts {
  std::string sha;
  absl::Time committed_at;
  bool dirty = false;
};

// Returns nothing if the folder is not in a repository, the repository has no commit, or Git is not
// installed.
std::optional<GitFacts> ReadGitFacts(const std::string& folder);

struct NameFacts {
  std::string project;
  std::string service;
  std::optional<GitFacts> git;
  absl::Time now;
};

struct ImageName {
  // The name, as NAME:TAG.
  std::string text;
  // `generated` means that the name may differ between two deploys of the same file, and
  // `from_clock` that it may differ even between two deploys of the same commit.
  bool generated = false;
  bool from_clock = false;
};

// docs/reference/images.md gives the syntax, and the defaults for a missing name or tag.
absl::StatusOr<ImageName> RenderImageName(const std::string& image, const NameFacts& facts);

}  // namespace uc
