#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

// A parsed image reference: [domain/]path[:tag][@digest]. It is normalised as in Docker, so `nginx`
// becomes docker.io/library/nginx.
struct ImageReference {
  // Parses `text`. An InvalidArgument error quotes the text and says which part is wrong.
  static absl::StatusOr<ImageReference> Parse(absl::string_view text);

  // Both functions return the short form that people type, without docker.io and library/.
  // FamiliarName also leaves out the tag and the digest.
  std::string FamiliarName() const;
  std::string ToString() const;

  bool SameRepository(const ImageReference& other) const {
    return domain == other.domain && path == other.path;
  }
  bool operator==(const ImageReference&) const = default;

  std::string domain;
  std::string path;
  // The tag and the digest are empty if the reference gives none.
  std::string tag;
  std::string digest;
};

}  // namespace uc
