#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// Caddy cannot fall back to TCP, so an answer for it must fit in a datagram.
inline constexpr size_t kMaxBackendsPerAnswer = 16;

// The backends of one name. If they do not fit in one answer, successive answers rotate through
// them.
struct BackendRotation {
  std::vector<routes::Backend> Next() {
    std::vector<routes::Backend> chosen(std::min(backends.size(), kMaxBackendsPerAnswer));
    for (routes::Backend& backend : chosen) backend = backends[next++ % backends.size()];
    return chosen;
  }

  std::vector<routes::Backend> backends;
  size_t next = 0;
};

}  // namespace uc::dns
