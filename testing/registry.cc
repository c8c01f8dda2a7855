#include "testing/registry.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "resolver/image_reference.h"

namespace uc::testing {
namespace {

std::string KeyOf(const ImageReference& reference) {
  if (!reference.digest.empty()) return reference.FamiliarName() + "@" + reference.digest;
  return reference.FamiliarName() + ":" + (reference.tag.empty() ? "latest" : reference.tag);
}

}  // namespace

absl::StatusOr<std::string> Registry::Publish(const std::string& name, const Image& image) {
  UC_ASSIGN_OR_RETURN(ImageReference reference, ImageReference::Parse(name));
  if (!reference.digest.empty()) {
    return absl::InvalidArgumentError("an image is published by its name and tag, with no digest");
  }
  const std::string tag = KeyOf(reference);
  const absl::MutexLock lock(&mutex_);
  // The digest is the same in every run of a test.
  reference.digest = "sha256:" + Sha256Hex(absl::StrCat(tag, " ", entries_.size()));
  const std::string pin = KeyOf(reference);
  entries_[tag] = entries_[pin] = {pin, reference.digest, absl::Now(), image};
  return reference.digest;
}

absl::StatusOr<Registry::Entry> Registry::Find(const std::string& reference) const {
  UC_ASSIGN_OR_RETURN(const ImageReference parsed, ImageReference::Parse(reference));
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(KeyOf(parsed));
  if (found != entries_.end()) return found->second;
  return absl::NotFoundError("manifest unknown; uc::testing::Cluster::Publish adds an image");
}

}  // namespace uc::testing
