#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "base/ipv4.h"
#include "machine/network/dns/message.h"

namespace uc {

// The addresses of the first three name servers in a resolv.conf, leaving out `self`.
std::vector<std::string> ParseNameServers(absl::string_view resolv_conf, Ipv4Address self);

// Passes queries to the host's resolvers, as the file names them at that moment. Thread-safe.
class Forwarder {
 public:
  Forwarder(std::string resolv_conf_path, Ipv4Address self, const Fd& stop_event)
      : resolv_conf_path_(std::move(resolv_conf_path)), self_(self), stop_event_(stop_event) {}

  // Blocks for less than the four seconds that Docker waits. Returns nothing if no resolver
  // replied.
  std::optional<std::string> Forward(absl::string_view query, DnsTransport transport);

 private:
  // After a server has been silent, the one that replied in its place is asked first for a while.
  size_t Preferred();
  void Prefer(size_t index);

  const std::string resolv_conf_path_;
  const Ipv4Address self_;
  const Fd& stop_event_;
  absl::Mutex mutex_;
  size_t preferred_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time preferred_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace uc
