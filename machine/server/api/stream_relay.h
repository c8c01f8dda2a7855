// The relay of streams between daemons. The header is private to this folder.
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

namespace uc::api {

// Forwards the calls of stream.proto to other machines. The streams to one machine share a
// connection, which is separate from the connection that carries the rollouts' commands.
// Thread-safe.
class StreamRelay {
 public:
  absl::Status ReadLogs(daemon::Member& member, const std::string& machine_id,
                        const v1::ReadLogsRequest& request, const streams::LogSink& sink,
                        const Cancellation& cancellation);

  // Forwards `first` and all later input to the machine, and its output to the caller. The caller
  // gets an `end` whatever happens. Returns once the caller has closed its side.
  void OpenStream(daemon::Member& member, const std::string& machine_id,
                  const v1::StreamInput& first, const streams::StreamLink& caller,
                  const Cancellation& cancellation);

 private:
  std::shared_ptr<grpc::Channel> ChannelTo(daemon::Member& member, const std::string& machine_id);

  absl::Mutex mutex_;
  std::map<std::string, std::weak_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::api
