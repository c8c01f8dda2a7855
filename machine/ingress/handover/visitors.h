#pragma once

#include <sys/types.h>

#include <set>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::handover {

// Returns whether a process has a connection that it accepted on a site's port. `tcp_table` is the
// text of /proc/net/tcp and tcp6, and `inodes` are those of the process's sockets. Any port that
// has a listener, in whichever process, counts as a site's, except that of Caddy's loopback
// listeners.
bool HasVisitors(absl::string_view tcp_table, const std::set<std::string>& inodes);

// Does the same for a running process.
bool HasVisitors(pid_t pid);

}  // namespace uc::handover
