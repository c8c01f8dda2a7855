#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc::store {

// Tells a hung etcd from one that is starting, defragmenting or without a leader. It uses gRPC's
// health check, which etcd answers with neither quorum nor its database. But a starting etcd serves
// no client until it has seen quorum, so silence counts only in a process that has answered before,
// or that a signal has stopped. Not thread-safe.
class EtcdProbe {
 public:
  EtcdProbe(std::string pid_file, std::shared_ptr<grpc::Channel> channel)
      : pid_file_(std::move(pid_file)), channel_(std::move(channel)) {}

  // Serves as ManagedProcess::Options::probe.
  absl::Status operator()();

 private:
  std::string pid_file_;
  std::shared_ptr<grpc::Channel> channel_;
  pid_t answered_pid_ = 0;
};

}  // namespace uc::store
