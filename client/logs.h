// The output of containers: the call ReadLogs of stream.proto.
#pragma once

#include <functional>

#include "client/client.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Reads and follows the logs of containers, merged in order of time. The class is thread-safe, and
// must not outlive the client.
class Logs {
 public:
  // Receives lines and warnings. Nothing more is read while the callback runs. An error from it
  // ends the reading, and Read returns the error.
  using OnBatch = std::function<absl::Status(const v1::LogBatch&)>;

  explicit Logs(Client& client) : transport_(TransportOf(client)) {}

  // If the connection breaks, Read resumes on the next connection, and no line arrives twice. Once
  // a follower has had a response, it keeps trying until it is cancelled or refused.
  // replica_choice.h makes the request's selectors.
  absl::Status Read(v1::ReadLogsRequest request, const OnBatch& on_batch,
                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
