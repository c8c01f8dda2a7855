// Private to this folder: it is the one header here that includes gRPC.
#pragma once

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
#include "machine/host/tls/certificates.h"
#include "proto/rpc/rpc.h"

namespace uc {

// Sends each call to one of the store's members, and moves on to the next when that one fails.
class EtcdConnection {
 public:
  struct Endpoint {
    std::string address;
    std::shared_ptr<grpc::Channel> channel;
    // Cancelled when calls move elsewhere. A stream to a dead machine would only go quiet.
    Cancellation abandoned;
  };

  using Attempt =
      std::function<grpc::Status(const std::shared_ptr<grpc::Channel>&, grpc::ClientContext&)>;

  EtcdConnection(Credentials credentials, std::string tls_name)
      : credentials_(std::move(credentials)), tls_name_(std::move(tls_name)) {}

  // IP:PORT of each member, the preferred one first.
  void SetAddresses(std::vector<std::string> addresses);

  // Fails every call from now on.
  void Close();

  // Repeats `attempt` with short deadlines until a member answers or the time is up: one long
  // deadline would sit out a proposal that a dead leader took with it. Each attempt gets
  // `allowance` more, for a request or an answer that is large.
  absl::Status Call(const Attempt& attempt, absl::Duration allowance = absl::ZeroDuration());

  template <typename Service, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Service::Stub::*method)(grpc::ClientContext*,
                                                                      const Request&, Response*),
                                const Request& request,
                                absl::Duration allowance = absl::ZeroDuration()) {
    Response response;
    const absl::Status status = Call(
        [&](const auto& channel, grpc::ClientContext& context) {
          return (Service::NewStub(channel).get()->*method)(&context, request, &response);
        },
        allowance);
    if (!status.ok()) return status;
    return response;
  }

  // For a stream, which the caller does not retry. Unavailable if there is no address.
  absl::StatusOr<std::shared_ptr<Endpoint>> Current();
  void Abandon(const std::shared_ptr<Endpoint>& endpoint);

  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address);

  // Sets the deadline, and has a member with no leader fail the call instead of holding it.
  static void Prepare(grpc::ClientContext& context, absl::Duration timeout);

  // Whether another member, or a later attempt, may do better.
  static bool IsRetriable(const grpc::Status& status);

 private:
  const Credentials credentials_;
  const std::string tls_name_;
  Cancellation closed_;

  absl::Mutex mutex_;
  std::vector<std::string> addresses_ ABSL_GUARDED_BY(mutex_);
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Endpoint> current_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
