#pragma once

#include <random>

#include "absl/time/time.h"

namespace uc {

// Returns a random duration from two thirds to four thirds of `mean`. Machines that begin to wait
// at one moment then do not all act at one moment.
inline absl::Duration Jitter(absl::Duration mean) {
  thread_local std::minstd_rand random(std::random_device{}());
  return mean * std::uniform_real_distribution(2.0 / 3, 4.0 / 3)(random);
}

}  // namespace uc
