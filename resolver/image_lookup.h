// Looks up an image on the machines and in its registry, so that it can be pinned.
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

// An image as one machine's Docker engine holds it.
struct ImageOnMachine {
  // Returns the digest that pins this image: its lowest repository digest, or its id if it has
  // none.
  const std::string& Digest() const { return digests.empty() ? id : *digests.begin(); }
  bool Has(const std::string& digest) const { return id == digest || digests.contains(digest); }
  // Compares both ids and digests, because ids differ between Docker's image stores, and a copied
  // image loses its digests.
  bool SameAs(const ImageOnMachine& other) const { return Has(other.id) || Has(other.Digest()); }

  std::string machine;
  std::string id;
  // The image's digests in the repository that was looked up, and in no other.
  std::set<std::string> digests;
  absl::Time created;
  std::string platform;
};

// The digest to pin, and the platforms that the image supports. An empty set means any platform.
struct PinnedImage {
  std::string digest;
  std::set<std::string> platforms;
};

// The error of each machine that failed, by machine name.
using MachineFailures = std::map<std::string, absl::Status>;

// The result of looking for one image reference on the machines.
struct ImageLookupResult {
  // The images found, best first: those with a digest, then the newest, then by digest and machine.
  std::vector<ImageOnMachine> images;
  // The machines that could not be searched. A machine that merely lacks the image is not listed.
  MachineFailures failures;
};

// Asks `machines` what their engines hold under the reference `image`. An empty list means all
// machines.
absl::StatusOr<ImageLookupResult> FindOnMachines(ImageSource& source, const ImageReference& image,
                                                 const std::vector<std::string>& machines = {});

// Asks the registry through `machines`, and returns the first successful result. Only three
// machines are asked at first, because registries limit request rates. The machines in
// `failed_before` are asked last.
absl::StatusOr<PinnedImage> FindInRegistry(ImageSource& source, const ImageReference& image,
                                           const std::vector<std::string>& machines,
                                           const MachineFailures& failed_before,
                                           absl::Duration longest_round = absl::InfiniteDuration());

// Formats failures as in "m1, m2: manifest unknown; m3: no answer".
std::string DescribeFailures(const MachineFailures& failures);

}  // namespace uc
