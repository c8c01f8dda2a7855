// What containers have written: ReadLogs of stream.proto.
#pragma once

#include <functional>

#include "client/client.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Thread-safe. It must not outlive the client.
class Logs {
 public:
  // Gets lines and warnings. While it runs, no more is read. An error ends the reading, and is
  // returned.
  using OnBatch = std::function<absl::Status(const v1::LogBatch&)>;

  explicit Logs(Client& client) : links_(LinksOf(client)) {}

  // When its connection breaks it goes on through the next, and no line comes twice. A follower
  // that has once been served keeps trying until it is cancelled or refused. For the request's
  // selectors see replica_choice.h.
  absl::Status Read(v1::ReadLogsRequest request, const OnBatch& on_batch,
                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
