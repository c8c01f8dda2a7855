// The name of a built image, from the Go template in the service's `image`.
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

// Nothing if the folder is in no repository, that has no commit, or there is no git.
std::optional<GitFacts> ReadGitFacts(const std::string& folder);

struct NameFacts {
  std::string project;
  std::string service;
  std::optional<GitFacts> git;
  absl::Time now;
};

struct ImageName {
  // NAME:TAG.
  std::string text;
  // Whether it may differ between two deploys of one file, and whether even of one commit.
  bool generated = false;
  bool from_clock = false;
};

// docs/reference/images.md has the syntax, and the defaults for a missing name or tag.
absl::StatusOr<ImageName> RenderImageName(const std::string& image, const NameFacts& facts);

}  // namespace uc
