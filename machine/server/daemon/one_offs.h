// Runs the one-off containers of `uc job run`.
#pragma once

#include "machine/containers/streams/stream_call.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

// Runs the task StreamStart.OneOff on this machine, and returns when its container has ended.
absl::StatusOr<v1::StreamEnd> RunOneOff(Member& member, streams::StreamCall& call);

}  // namespace uc::daemon
