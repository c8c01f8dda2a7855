// This header includes gRPC, and so is private to this folder.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "etcd/etcd.grpc.pb.h"
#include "grpcpp/channel.h"
#include "grpcpp/completion_queue.h"

namespace uc::store {

// One call of LeaseKeepAlive that stays open, so that a renewal costs etcd only a message.
// Not thread-safe.
class LeaseStream {
 public:
  using Deadline = std::chrono::system_clock::time_point;

  explicit LeaseStream(std::shared_ptr<grpc::Channel> channel);
  ~LeaseStream();

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Returns false if no answer came by the deadline. The stream is then of no further use.
  bool Renew(int64_t lease, Deadline deadline, etcdserverpb::LeaseState& state);

 private:
  // Waits for the one operation that is under way, and returns whether it succeeded.
  bool Await(Deadline deadline);

  const std::shared_ptr<grpc::Channel> channel_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<etcdserverpb::LeaseId, etcdserverpb::LeaseState>>
      stream_;
  bool started_ = false;
};

}  // namespace uc::store
