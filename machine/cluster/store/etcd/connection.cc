#include "machine/cluster/store/etcd/connection.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/jitter.h"
#include "base/status.h"
#include "machine/host/tls/channel.h"

namespace uc::store {
namespace {

// This timeout is long enough to outlast a leader election.
constexpr absl::Duration kCallTimeout = absl::Seconds(5);
// A store that has been slow gets more time, because a move to the next member adds to its load.
constexpr absl::Duration kFirstAttemptTimeout = absl::Milliseconds(500);
// A renewal that finds two members silent must still reach the third before its lease ends.
constexpr absl::Duration kLongestFirstAttempt = absl::Seconds(1);
// The pauses between attempts grow, so that many machines do not keep a struggling store busy.
constexpr absl::Duration kFirstPause = absl::Milliseconds(40);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);

}  // namespace

void EtcdConnection::SetAddresses(std::vector<std::string> addresses) {
  const absl::MutexLock lock(&mutex_);
  if (addresses == addresses_) return;
  addresses_ = std::move(addresses);
  next_ = 0;
  std::erase_if(channels_, [&](const auto& entry) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return std::count(addresses_.begin(), addresses_.end(), entry.first) == 0;
  });
  if (current_ != nullptr && (addresses_.empty() || current_->address != addresses_.front())) {
    std::exchange(current_, nullptr)->abandoned.Cancel();
  }
}

void EtcdConnection::Close() {
  closed_.Cancel();
  SetAddresses({});
}

absl::Status EtcdConnection::Call(const Attempt& attempt, absl::Duration allowance) {
  const absl::Time deadline = absl::Now() + kCallTimeout;
  absl::Duration timeout = std::clamp(3 * absl::Milliseconds(last_delay_ms_.load()),
                                      kFirstAttemptTimeout, kLongestFirstAttempt);
  for (ExponentialBackoff pauses(kFirstPause, kLongestPause, 1.5);;) {
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<Endpoint> endpoint, Current());
    grpc::ClientContext context;
    Prepare(context, timeout + allowance);
    const absl::Time sent = absl::Now();
    const grpc::Status status = attempt(endpoint->channel, context);
    if (status.ok() && allowance < kFirstAttemptTimeout)
      last_delay_ms_ = absl::ToInt64Milliseconds(absl::Now() - sent);
    if (!IsRetriable(status)) return FromGrpc(status);
    Abandon(endpoint);
    // The member may be slow rather than dead.
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) timeout *= 1.5;
    if (absl::Now() >= deadline || !closed_.Sleep(Jitter(pauses.Next()))) {
      return absl::UnavailableError("the cluster's store does not answer");
    }
  }
}

absl::StatusOr<std::shared_ptr<EtcdConnection::Endpoint>> EtcdConnection::Current() {
  const absl::MutexLock lock(&mutex_);
  if (addresses_.empty() || closed_.cancelled()) {
    return absl::UnavailableError("this machine is not connected to the cluster's store");
  }
  if (current_ == nullptr) {
    current_ = std::make_shared<Endpoint>();
    current_->address = addresses_[next_++ % addresses_.size()];
    std::shared_ptr<grpc::Channel>& channel = channels_[current_->address];
    if (channel == nullptr) channel = ChannelTo(current_->address);
    current_->channel = channel;
  }
  return current_;
}

void EtcdConnection::Abandon(const std::shared_ptr<Endpoint>& endpoint) {
  const absl::MutexLock lock(&mutex_);
  if (current_ == endpoint) std::exchange(current_, nullptr)->abandoned.Cancel();
}

std::shared_ptr<grpc::Channel> EtcdConnection::ChannelTo(const std::string& address) {
  return tls::OpenChannel(address, tls_name_, credentials_);
}

void EtcdConnection::Prepare(grpc::ClientContext& context, absl::Duration timeout) {
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  context.AddMetadata("hasleader", "true");
}

bool EtcdConnection::IsRetriable(const grpc::Status& status) {
  switch (status.error_code()) {
    case grpc::UNAVAILABLE:
    case grpc::DEADLINE_EXCEEDED:
    case grpc::CANCELLED:
    // etcd gives this code to its own timeouts, and to proposals dropped in an election.
    case grpc::UNKNOWN:
      return true;
    default:
      // A learner refuses with no code of its own, so only its text tells.
      return absl::StrContains(status.error_message(), "not supported for learner");
  }
}

}  // namespace uc::store
