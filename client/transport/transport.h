// The one open connection that a client's calls share, and the move to the next when it fails.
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

// Thread-safe.
class Links {
 public:
  using Attempt = std::function<absl::Status(const std::shared_ptr<grpc::Channel>&)>;

  explicit Links(ClientOptions options);

  // Runs `attempt` on the open connection, or on the first that opens. If it is Unavailable, that
  // connection is closed, and the next attempt starts from the one after it.
  absl::Status TryOnce(const Attempt& attempt, const Cancellation& cancellation);

  // As TryOnce, and repeats an Unavailable attempt until each connection has had its turn.
  absl::Status TryEach(const Attempt& attempt, const Cancellation& cancellation);

  // See Client::Avoid.
  void Avoid(const std::string& machine_id);

  // Tells ClientOptions::on_warning.
  void Warn(const std::string& message) const;

 private:
  struct Link;

  // The connections' indexes, in the order in which to try them now.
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
  // One call connects at a time, without the mutex, so that those that wait can be cancelled.
  bool connecting_ ABSL_GUARDED_BY(mutex_) = false;
  // The open connection, or else the one to try first.
  size_t index_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<std::string> avoided_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
