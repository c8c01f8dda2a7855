// The server side of the join port, which the machines of a cluster run.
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
#include "machine/host/tls/cluster_certificates.h"

namespace uc::join {

inline constexpr size_t kMaxJoinCallBytes = 32 << 10;

// Decides which connections are served. It limits the open connections, in total and for each
// source address, and the rate at which each source connects. Thread-safe.
class RateLimiter {
 public:
  static constexpr int kMaxOpen = 64;
  static constexpr int kMaxOpenPerSource = 8;
  // A source may connect kBurst times at once, and after that once in each kInterval.
  static constexpr int kBurst = 30;
  static constexpr absl::Duration kInterval = absl::Milliseconds(500);

  // Returns whether the connection may be served. If so, the caller must call Release afterwards.
  bool TryAcquire(const std::string& source, absl::Time now);
  void Release(const std::string& source);

 private:
  struct Source {
    int open = 0;
    // The time at which the source has its whole burst available again.
    absl::Time refilled_at = absl::InfinitePast();
  };

  absl::Mutex mutex_;
  int open_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, Source> sources_ ABSL_GUARDED_BY(mutex_);
};

// Listens on the join port while the cluster has a valid token. For a caller that presents such a
// token, the server admits a machine or withdraws an admission. It runs on its own threads until it
// is destroyed.
class JoinServer {
 public:
  struct Options {
    tls::Credentials credentials;
    v1::ClusterKeys keys;
    // The server listens on the first address that it can bind. The default is the join port on all
    // interfaces.
    std::vector<process::SocketAddress> addresses;
    // Opens the given port in the host's firewall. A port of zero closes it again.
    std::function<absl::Status(uint16_t)> open_firewall_port;
  };

  JoinServer(store::Mirror& mirror, Options options);

 private:
  absl::Duration Reconcile();
  absl::Status Open();
  void Accept(Fd& listener, const Cancellation& stopping);
  void Serve(const Fd& connection, const Cancellation& stopping) const;

  store::Mirror& mirror_;
  const Options options_;
  RateLimiter rate_limiter_;
  // Only the worker thread uses this field. It is set while the port is open.
  std::optional<TaskGroup> acceptor_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::join
