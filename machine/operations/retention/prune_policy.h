// Decides, with pure functions, which images a machine can do without. docs/reference/images.md
// gives the rules.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/local.pb.h"
#include "uc/v1/query.pb.h"

namespace uc::retention {

using EngineImage = v1::ListImagesResponse::Entry;

// The images that the cluster needs, identified by the digests of their pins.
struct ImageNeeds {
  // The images of current revisions, unsettled rollouts and replicas, and of pushes that replace a
  // pin.
  std::set<std::string> present;
  // The images that a rollback, or a retry of a failed rollout, would need, each with the reason.
  std::map<std::string, std::string> past;
  // The store revision at which a rollout with each image was last committed.
  std::map<std::string, int64_t> committed;
  // The epoch and the revision of the view from which these needs were read.
  std::string epoch_id;
  int64_t store_revision = 0;
};

ImageNeeds NeedsOf(const store::ClusterView& view);

// Brings a record's `used` and `pushed_at` up to date.
void RefreshRecord(const ImageNeeds& needs, v1::LocalImageRecord& record);

// How much a prune removes. An automatic prune takes only images that were deployed and that no
// kept revision needs. A manual prune also takes pushes that were never deployed, and kAll also
// takes the images in ImageNeeds::past.
enum class PruneLevel : uint8_t { kAutomatic, kManual, kAll };

struct PruneDecision {
  bool removable = false;
  // The reason why the image is removable, or why it is not.
  std::string reason;
};

// Decides whether a prune at this level may remove the image. `record` is null if this daemon did
// not bring the image.
PruneDecision ClassifyImage(const EngineImage& image, const v1::LocalImageRecord* record,
                            const ImageNeeds& needs, PruneLevel level, absl::Time now);

// Returns the tags that uc has put on someone else's image and no longer needs. Returns none if
// removing them would remove the image.
std::vector<std::string> IdleCopyTags(const EngineImage& image, const ImageNeeds& needs);

// Returns the names to remove, in order, for the image to go. The tags that mark the image as uc's
// come last, before its id.
std::vector<std::string> NamesToRemove(const EngineImage& image);

}  // namespace uc::retention
