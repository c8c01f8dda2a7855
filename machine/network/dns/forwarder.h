// Forwards DNS queries for names outside the cluster to the host's resolvers.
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

namespace uc::dns {

// Returns the addresses of the first three name servers in a resolv.conf, leaving out `self`.
std::vector<std::string> ParseNameServers(absl::string_view resolv_conf, Ipv4Address self);

// Passes queries to the host's resolvers, trying one after another. resolv.conf is read again for
// each query. `stop_event` aborts every query once it is readable, and must outlive this object.
// Thread-safe.
class Forwarder {
 public:
  Forwarder(std::string resolv_conf_path, Ipv4Address self, const Fd& stop_event)
      : resolv_conf_path_(std::move(resolv_conf_path)), self_(self), stop_event_(stop_event) {}

  // Returns a resolver's reply, or nothing if no resolver replied. Blocks for less than the four
  // seconds that Docker's resolver waits.
  std::optional<std::string> Forward(absl::string_view query, Transport transport);

 private:
  // After a server has failed to reply, the server that replied instead is asked first for a while.
  size_t Preferred();
  void Prefer(size_t index);

  const std::string resolv_conf_path_;
  const Ipv4Address self_;
  const Fd& stop_event_;

  absl::Mutex mutex_;
  size_t preferred_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time preferred_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace uc::dns
