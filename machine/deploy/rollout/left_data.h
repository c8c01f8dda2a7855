// Tells the user what data the new services of an undone rollout have left.
#pragma once

#include <string>

#include "machine/deploy/rollout/journal.h"

namespace uc::rollout {

// Lines for an outcome, each empty if there is nothing to say.
struct LeftData {
  // The volumes and paths that stay, and that a first set-up may have been cut short on them. Each
  // line begins with a newline.
  std::string standing;
  // The commands that remove the volumes which the rollout made. Each line ends with a newline.
  std::string advice;
};

LeftData DescribeLeftData(const Journal& journal, const store::ClusterView& view);

}  // namespace uc::rollout
