#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/client.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc {

// Holds the one open connection that all calls of a client share. It connects on first use, picks
// the best of the configured connections, and moves to the next when a call is Unavailable. The
// class is thread-safe.
class Transport {
 public:
  using Attempt = std::function<absl::Status(const std::shared_ptr<grpc::Channel>&)>;

  explicit Transport(ClientOptions options);

  // Runs `attempt` on the open connection, or on the first connection that opens. If the attempt is
  // Unavailable, that connection is closed, and the next attempt starts with the following
  // connection.
  absl::Status TryOnce(const Attempt& attempt, const Cancellation& cancellation);

  // Works like TryOnce, but repeats an Unavailable attempt until each connection has been tried.
  absl::Status TryEach(const Attempt& attempt, const Cancellation& cancellation);

  // See Client::Avoid.
  void Avoid(const std::string& machine_id);

  // Passes the message to ClientOptions::on_warning.
  void Warn(const std::string& message) const;

 private:
  struct Link;

  // Returns the connections' indexes, in the order in which to try them now.
  std::vector<size_t> Order() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::shared_ptr<Link>> Connect(size_t index,
                                                const Cancellation& cancellation) const;
  absl::StatusOr<std::shared_ptr<Link>> ConnectToBest(const std::vector<size_t>& order,
                                                      const Cancellation& cancellation) const;
  absl::StatusOr<std::shared_ptr<Link>> Open(const Cancellation& cancellation);
  absl::Status Run(const std::shared_ptr<Link>& link, const Attempt& attempt,
                   const Cancellation& cancellation);

  const ClientOptions options_;
  absl::Mutex mutex_;
  std::shared_ptr<Link> open_ ABSL_GUARDED_BY(mutex_);
  // Only one call connects at a time. It does so without the mutex, so that waiting calls can be
  // cancelled.
  bool connecting_ ABSL_GUARDED_BY(mutex_) = false;
  // The index of the open connection, or else of the connection to try first.
  size_t index_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<std::string> avoided_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
