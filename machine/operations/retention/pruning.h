// Which images a machine can do without, as pure functions. docs/images.md gives the rules.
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

namespace uc {

using HeldImage = v1::ListImagesResponse::Entry;

// What the cluster asks of images. They are known by the digests of their pins.
struct ImageNeeds {
  // Those of current revisions, unsettled rollouts and replicas, and pushes that replace a pin.
  std::set<std::string> present;
  // Those that a rollback, or another try of a rollout that failed, would need; each with why.
  std::map<std::string, std::string> past;
  // The store revision at which a rollout that has the image was last committed.
  std::map<std::string, int64_t> committed;
  // Of the view.
  std::string epoch_id;
  int64_t store_revision = 0;
};

ImageNeeds NeedsOf(const ClusterView& view);

// Brings a record's `used` and `pushed_at` up to date.
void ReviewRecord(const ImageNeeds& needs, v1::LocalImageRecord& record);

enum class Thoroughness : uint8_t { kUnasked, kAsked, kAll };

struct ImageVerdict {
  bool spare = false;
  // Why it is, or why not.
  std::string reason;
};

// `record` is null if this daemon did not bring the image.
ImageVerdict JudgeImage(const HeldImage& image, const v1::LocalImageRecord* record,
                        const ImageNeeds& needs, Thoroughness thoroughness, absl::Time now);

// For an image that is someone else's: the tags that uc has put on it and no longer needs. None if
// the image would go with them.
std::vector<std::string> IdleCopyTags(const HeldImage& image, const ImageNeeds& needs);

// What to remove, in order, for the image to go. The tags that mark it as uc's are the last names.
std::vector<std::string> NamesToRemove(const HeldImage& image);

}  // namespace uc
