// Private to this folder.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "machine/containers/streams/log_merge.h"
#include "machine/containers/streams/stream_call.h"
#include "machine/server/daemon/member.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace uc {

// Carries the calls of stream.proto to other machines. Its streams to one machine share a
// connection, which is not that of the rollouts' orders. Thread-safe.
class StreamRelay {
 public:
  absl::Status ReadLogs(Member& member, const std::string& machine_id,
                        const v1::ReadLogsRequest& request, const LogSink& sink,
                        const Cancellation& cancellation);

  // Sends `first`, and all that follows it. The caller gets an `end` whatever happens, and this
  // returns when it has closed its side.
  void OpenStream(Member& member, const std::string& machine_id, const v1::StreamInput& first,
                  const StreamLink& caller, const Cancellation& cancellation);

 private:
  std::shared_ptr<grpc::Channel> ChannelTo(Member& member, const std::string& machine_id);

  absl::Mutex mutex_;
  std::map<std::string, std::weak_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
