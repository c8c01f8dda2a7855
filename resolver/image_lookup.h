// The questions that pinning asks, and what their replies add up to.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "resolver/image_reference.h"
#include "resolver/image_source.h"

namespace uc {

// An image in one machine's engine.
struct HeldImage {
  // What a pin of it holds: its lowest digest, or with none its id.
  const std::string& Digest() const { return digests.empty() ? id : *digests.begin(); }
  bool Has(const std::string& digest) const { return id == digest || digests.contains(digest); }
  // Ids differ between Docker's image stores, and a copy loses its digests, so either may match.
  bool SameAs(const HeldImage& other) const { return Has(other.id) || Has(other.Digest()); }

  std::string machine;
  std::string id;
  // Only those of the repository that was asked about.
  std::set<std::string> digests;
  absl::Time created;
  std::string platform;
};

// What a pin holds, and the platforms that the image is for. None means that it may be for any.
struct PinnedImage {
  std::string digest;
  std::set<std::string> platforms;
};

// By machine name.
using MachineFailures = std::map<std::string, absl::Status>;

struct Holdings {
  // The best first: those with a digest, then the newest, then by digest and machine.
  std::vector<HeldImage> images;
  // A machine that merely lacks the image is not here.
  MachineFailures failures;
};

// Asks `machines`, or with none all, what their engines hold under `image`.
absl::StatusOr<Holdings> FindOnMachines(ImageSource& source, const ImageReference& image,
                                        const std::vector<std::string>& machines = {});

// Returns what the registry gives the first machine to succeed. Three are asked at
// first, because registries limit rates; those in `doubtful` are asked last.
absl::StatusOr<PinnedImage> FindInRegistry(ImageSource& source, const ImageReference& image,
                                           const std::vector<std::string>& machines,
                                           const MachineFailures& doubtful);

// Such as "m1, m2: manifest unknown; m3: no answer".
std::string DescribeFailures(const MachineFailures& failures);

}  // namespace uc
