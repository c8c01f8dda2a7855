// A member's end of the join port.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/process/sockets.h"
#include "machine/host/tls/certificates.h"

namespace uc {

inline constexpr size_t kMaxJoinCallBytes = 32 << 10;

// Decides which connections are served. Thread-safe.
class Turnstile {
 public:
  static constexpr int kMaxOpen = 64;
  static constexpr int kMaxOpenOfSource = 8;
  // A source may make this many at once, and then one in each interval.
  static constexpr int kBurst = 30;
  static constexpr absl::Duration kInterval = absl::Milliseconds(500);

  // After a yes, Leave must follow.
  bool Enter(const std::string& source, absl::Time now);
  void Leave(const std::string& source);

 private:
  struct Source {
    int open = 0;
    // When its whole burst is back.
    absl::Time rested_at = absl::InfinitePast();
  };

  absl::Mutex mutex_;
  int open_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, Source> sources_ ABSL_GUARDED_BY(mutex_);
};

// Listens while the cluster has a valid token, and admits and withdraws machines for its holders.
class JoinGate {
 public:
  struct Options {
    Credentials credentials;
    v1::ClusterKeys keys;
    // The first that can be bound is used. By default the join port of every address.
    std::vector<SocketAddress> addresses;
    // Lets that port through the host's firewall, or with zero no longer.
    std::function<absl::Status(uint16_t)> let_in;
  };

  JoinGate(Mirror& mirror, Options options);

 private:
  absl::Duration Tend();
  absl::Status Open();
  void Accept(const Fd& listener, const Cancellation& stopping);
  void Serve(const Fd& connection, const Cancellation& stopping) const;

  Mirror& mirror_;
  const Options options_;
  Turnstile turnstile_;
  // The worker's own. Set while the port is open.
  std::optional<TaskGroup> acceptor_;
  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc
