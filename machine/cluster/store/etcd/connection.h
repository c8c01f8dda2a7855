// The gRPC connection to etcd. This header includes gRPC, and so is private to this folder.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"
#include "etcd/etcd.grpc.pb.h"
#include "grpcpp/channel.h"
#include "machine/host/tls/cluster_certificates.h"
#include "proto/rpc/rpc.h"

namespace uc::store {

// Sends each call to one etcd member, and moves on to the next member when a call fails.
// Thread-safe.
class EtcdConnection {
 public:
  struct Endpoint {
    std::string address;
    std::shared_ptr<grpc::Channel> channel;
    // Cancelled when calls move to another member, because a stream to a dead machine would just
    // stay silent.
    Cancellation abandoned;
  };

  using Attempt =
      std::function<grpc::Status(const std::shared_ptr<grpc::Channel>&, grpc::ClientContext&)>;

  EtcdConnection(tls::Credentials credentials, std::string tls_name)
      : credentials_(std::move(credentials)), tls_name_(std::move(tls_name)) {}

  // Sets the IP:PORT of each member, with the preferred member first.
  void SetAddresses(std::vector<std::string> addresses);

  // Fails every call from now on.
  void Close();

  // Repeats `attempt` with short deadlines until a member answers or the time is up. One long
  // deadline would be spent waiting for a proposal that was lost with a dead leader. Each attempt
  // gets `allowance` as extra time, for a large request or response.
  absl::Status Call(const Attempt& attempt, absl::Duration allowance = absl::ZeroDuration());

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request,
                                absl::Duration allowance = absl::ZeroDuration()) {
    Response response;
    const absl::Status status = Call(
        [&](const auto& channel, grpc::ClientContext& context) {
          return (Stub(channel).*method)(&context, request, &response);
        },
        allowance);
    if (!status.ok()) return status;
    return response;
  }

  // Returns the endpoint in use, for a stream that the caller does not retry. Returns Unavailable
  // if there is no address.
  absl::StatusOr<std::shared_ptr<Endpoint>> Current();
  // Moves later calls to the next member, unless they have already left `endpoint`.
  void Abandon(const std::shared_ptr<Endpoint>& endpoint);

  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address);

  // Sets the deadline, and asks a member that has no leader to fail the call instead of holding it.
  static void Prepare(grpc::ClientContext& context, absl::Duration timeout);

  // Returns whether another member, or a later attempt, may succeed.
  static bool IsRetriable(const grpc::Status& status);

 private:
  const tls::Credentials credentials_;
  const std::string tls_name_;
  Cancellation closed_;
  // How long the latest small call that succeeded took.
  std::atomic<int64_t> last_delay_ms_ = 0;

  absl::Mutex mutex_;
  std::vector<std::string> addresses_ ABSL_GUARDED_BY(mutex_);
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Endpoint> current_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::store
