// Turns the difference between two layouts into commands for HAProxy's socket.
#pragma once

#include <string>
#include <vector>

#include "machine/ingress/haproxy/layout.h"

namespace uc::haproxy {

struct Command {
  std::string text;
  // A part of the reply that shows success. Empty means that the reply must be empty.
  std::string success;
};

// Returns the commands that take a worker from `before` to `after`, which must come from
// AdjustLayout. Whatever is new is added before anything refers to it, and whatever is old is
// removed last, so every request in between finds a server. `folder` holds HAProxy's files.
std::vector<Command> CommandsBetween(const Layout& before, const Layout& after,
                                     const std::string& folder);

}  // namespace uc::haproxy
