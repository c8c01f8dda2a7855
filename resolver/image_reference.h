#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// [domain/]path[:tag][@digest], normalised as Docker does: `nginx` is docker.io/library/nginx.
struct ImageReference {
  // InvalidArgument quotes the text and says which part is wrong.
  static absl::StatusOr<ImageReference> Parse(absl::string_view text);

  // The short forms that people type, without docker.io and library/. The name has neither tag nor
  // digest.
  std::string FamiliarName() const;
  std::string ToString() const;

  bool SameRepository(const ImageReference& other) const {
    return domain == other.domain && path == other.path;
  }
  bool operator==(const ImageReference&) const = default;

  std::string domain;
  std::string path;
  // Empty if not given.
  std::string tag;
  std::string digest;
};

}  // namespace uc
